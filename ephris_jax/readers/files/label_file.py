"""Labels in a file of their own: beside ids, or one for each row of the node table."""

import dataclasses

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Target
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files import headers, node_table
from ephris_jax.readers.files.end_types import kinds_of_column
from ephris_jax.readers.files.node_index import NodeIndex
from ephris_jax.readers.files.options import TableOptions, listed_names
from ephris_jax.readers.files.targets import label_columns, read_targets, renumbered


@dataclasses.dataclass(frozen=True)
class LabelFile:
    table: Table
    id_column: int | None  # None if it follows the rows of the first node table
    targets: list[Target]  # their rows are this table's

    def place(self, index: NodeIndex, options: TableOptions) -> tuple[int, list[Target]]:
        """The labelled type, and the targets with their rows numbered as in `index`."""
        table, column = self.table, self.id_column
        if column is None:
            return 0, self.targets
        kind, *others = kinds_of_column(table, column, index, options)
        if others or not index.types[kind].source:
            raise EphrisError(f"{table.source} must label the nodes of one of the node tables")
        index.settle_row_numbers(kind, [(table, column)])
        [nodes] = index.locate(table, [column], [(kind,)])
        if len(np.unique(nodes)) < len(nodes):
            raise EphrisError(f"{table.source} lists a node twice, under two spellings of its id")
        if _may_be_row_numbers(table, column, index.types[kind].num_listed) and (np.diff(nodes) != 1).any():
            raise EphrisError(
                f"the column without a name in {table.source} may hold ids, or only number the rows of "
                f"{index.types[kind].source}; name it 'id' if it holds ids, or else remove it"
            )
        return kind, [renumbered(target, nodes) for target in self.targets]


def read_label_file(table: Table, index: NodeIndex, options: TableOptions) -> LabelFile:
    if len(table.names) == 1:
        table = _one_label_per_row(table, index)
        return LabelFile(table, None, read_targets(table, [0], options))
    table = node_table.settle_header(table, dataclasses.replace(options, node_header=None))
    names = [*listed_names(options.id, table), *(each.id_name for each in index.types if each.id_name), "id"]
    named = [column for name in names for column in table.matches(name) if table.has_header]
    if len(table.names) == 2 and options.label == TableOptions.label and not table.matches(options.label):
        columns = [1 - named[0] if named else 1]
    else:
        columns = label_columns(table, options)
    if not (candidates := [column for column in (*named, *range(len(table.names))) if column not in columns]):
        raise EphrisError(f"{table.source} has no id column beside its labels")
    node_table.written_ids(table, candidates[0])
    return LabelFile(table, candidates[0], read_targets(table, columns, options))


def _may_be_row_numbers(table: Table, column: int, num_nodes: int) -> bool:
    """As pandas writes them from 0, and R from 1."""
    if table.names[column] not in ("", "Unnamed: 0") or table.num_rows != num_nodes:
        return False
    [numbers] = table.fetch(f"coalesce(TRY_CAST(c{column} AS BIGINT), -1)")
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _one_label_per_row(table: Table, index: NodeIndex) -> Table:
    nodes = index.types[0]
    if not table.separator or (table.num_rows == nodes.num_listed + 1 and headers.may_be_header(table)):
        table = headers.without_header(table)
    else:
        table = dataclasses.replace(headers.numbered_columns(table), names=["label"])
    if table.num_rows != nodes.num_listed:
        raise EphrisError(
            f"{table.source} has {table.num_rows:,} labels and no ids, but {nodes.source} has {nodes.num_listed:,} rows"
        )
    return table
