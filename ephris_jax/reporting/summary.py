"""What `predict` and `eval` say about the graph that they read."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from ephris_jax.graph import Amounts, Features, Graph, Target
from ephris_jax.readers.assembly import ADDED_NODE_NAME
from ephris_jax.text import first_few, quoted

_MOST_NAMES = 40


def describe_graph(graph: Graph, unused_inputs: str = "") -> Iterator[str]:
    nodes, first = graph.num_listed_nodes, graph.targets[0] if len(graph.targets) == 1 else None
    isolated = np.count_nonzero(np.diff(graph.adjacency.indptr)[:nodes] == 0)
    yield f"Nodes: {nodes:,} ({f'{_known_and_unknown(graph, first)}, ' if first else ''}{isolated:,} isolated)"
    if graph.node_types is not None and graph.node_type_names:
        yield f"  types: {_counted(graph.node_type_names, np.bincount(graph.node_types))}"
    yield f"Edges: {graph.adjacency.nnz // 2:,}"
    yield from (f"  {note}" for note in _edge_notes(graph))
    if graph.edges.features is not None and graph.edges.features.roles:
        yield from _describe_columns("Edge columns", graph.edges.features)
    yield from _describe_columns("Columns", graph.features)
    if unused_inputs:
        yield f"Warning: the paper's network does not read {unused_inputs}."
    if not graph.adjacency.nnz and not graph.features.width:
        yield "Warning: with no columns and no edges, nothing tells one node from another."


def describe_target(graph: Graph, target: Target, warnings: list[str]) -> Iterator[str]:
    if len(graph.targets) != 1:
        yield f"Label {quoted(target.column)}: {_known_and_unknown(graph, target)}"
    if isinstance(target, Amounts):
        least, median, greatest = np.quantile(target.values, [0, 0.5, 1])
        yield f"Values: from {least:,.10g} to {greatest:,.10g}, with a median of {median:,.10g}"
    else:
        yield f"Classes: {len(target.classes):,} ({_counted(target.class_names, target.counts)})"
    yield from (f"Warning: {warning}" for warning in warnings)


def _known_and_unknown(graph: Graph, target: Target) -> str:
    return f"{len(target.rows):,} labelled, {len(graph.query_rows(target)):,} to predict"


def _counted(names: Sequence[str], counts: np.ndarray) -> str:
    shown = (f"{quoted(name)} {count:,}" for name, count in zip(names[:_MOST_NAMES], counts, strict=False))
    return ", ".join(shown) + (", ..." if len(names) > _MOST_NAMES else "")


def _edge_notes(graph: Graph) -> Iterator[str]:
    edges, (sources, targets) = graph.edges, graph.edges.ends
    if not len(sources):
        return
    yield from edges.notes
    if edges.types is not None and edges.type_names:
        yield f"types: {_counted(edges.type_names, np.bincount(edges.types))}"
    loops = np.count_nonzero(sources == targets)
    if repeats := len(sources) - loops - graph.adjacency.nnz // 2:
        yield f"rows that repeat or reverse a pair: {repeats:,}"
    if loops:
        yield f"loops dropped: {loops:,}"
    if not edges.directed:
        yield "direction not used (--directed keeps what a node sends apart from what it receives)"


def _describe_columns(title: str, features: Features) -> Iterator[str]:
    yield f"{title}: {len(set(features.names.tolist()) - {ADDED_NODE_NAME}):,} used"
    by_role = collections.defaultdict(list)
    for name, role in features.roles.items():
        by_role[role].append(name)
    for role in sorted(by_role, key=lambda role: (role.startswith("left out"), role)):
        more = f" ({len(by_role[role]):,} in all)" if len(by_role[role]) > _MOST_NAMES else ""
        yield f"  {role}: {first_few(by_role[role], _MOST_NAMES)}{more}"
    yield from (f"  {note}" for note in features.notes)
