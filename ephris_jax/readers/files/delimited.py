"""Loads a table from text. Its first row gives the names, and stays a row until its header is settled."""

import csv
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ephris_jax import limits
from ephris_jax.errors import EphrisError
from ephris_jax.readers.columns.database import Database, literal
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files import line_lists
from ephris_jax.readers.files.text_file import TextFile
from ephris_jax.readers.files.text_layout import BLANKS, COMMENT_MARKS, Layout, find_layout
from ephris_jax.readers.files.unpacking import CHUNK, PlainFile
from ephris_jax.text import quoted

_BAD_LINES = {
    "TOO MANY COLUMNS": "has more cells than the first row",
    "MISSING COLUMNS": "has fewer cells than the first row",
    "UNQUOTED VALUE": "has a quote that is not closed or not doubled",
    "LINE SIZE OVER MAXIMUM": "has a quote that is not closed, or starts too long a row",
}


def layout_of(text: TextFile, is_id: Callable[[str], bool], separator: str | None) -> Layout:
    head = text.head()
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, head))))
    if (layout := find_layout(head, is_id, separator)) is None:
        raise EphrisError(f"{text.source} is empty")
    limits.check_columns(layout.width, text.source)
    return layout


def read_delimited(database: Database, relation: str, text: TextFile, layout: Layout) -> Table:
    cells = [f"c{place}" for place in range(layout.width)]
    database.execute(f"CREATE TABLE {relation} ({', '.join(f'{cell} VARCHAR' for cell in cells)})")
    if layout.mended_header:
        database.execute(f"INSERT INTO {relation} VALUES ({', '.join(map(literal, layout.mended_header))})")
    if layout.separator == BLANKS or layout.width == 1:
        line_lists.insert_lines(database, relation, text, layout)
    else:
        _insert_rows(database, relation, text, layout, cells)
    if not (header := database.rows(f"SELECT [{', '.join(cells)}] FROM {relation} WHERE rowid = 0")):
        raise EphrisError(f"{text.source} is empty")
    table = Table(
        database,
        relation,
        text.source,
        [(name or "").strip() for name in header[0][0]],
        ["VARCHAR"] * layout.width,
        " " if layout.separator == BLANKS else layout.separator,
        names_in_comment=layout.names_in_comment,
        notes=(*text.notes, *layout.notes(text.source)),
        ends_come_first=bool(layout.konect_kind),
        is_bipartite=layout.konect_kind == "bip",
    )
    return line_lists.with_attribute_columns(table) if layout.separator == BLANKS else table


def _insert_rows(database: Database, relation: str, text: TextFile, layout: Layout, cells: list[str]) -> None:
    # Left to itself, DuckDB may drop rows that it takes for a title or a comment.
    fixed = f"""{text.scan_options(layout.skip)}, delim = {literal(layout.separator)}, quote = '"'"""
    sniff = f"sniff_csv({fixed}, all_varchar = true, ignore_errors = true, sample_size = 2048)"
    escape = "\\" if text.may_escape and database.rows(f"SELECT Escape FROM {sniff}") == [("\\",)] else '"'
    filled = f"tidy(concat({', '.join(cells)})) IS NOT NULL"
    # A comment may happen to have a row's number of cells.
    is_comment = "regexp_matches(c0, '^[#%]+ ')"
    if layout.separator == " ":
        is_comment = "regexp_full_match(c0, '[#%]+')"
    elif not layout.has_comments:
        is_comment += f" AND tidy(concat({', '.join(cells[1:])})) IS NULL"
    # DuckDB overlooks a surplus last cell if it is NULL, and would then read a shifted cell as an empty label.
    # So an empty cell is kept as empty text.
    database.execute(f"""
        INSERT INTO {relation} FROM read_csv(
            {fixed}, auto_detect = false, escape = '{escape}',
            columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}}, nullstr = chr(1),
            rejects_table = '{relation}_rejects', rejects_scan = '{relation}_scans')
        WHERE CASE WHEN c0 BETWEEN '&' AND '~' THEN true ELSE {filled} AND NOT ({is_comment}) END""")
    # Where ids start with a comment's mark, only a space after it tells a comment from a faulty row.
    has_marked_ids = f"EXISTS (FROM {relation} WHERE rowid > 0 AND (c0 LIKE '#%' OR starts_with(c0, '%')))"
    if not database.rows(f"FROM {relation}_rejects LIMIT 1"):
        return
    for line, fault, row in database.rows(rf"""
            SELECT line, error_type, csv_line FROM {relation}_rejects
            WHERE error_type = 'LINE SIZE OVER MAXIMUM' OR regexp_matches(csv_line, '[^\s,;|]')
                AND NOT (regexp_matches(csv_line, if({has_marked_ids}, '^\s*[#%]+\s', '^\s*[#%]'))
                    AND NOT contains(trim(csv_line, chr(10)), chr(10)))
            ORDER BY line LIMIT 1"""):
        raise EphrisError(
            f"line {line} of {text.source} {_BAD_LINES.get(fault, 'cannot be read')}: {quoted(row.strip())}"
        )


def line_of_row(text: TextFile, layout: Layout, rowid: int) -> int | None:
    """DuckDB keeps no line numbers, so the text is gone through again."""
    rowid -= bool(layout.mended_header)
    if layout.width == 1:
        return layout.skip + rowid + 1
    with text.path.open(encoding="utf-8", newline="\n") as lines:
        reader = csv.reader(itertools.islice(lines, layout.skip, None), delimiter=layout.separator.replace(BLANKS, " "))
        numbers = (
            layout.skip + reader.line_num
            for row in reader
            if "".join(row).strip() and not (row[0].startswith(COMMENT_MARKS) and len(row) != layout.width)
        )
        try:
            return next(itertools.islice(numbers, rowid, None), None)
        except csv.Error:
            return None


def as_csv(file: PlainFile, rows: Iterable[Sequence[Any]]) -> PlainFile:
    """Writes the cells that a library has read, so that they are typed as a CSV file's are."""
    path, checked = file.scratch / "rows", 0
    with path.open("w", encoding="utf-8", errors="replace", newline="") as text:
        writer, size = csv.writer(text, lineterminator="\n"), 0
        for row in rows:
            size += writer.writerow(row)
            if size > checked:
                file.check_size(size)
                checked = size + CHUNK // 16
    return dataclasses.replace(file, path=path, extension=".csv")
