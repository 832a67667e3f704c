"""Reads a graph held in Python in steps, since the labels decide which columns are no features."""

import dataclasses
from typing import Any

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Amounts, Edges, Features, Graph, Labels
from ephris_jax.readers.assembly import build_graph
from ephris_jax.readers.columns.roles import ColumnOptions
from ephris_jax.readers.columns.stacking import with_empty_rows
from ephris_jax.readers.objects import blocks, context, heterogeneous
from ephris_jax.readers.objects.arrays import objects
from ephris_jax.readers.objects.choices import ColumnChoices
from ephris_jax.readers.objects.containers import Contents, unpack
from ephris_jax.readers.objects.edges import read_edges, read_incidence
from ephris_jax.readers.objects.features import node_features
from ephris_jax.readers.objects.node_types import with_node_types
from ephris_jax.readers.objects.notices import warn
from ephris_jax.readers.objects.options import ObjectOptions


@dataclasses.dataclass(frozen=True)
class ObjectReader:
    contents: Contents  # with several types of node, that of the labelled type
    edges: Edges
    other_types: tuple[Features, ...]
    incidence: np.ndarray | None
    column_options: ColumnOptions
    directed: bool
    expansion: str

    @property
    def answer_keys(self) -> list[Any] | None:
        """The nodes, where answers are dicts: those of a NetworkX graph, and those that x alone does not list."""
        nodes = self.contents.nodes
        return nodes.keys if self.contents.keyed_answers or nodes.added else None

    def labels(self, context_indices: Any = None, context_labels: Any = None) -> Labels:
        known = context.read_context(self.contents, context_indices, context_labels)
        return known.labels(self._column_name(known.name))

    def amounts(self, context_indices: Any = None, context_labels: Any = None) -> Amounts:
        known = context.read_context(self.contents, context_indices, context_labels)
        return known.amounts(self._column_name(known.name), self.column_options)

    def label_columns(self, context_indices: Any = None, context_labels: Any = None) -> tuple[str, ...]:
        """The columns that `context_labels` lists, each a target of its own. Empty if it is a single target."""
        return context.listed_columns(self.contents, context_indices, context_labels)

    def graph(self, *label_columns: str) -> Graph:
        """Without a target. `label_columns` are not read, nor are their namesakes on edges and on other types."""
        contents, nodes, edges = self.contents, self.contents.nodes, self.edges
        own = node_features(contents.columns, nodes.in_table, self.column_options, label_columns)
        others = [blocks.without_labels(features, label_columns, self._owners) for features in self.other_types]
        if edges.features is not None:
            edges = dataclasses.replace(
                edges, features=blocks.without_labels(edges.features, label_columns, self._owners)
            )
        return build_graph(
            blocks.side_by_side([with_empty_rows(own, nodes.added), *others]),
            edges,
            add_degrees=self.directed,
            incidence=self.incidence,
            expansion=self.expansion,
            node_types=contents.node_types,
            node_type_names=contents.node_type_names,
            num_listed=nodes.count,
            ids=None if nodes.keys is None else objects(nodes.keys),
            id_name=nodes.id_name or "",
        )

    def holders_of(self, label_columns: list[str], graph: Graph) -> list[str]:
        """The columns in use in a `graph` from this reader that `graph(*label_columns)` would have left out."""
        used = {*graph.features.names, *(() if graph.edges.features is None else graph.edges.features.names)}
        elsewhere = [features for features in (self.edges.features, *self.other_types) if features is not None]
        namesakes = (
            name for features in elsewhere for name in blocks.named_like(features, label_columns, self._owners)
        )
        return [name for name in (*label_columns, *namesakes) if name in used]

    @property
    def _owners(self) -> tuple[str, ...]:
        return (*self.contents.end_names, *self.contents.node_type_names)

    def _column_name(self, name: str) -> str:
        """The name that the labels came under, if some column has it."""
        columns = self.contents.columns
        elsewhere = [features for features in (self.edges.features, *self.other_types) if features is not None]
        is_own = isinstance(columns, dict) and name in columns
        return (
            name if is_own or any(blocks.named_like(features, [name], self._owners) for features in elsewhere) else ""
        )


def open_objects(x: Any, edge_index: Any = None, options: ObjectOptions | None = None) -> ObjectReader:
    """`x` is an array, a frame, a dict of columns or of types, a NetworkX, PyG or jraph graph, or None."""
    options = options or ObjectOptions()
    choices = ColumnChoices(options)
    if heterogeneous.is_heterogeneous(x, edge_index):
        contents, edges, other_types = heterogeneous.read_types(x, edge_index, options, choices)
        owner = contents.node_type_names[0]
    elif options.node_type is not None:
        raise EphrisError("node_type picks one of several node tables; for the type of each node, pass node_types")
    else:
        contents = unpack(x, edge_index, options)
        edges, contents = read_edges(contents, options, choices)
        contents = with_node_types(contents, options.node_types)
        other_types, owner = (), ""
    incidence, nodes = None, contents.nodes
    if options.hyperedges is not None:
        incidence, nodes = read_incidence(options.hyperedges, nodes)
    if not nodes.count:
        raise EphrisError("the graph has no nodes")
    if nodes.added and nodes.in_table:
        warn(
            f"{nodes.added:,} nodes that only the edges name are added to the {nodes.in_table:,} of x, with gaps in "
            "every column; answers are therefore dicts keyed by id, not arrays in the order of x"
        )
    # What has been read is let go of, so that the reader is small and pickles.
    is_empty = isinstance(contents.columns, Features) and not contents.columns.num_rows
    contents = dataclasses.replace(
        contents, nodes=nodes, columns={} if is_empty else contents.columns, edges=None, edge_columns=None
    )
    column_options = choices.rest(contents.columns, owner)
    return ObjectReader(contents, edges, other_types, incidence, column_options, options.directed, options.expansion)
