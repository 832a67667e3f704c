"""The labels or amounts to predict, from the columns that --label names."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.graph import UNLABELLED, Amounts, Labels, Target
from ephris_jax.readers.columns.amounts import read_amounts
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files import node_table
from ephris_jax.readers.files.options import TableOptions, listed_names
from ephris_jax.readers.labels import encode_label_cells
from ephris_jax.text import quoted, shell_word

_TASKS = ("classification", "regression")


def find_labelled_table(tables: Sequence[Table], options: TableOptions) -> int:
    names = listed_names(options.label, *tables)
    holders = [place for place, table in enumerate(tables) if any(map(table.matches, names))]
    if len(holders) > 1:
        first = tables[holders[0]]
        example = ",".join(f"{first.type_name}.{name}" for name in names if first.matches(name))
        raise EphrisError(
            f"{first.source} and {tables[holders[1]].source} both have a label column, and one type of "
            f"node is predicted at a time; say which, as in --label={shell_word(example)}"
        )
    if not holders and len(tables) > 1:
        raise EphrisError(". ".join(table.lacks(names[0], "--label") for table in tables))
    return holders[0] if holders else 0


def label_columns(table: Table, options: TableOptions) -> list[int]:
    if not table.has_header and options.label == TableOptions.label:
        if len(table.names) > 2:
            raise EphrisError(
                f"{table.source} has no header; pass the number of its label column, as in "
                f"--label={len(table.names)}, or the file that holds the labels as --label_file"
            )
        return [len(table.names) - 1]
    if not (names := listed_names(options.label, table)):
        raise EphrisError("--label names no column")
    if options.label == TableOptions.label and not table.matches(names[0]):
        raise EphrisError(
            f"{table.lacks(names[0], '--label')}"
            + ("" if options.label_file else ". If the labels are in another file, pass it as --label_file")
            + (". If it has no header, pass --nonode_header" if table.separator and not options.label_file else "")
        )
    columns = [table.find(name, "--label") for name in names]
    if len(set(columns)) < len(columns):
        raise EphrisError("--label names a column twice")
    return columns


def read_targets(table: Table, columns: Sequence[int], options: TableOptions) -> list[Target]:
    """Their rows are the table's."""
    tasks = listed_names(options.task)
    if not set(tasks) <= set(_TASKS) or len(tasks) not in (1, len(columns)):
        raise EphrisError(f"--task takes {' or '.join(_TASKS)}: one for all labels, or one for each")
    targets: list[Target] = []
    for column, task in zip(columns, tasks * len(columns), strict=False):
        if task == "regression":
            values = read_amounts(table, column, options, options.unlabelled)
            targets.append(Amounts.from_values(values, table.names[column]))
            continue
        try:
            targets.append(_read_classes(table, column, options))
        except EphrisError as error:
            raise EphrisError(f"column {quoted(table.names[column])}: {error}") if len(columns) > 1 else error from None
    return targets


def _read_classes(table: Table, column: int, options: TableOptions) -> Labels:
    cells = table.cells(table.raw_text(column))
    spellings, codes = encode_label_cells(cells, options.unlabelled, options.exact_labels)
    classes = np.array(spellings, object)
    if table.types[column] in node_table.NUMPY_TYPES:
        found, first_rows = np.unique(codes, return_index=True)
        classes = np.asarray(table.fetch(f"c{column}")[0])[first_rows[found != UNLABELLED]]
    return Labels.from_codes(codes, classes, spellings=tuple(spellings), column=table.names[column])


def renumbered(target: Target, new_rows: np.ndarray) -> Target:
    rows = new_rows[target.rows].astype(np.int64)
    order = np.argsort(rows, kind="stable")
    if isinstance(target, Labels):
        return dataclasses.replace(target, rows=rows[order], codes=target.codes[order])
    return dataclasses.replace(target, rows=rows[order], values=target.values[order])
