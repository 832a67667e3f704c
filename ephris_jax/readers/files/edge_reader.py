"""Edge tables, read into one list of edges."""

from collections.abc import Sequence

import numpy as np

from ephris_jax.graph import Edges, Features
from ephris_jax.readers import edge_ends
from ephris_jax.readers.columns.column import join_columns
from ephris_jax.readers.columns.roles import read_features
from ephris_jax.readers.columns.stacking import stack_features
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files.edge_table import EdgeTable, lay_out
from ephris_jax.readers.files.end_types import kinds_of_ends, stated_types
from ephris_jax.readers.files.matrix_market import MatrixTable, with_node_ids
from ephris_jax.readers.files.node_index import Kinds, NodeIndex
from ephris_jax.readers.files.options import ColumnChoices, TableOptions, listed_names, require_columns


def read_edges(
    tables: Sequence[Table], index: NodeIndex, options: TableOptions, choices: ColumnChoices, labels: Sequence[str]
) -> Edges:
    """Each table is a type of edge, and the ends are numbered as in `index`. `labels` are the targets' names."""
    if not tables:
        return Edges(np.zeros((2, 0), np.int32), options.directed)
    tables = [with_node_ids(each, len(index.types)) if isinstance(each, MatrixTable) else each for each in tables]
    laid_out = [lay_out(table, index, options, place, len(tables)) for place, table in enumerate(tables)]
    tables = [each.table for each in laid_out]
    for option in ("source", "target", "other_kind"):
        require_columns(tables, listed_names(getattr(options, option), *tables), f"--{option}")
    if not options.label_file:
        require_columns(tables, [column for column, _ in stated_types(options)], "--end_types")

    kinds = [kinds_of_ends(each, index, options) for each in laid_out]
    every_end = [
        (each.table, *end)
        for each, own in zip(laid_out, kinds, strict=True)
        for end in zip(each.ends, own, strict=True)
    ]
    for kind in range(len(index.types)):
        index.settle_row_numbers(kind, [(table, column) for table, column, own in every_end if kind in own])
    ends = [index.locate(each.table, each.ends, own) for each, own in zip(laid_out, kinds, strict=True)]
    for each, (source_kinds, target_kinds), nodes in zip(laid_out, kinds, ends, strict=True):
        if source_kinds == target_kinds and not options.same_kind and not options.end_types:
            edge_ends.refuse_overlapping_kinds(
                each.end_names, nodes, "--same_kind", "--other_kind", are_two_kinds=each.table.is_bipartite
            )
    features = [_edge_features(each, choices, labels, index) for each in laid_out]
    notes = [_notes(each, own, index) for each, own in zip(laid_out, kinds, strict=True)]
    if len(tables) == 1:
        return Edges(ends[0], options.directed, features=features[0] if features[0].roles else None, notes=notes[0])

    names = tuple(table.type_name for table in tables)
    stacked = stack_features(features, names, merge=True)
    return Edges(
        np.hstack(ends),
        options.directed,
        types=np.repeat(np.arange(len(names), dtype=np.int32), [nodes.shape[1] for nodes in ends]),
        features=stacked if stacked.roles else None,
        notes=tuple(f"{name}: {note}" for name, own in zip(names, notes, strict=True) for note in own),
        type_names=names,
    )


def _edge_features(edges: EdgeTable, choices: ColumnChoices, labels: Sequence[str], index: NodeIndex) -> Features:
    table, options = edges.table, choices.for_table(edges.table)
    if len(table.names) == 2 or not table.num_rows:
        return join_columns([], table.num_rows)
    owners = [*edges.end_names, *(each.name for each in index.types)]
    copies = {
        column: "named like the label"
        for column, name in enumerate(table.names)
        if table.has_header and any(edge_ends.names_label(name, label, owners) for label in labels)
    }
    return read_features(table, options, edges.ends, of_edges=True, withheld=copies)


def _notes(edges: EdgeTable, kinds: Sequence[Kinds], index: NodeIndex) -> tuple[str, ...]:
    layout, *others = edges.notes
    if len(index.types) > 1:
        layout += " ({} to {})".format(*(" or ".join(index.types[kind].name for kind in own) for own in kinds))
    return (layout, *others, *edges.table.notes)
