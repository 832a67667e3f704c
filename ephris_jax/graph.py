"""A user's graph on the host. Every reader ends in a `Graph`, and every prediction starts from one."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ephris_jax.text import first_few

UNLABELLED = -1


@dataclasses.dataclass(frozen=True)
class Features:
    """The typed columns of the nodes, or of the edges, before any scaling. Either block may be empty.

    One of the user's columns may give several features, as a vector or a text does. The columns of a plain matrix
    are named by their numbers, and have no roles.
    """

    table: np.ndarray  # [rows, F] float32 or float64; NaN marks a gap
    categorical: np.ndarray  # [F] bool: the feature holds unordered codes
    sparse: sp.csr_array  # [rows, V] word counts, or any other sparse matrix
    table_names: np.ndarray  # [F] the user's column behind each feature
    sparse_names: np.ndarray  # [V] likewise
    words: np.ndarray  # [V] the word that each sparse feature counts, or ""
    roles: Mapping[str, str] = dataclasses.field(default_factory=dict)  # "date", say, or "left out (constant)"
    levels: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)  # a category's values, by code
    notes: tuple[str, ...] = ()  # what the summary should say about how cells were read
    spellings: Mapping[str, Mapping[str, str]] = dataclasses.field(default_factory=dict)  # of each level, as written

    @classmethod
    def from_matrix(cls, matrix: np.ndarray | sp.sparray, categorical: np.ndarray | None = None) -> "Features":
        rows, width = matrix.shape
        numbers, nothing = np.arange(width), np.zeros(0, int)
        if sp.issparse(matrix):
            no_words = np.zeros(width, "U1")
            return cls(np.zeros((rows, 0)), np.zeros(0, bool), sp.csr_array(matrix), nothing, numbers, no_words)
        flags = np.zeros(width, bool) if categorical is None else categorical
        return cls(matrix, flags, sp.csr_array((rows, 0), dtype=np.float32), numbers, nothing, np.zeros(0, "U1"))

    @property
    def num_rows(self) -> int:
        return len(self.table)

    @property
    def width(self) -> int:
        return self.table.shape[1] + self.sparse.shape[1]

    @property
    def names(self) -> np.ndarray:
        """[F + V] the user's column behind each feature, with the table's first."""
        return np.concatenate([self.table_names.astype(object), self.sparse_names.astype(object)])

    def select(self, table: np.ndarray, sparse: np.ndarray) -> "Features":
        """Keeps the features that two boolean masks, [F] and [V], mark."""
        if table.all() and sparse.all():
            return self
        return dataclasses.replace(
            self,
            table=self.table[:, table],
            categorical=self.categorical[table],
            sparse=self.sparse[:, sparse],
            table_names=self.table_names[table],
            sparse_names=self.sparse_names[sparse],
            words=self.words[sparse],
        )


@dataclasses.dataclass(frozen=True)
class Edges:
    """The edges as the user listed them, with their loops and repeats."""

    ends: np.ndarray  # [2, E] int32 node rows: sources, then targets
    directed: bool = False
    types: np.ndarray | None = None  # [E] codes of the relations
    features: Features | None = None  # weights, dates and the like, one row for each edge
    notes: tuple[str, ...] = ()  # what the summary should say about how they were read
    type_names: tuple[str, ...] = ()  # by code, where the types have names

    def arcs(self, num_nodes: int) -> sp.csr_array:
        """[N, N] booleans from source to target, without loops or repeats."""
        sources, targets = self.ends
        apart = sources != targets
        # Booleans add as `or`, so repeats collapse to one entry.
        return sp.csr_array((np.ones(apart.sum(), bool), (sources[apart], targets[apart])), (num_nodes, num_nodes))

    def adjacency(self, num_nodes: int) -> sp.csr_array:
        """[N, N] symmetric ones, without loops or repeats, with sorted int32 indices."""
        arcs = self.arcs(num_nodes)
        return sp.csr_array(arcs + arcs.T, dtype=np.float32)


@dataclasses.dataclass(frozen=True)
class Labels:
    """The known classes of some nodes, which are called the context. The other nodes are the queries."""

    rows: np.ndarray  # [K] node rows, ascending
    codes: np.ndarray  # [K] places in `classes`
    classes: np.ndarray  # [C] sorted, in the labels' own type
    spellings: tuple[str, ...] | None = None  # [C] as a file wrote them
    column: str = ""  # where they came from, if from a column

    @classmethod
    def from_codes(cls, codes: np.ndarray, classes: np.ndarray, **details: Any) -> "Labels":
        """`codes` is [N], with UNLABELLED at the queries."""
        rows = np.flatnonzero(codes != UNLABELLED)
        return cls(rows, codes[rows], classes, **details)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.spellings or tuple(map(str, self.classes.tolist()))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.classes))

    def codes_by_node(self, num_nodes: int) -> np.ndarray:
        codes = np.full(num_nodes, UNLABELLED)
        codes[self.rows] = self.codes
        return codes

    def context_mask(self, num_nodes: int) -> np.ndarray:
        return self.codes_by_node(num_nodes) != UNLABELLED

    def without(self, rows: np.ndarray) -> "Labels":
        """Hides the labels of these nodes. The classes stay, even one that then has no example."""
        kept = ~np.isin(self.rows, rows)
        return dataclasses.replace(self, rows=self.rows[kept], codes=self.codes[kept])


@dataclasses.dataclass(frozen=True)
class Amounts:
    """The known values of a numeric target. As with `Labels`, their nodes are the context."""

    rows: np.ndarray  # [K] node rows, ascending
    values: np.ndarray  # [K] finite float64
    column: str = ""  # where they came from, if from a column

    @classmethod
    def from_values(cls, values: np.ndarray, column: str = "") -> "Amounts":
        """`values` is [N], with NaN at the queries."""
        rows = np.flatnonzero(~np.isnan(values))
        return cls(rows, values[rows].astype(np.float64), column)

    def values_by_node(self, num_nodes: int) -> np.ndarray:
        values = np.full(num_nodes, np.nan)
        values[self.rows] = self.values
        return values

    def context_mask(self, num_nodes: int) -> np.ndarray:
        return ~np.isnan(self.values_by_node(num_nodes))

    def without(self, rows: np.ndarray) -> "Amounts":
        kept = ~np.isin(self.rows, rows)
        return dataclasses.replace(self, rows=self.rows[kept], values=self.values[kept])

    def bands(self, count: int = 4) -> Labels:
        """Up to `count` classes of about equal size, for the checks that compare groups of nodes."""
        levels, places, sizes = np.unique(self.values, return_inverse=True, return_counts=True)
        middles = (np.cumsum(sizes) - sizes / 2) / len(self.values)
        _, first, codes = np.unique((middles * count).astype(int), return_index=True, return_inverse=True)
        return Labels(self.rows, codes[places], levels[first], column=self.column)


Target = Labels | Amounts


@dataclasses.dataclass(frozen=True)
class Graph:
    features: Features  # one row for each node
    edges: Edges
    targets: tuple[Target, ...] = ()  # none of their columns is among the features
    node_types: np.ndarray | None = None  # [N] codes
    ids: np.ndarray | None = None  # a node table's ids, exactly as written
    id_name: str = ""
    added_nodes: int = 0  # the last rows, which stand for hyperedges or for nodes of other types, and get no answer
    node_type_names: tuple[str, ...] = ()  # by code, where the types have names

    @property
    def target(self) -> Target:
        """Of a graph that has just one."""
        (only,) = self.targets
        return only

    @property
    def num_nodes(self) -> int:
        return self.features.num_rows

    @property
    def num_listed_nodes(self) -> int:
        return self.num_nodes - self.added_nodes

    @functools.cached_property
    def adjacency(self) -> sp.csr_array:
        return self.edges.adjacency(self.num_nodes)

    def with_features(self, features: Features) -> "Graph":
        """Other columns for the same nodes. The adjacency is shared, and not built again."""
        graph = dataclasses.replace(self, features=features)
        vars(graph)["adjacency"] = self.adjacency
        return graph

    def answered(self, context: np.ndarray) -> np.ndarray:
        """[N] bool: the listed nodes that have the type of some row of the `context`."""
        is_listed = np.arange(self.num_nodes) < self.num_listed_nodes
        if self.node_types is None:
            return is_listed
        return is_listed & np.isin(self.node_types, np.unique(self.node_types[context]))

    def query_mask(self, context: np.ndarray) -> np.ndarray:
        """[N] bool: the nodes to predict."""
        mask = self.answered(context)
        mask[context] = False
        return mask

    def query_rows(self, target: Target) -> np.ndarray:
        return np.flatnonzero(self.query_mask(target.rows))

    def beyond_plain(self) -> str:
        """Names what the user gave beside a plain graph, which the paper's network cannot read. It may be empty."""
        unused, columns = [], self.edges.features
        if columns is not None and (columns.roles or columns.width):
            unused.append(f"edge columns ({first_few(columns.roles)})" if columns.roles else "edge columns")
        if self.edges.types is not None:
            unused.append("edge types")
        if self.node_types is not None:
            unused.append("node types")
        return ", ".join(unused)
