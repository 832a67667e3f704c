"""Finds the header and the id column of a node table."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.readers import edge_ends
from ephris_jax.readers.columns.database import literal
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files import headers
from ephris_jax.readers.files.options import TableOptions, listed_names
from ephris_jax.text import first_few, name_words, quoted, shell_word

# Ids and labels of these Parquet types keep their type in the output.
NUMPY_TYPES = {"BOOLEAN", "DOUBLE", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UINTEGER", "UBIGINT"}
_MOST_TRIED_COLUMNS = 20  # as ids, beside those that are named so
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key)(\(.*\))?$|^(node|vertex|index|idx)$)|[a-z](Id|ID)$")


def settle_header(table: Table, options: TableOptions) -> Table:
    """For a table of nodes or of labels."""
    has_header = options.node_header
    if not table.separator or has_header is None:
        wanted = ["id", *listed_names(options.id, table), *listed_names(options.label, table)]
        if not table.separator or any(table.matches(name) for name in wanted if not name.isdigit()):
            has_header = True
        elif any(headers.numbered_columns(table, use_comment=True).matches(name) for name in wanted if name.isalpha()):
            return headers.numbered_columns(table, use_comment=True)
        else:
            has_header = not _starts_with_a_node(table)
    return headers.without_header(table) if has_header else headers.numbered_columns(table)


def _starts_with_a_node(table: Table) -> bool:
    first = table.names[0]
    if headers.counts_from_zero(table.names):  # pandas' names for the columns of an array, or node 0 of class 1
        return len(table.names) == 2 and table.fetch("count(*)", rest="WHERE c0 = '0'")[0][0] == 1 and first == "0"
    numbers = list(filter(headers.is_number, table.names))
    if headers.is_number(first) or len(set(numbers)) < len(numbers) or not all(map(str.isdigit, numbers)):
        return True
    below = table.fetch("c0", rest="WHERE rowid = 1")[0].tolist()
    return first != headers.shape(first) and any(headers.shape(cell.strip()) == headers.shape(first) for cell in below)


def find_id_column(table: Table, labels: Collection[int], edge_tables: Callable[[], Sequence[Table]]) -> int | None:
    """Where --id names none. None means that the edges name rows by their numbers."""
    if table.matches("id"):
        return table.find("id", "--id")
    named = [
        column
        for column, name in enumerate(table.names)
        if _ID_NAME.search(name) or (column == 0 and edge_ends.names_type(name, table.type_name))
    ]
    first = range(min(len(table.names), _MOST_TRIED_COLUMNS if table.has_header else 1))
    tried = sorted({*named[:_MOST_TRIED_COLUMNS], *first} - set(labels))
    keys = {column: kind for column in tried if (kind := _kind_of_key(table, column))}
    if not table.has_header:
        return 0 if keys else None
    if 0 in named and 0 not in labels and (0 in keys or not keys):
        return 0  # its repeats are reported next
    if len(named_keys := [column for column in named if column in keys]) == 1:
        return named_keys[0]

    edges = edge_tables() if keys else []
    if edges:
        keys = {column: kind for column, kind in keys.items() if _mostly_named(table, column, edges)}
    # Whole numbers may be among the edges' cells by chance, and text cannot.
    texts = [column for column, kind in keys.items() if kind == "text"]
    if edges and len(texts) == 1:
        return texts[0]
    if list(keys) == [0] and (not name_words(table.names[0]) or any(each.matches(table.names[0]) for each in edges)):
        return 0
    if doubtful := [table.names[column] for column in keys if edges or column == 0 or column in texts]:
        raise EphrisError(
            f"{table.lacks('id', '--id')}. Pass --id={shell_word(doubtful[0])} if that column holds the ids, or "
            "--row_ids=0 or 1 if rows go by their numbers, counted from there"
        )
    return None


def _kind_of_key(table: Table, column: int) -> str | None:
    """`number` or `text` if nearly every row has a value of its own, which is no fraction."""
    [(distinct, filled, wholes, numbers)] = table.database.rows(rf"""
        SELECT count(DISTINCT cell), count(cell), count_if(regexp_full_match(whole(cell), '-?\d+')),
            count(TRY_CAST(replace(cell, ',', '.') AS DOUBLE))
        FROM (SELECT {table.text(column)} AS cell FROM {table.relation})""")
    if distinct < edge_ends.NEARLY_ALL * table.num_rows or wholes < numbers == filled:
        return None
    return "number" if wholes == filled else "text"


def _mostly_named(table: Table, column: int, edge_tables: Sequence[Table]) -> bool:
    """Whether the edges name a tenth of the column's values."""
    cells = " UNION ALL ".join(
        f"SELECT whole({edges.text(at)}) FROM {edges.relation}"
        for edges in edge_tables
        for at in range(min(len(edges.names), _MOST_TRIED_COLUMNS))
    )
    return 10 * table.fetch("count(*)", rest=f"WHERE whole({table.text(column)}) IN ({cells})")[0][0] >= table.num_rows


def written_ids(table: Table, column: int) -> np.ndarray:
    """Checks the ids, and returns them as written."""
    text, name = table.text(column), quoted(table.names[column])
    rows = f"(SELECT {text} AS id, row_number() OVER () AS place FROM {table.relation})"
    [blank] = table.database.arrays(f"SELECT place FROM {rows} WHERE id IS NULL")
    if len(blank):
        raise EphrisError(
            f"{name} is empty in {len(blank):,} of the rows of {table.source}: row {first_few(blank)} below the header"
        )
    if table.separator and len(table.names) > 1:
        same = " AND ".join(
            f"{table.text(at)} = {literal(table.names[at])}" for at in {column, 0, 1} if table.names[at]
        )
        if table.has_header and len(again := table.fetch("rowid", rest=f"WHERE {same or 'false'} LIMIT 1")[0]):
            raise EphrisError(f"{table.source} repeats its header in row {again[0]} below it; remove that row")
    [repeated] = table.database.arrays(f"SELECT id FROM {rows} GROUP BY id HAVING count(*) > 1 ORDER BY min(place)")
    if len(repeated):
        raise EphrisError(f"{table.source} repeats {len(repeated):,} of its ids in {name}: {first_few(repeated)}")
    return table.fetch(f"c{column}" if table.types[column] in NUMPY_TYPES else f"c{column}::VARCHAR")[0]


def with_added_ids(written: np.ndarray, added: np.ndarray) -> np.ndarray:
    """In the type of the table's own ids, if that holds the added ones, which are text."""
    if not len(added):
        return written
    if written.dtype.kind in "iuf":
        try:
            numbers = added.astype(str).astype(np.int64)
            if (numbers.astype(written.dtype).astype(np.int64).astype(str) == added.astype(str)).all():
                return np.concatenate([written, numbers.astype(written.dtype)])
        except (ValueError, OverflowError):
            pass
    return np.concatenate([written if written.dtype == object else written.astype(str).astype(object), added])
