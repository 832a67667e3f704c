"""Where the table in a text file starts, and what separates its cells."""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Callable, Sequence

from ephris_jax.readers import edge_ends
from ephris_jax.readers.files.headers import is_number
from ephris_jax.text import first_few

COMMENT_MARKS = ("#", "%")
BLANKS = "blanks"  # as a separator: any run of spaces and tabs
# Between blanks, a cell is a quoted text, the dict that NetworkX writes after an edge, or a word.
BLANKS_CELL = r'"(?:[^"]|"")*"|\{.*\}|\S+'

_SEPARATORS = ("\t", ";", "|", ",")
_EXCEL_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)
_NETWORKX_EDGE = re.compile(r"\S+ \S+ \{('.*)?\}\s*")
_KONECT_LINE = re.compile(r"% (sym|asym|bip) \w+\s*")
_MARKED_ID = re.compile(r"[#%][\w.-]+")  # as #N/A and #REF! are not
_MOST_TITLE_ROWS = 20


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    skip: int = 0  # lines above the first row
    has_comments: bool = False
    names_in_comment: tuple[str, ...] = ()
    mended_header: tuple[str, ...] = ()  # the first row, if it lacks the cell of a column without a name
    titles: tuple[str, ...] = ()
    konect_kind: str = ""  # sym, asym or bip, from the first line of a KONECT file

    def notes(self, source: str) -> tuple[str, ...]:
        return (f"skipped above the table of {source}: {first_few(self.titles, 3)}",) if self.titles else ()


@dataclasses.dataclass(frozen=True)
class _Row:
    line: int  # where it starts, counting from 0
    text: str
    cells: list[str]

    @property
    def is_marked(self) -> bool:
        return self.text.lstrip().startswith(COMMENT_MARKS)

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return max(place for place, cell in enumerate(self.cells) if cell) + 1


def find_layout(lines: Sequence[str], is_id: Callable[[str], bool], separator: str | None) -> Layout | None:
    """From a file's first lines. None if they hold no table."""
    if lines and (stated := _EXCEL_SEPARATOR.fullmatch(lines[0])):
        lines, separator = ["\n", *lines[1:]], stated[1]
    separator = separator or _find_separator(lines)
    if not (rows := _rows(lines, separator)):
        return None
    width = _usual_width([row for row in rows if not row.is_marked] or rows)[0]
    if width == 1:
        first = next((row for row in rows if not re.match(r"[#%]\s", row.text)), rows[0])
        return Layout(separator, len(first.cells), first.line if first is not rows[0] else 0)
    comments = _count_comments(rows, width, separator, is_id)
    start = comments + _count_titles(rows[comments:], width)
    if start == len(rows):
        return None
    first, names = rows[start], []
    if start == comments > 0:
        names = _split(rows[start - 1].text.strip().lstrip("#% \t"), separator)
    mended = _mended_header(first, rows[start + 1 :], width)
    return Layout(
        separator,
        len(mended or first.cells),
        first.line + bool(mended),
        comments > 0,
        tuple(names) if len(names) == width and not any(map(is_number, names)) else (),
        mended,
        tuple(row.text.strip() for row in rows[comments:start]),
        konect[1] if (konect := _KONECT_LINE.fullmatch(lines[0])) else "",
    )


def _find_separator(lines: Sequence[str]) -> str:
    """The one that gives most rows the same number of cells."""
    lines = [line for line in lines if not line.lstrip().startswith(COMMENT_MARKS)] or lines
    if any(map(_NETWORKX_EDGE.fullmatch, lines[:1])):
        return BLANKS
    tables = {separator: _rows(lines, separator) for separator in (*_SEPARATORS, " ", BLANKS)}
    usual = {separator: _usual_width(rows) for separator, rows in tables.items()}

    def merit(separator: str) -> tuple[float, bool, int]:
        width, share = usual[separator]
        return share * (width > 1), separator == "\t", width

    best = max(_SEPARATORS, key=merit)
    spaced = " " if merit(" ")[0] == 1 and (usual[" "] == usual[BLANKS] or merit(BLANKS)[0] < 1) else BLANKS
    if not merit(best)[0]:
        return spaced if merit(spaced)[0] > 0.5 else ","
    # Cells between spaces may hold decimal commas or vectors, and blanks may be spaces here and tabs there.
    odd = [place for place, row in enumerate(tables[best]) if len(row.cells) != usual[best][0]]
    may_be_title = best == "\t" and odd == list(range(len(odd)))
    in_first_cells = any(best in row.cells[0] for row in tables[spaced])
    return spaced if odd and merit(spaced)[0] == 1 and not may_be_title and not in_first_cells else best


def _rows(lines: Sequence[str], separator: str) -> list[_Row]:
    """Those that are not blank."""
    rows, start = [], 0
    if separator == BLANKS:
        rows = [_Row(place, line, _split(line, BLANKS)) for place, line in enumerate(lines)]
    else:
        # A quote in a comment opens no cell.
        safe = (
            line.replace('"', "'") if line.startswith(("# ", "% ")) and line.count('"') % 2 else line for line in lines
        )
        reader = csv.reader(safe, delimiter=separator)
        for cells in reader:
            rows.append(_Row(start, lines[start], [cell.strip() for cell in cells]))
            start = reader.line_num
    return [row for row in rows if any(row.cells)]


def _split(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        return [cell.strip('"') for cell in re.findall(BLANKS_CELL, line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _usual_width(rows: Sequence[_Row]) -> tuple[int, float]:
    """And the share of rows that have it. Lines of one cell above a table do not outvote it."""
    start = next((place for place, row in enumerate(rows[:_MOST_TITLE_ROWS]) if len(row.cells) > 1), 0)
    widths = collections.Counter(len(row.cells) for row in rows[start:])
    width = max(widths, key=widths.__getitem__, default=1)
    return width, widths[width] / max(len(rows), 1)


def _count_comments(rows: Sequence[_Row], width: int, separator: str, is_id: Callable[[str], bool]) -> int:
    """Marked lines at the top are comments, unless they are rows whose ids start with that mark, as hashtags do."""
    marked = next((place for place, row in enumerate(rows) if not row.is_marked), len(rows))
    marked_ids = any(
        _MARKED_ID.fullmatch(cell) for row in rows[marked:] if len(row.cells) == width for cell in row.cells[:2]
    )
    for place, row in enumerate(rows[:marked]):
        if len(row.cells) == width and row.reach > 1:
            is_row = (marked_ids or marked == len(rows)) and not re.match(r"\s*[#%]+\s", row.text)
            if (
                is_row or is_id(row.cells[0]) or (row.cells[0] == "#" and separator not in (" ", BLANKS))
            ):  # a column of row numbers
                return place
    return marked


def _count_titles(rows: Sequence[_Row], width: int) -> int:
    """Rows above a header that are much shorter, that a blank line parts from it, or that head its groups."""
    reach = max((row.reach for row in rows if len(row.cells) == width), default=width)
    are_short = True
    for place, (above, row) in enumerate(itertools.pairwise(rows[: _MOST_TITLE_ROWS + 1]), 1):
        below = rows[place + 1 :]
        if any(above.cells[0] in other.cells for other in rows[place:] if above.cells[0]):
            break
        are_short &= len(above.cells) < width or 2 * above.reach <= reach
        if len(row.cells) != width or 2 * row.reach <= reach:
            continue
        is_remark = len(above.cells) == 1 and not is_number(above.cells[0])
        if are_short and (is_remark or not any(map(is_number, row.cells))):
            return place
        # Merged cells that head groups of columns leave gaps.
        is_apart = row.line > above.line + 1 or len(above.cells) != width or not all(above.cells[1:])
        if is_apart and _is_clearly_a_header(row, below):
            return place
    return 0


def _is_clearly_a_header(row: _Row, below: Sequence[_Row]) -> bool:
    """It names an edge's ends, or has words over every column of digits, and none of its cells comes again."""
    columns = list(zip(*(other.cells for other in below if len(other.cells) == len(row.cells)), strict=True))
    if not columns or any(name in cells for name, cells in zip(row.cells, columns, strict=True) if name):
        return False
    over_digits = [
        name
        for name, cells in zip(row.cells, columns, strict=True)
        if any(cells) and all(re.search(r"\d", cell) for cell in cells if cell)
    ]
    is_worded = bool(over_digits) and all(name and not re.search(r"\d", name) for name in over_digits)
    return all(row.cells[1:]) and (is_worded or bool(edge_ends.ends_by_name(row.cells)))


def _mended_header(first: _Row, below: Sequence[_Row], width: int) -> tuple[str, ...]:
    """R writes no name for its row names, and some programs end each row but the header with a separator."""
    if len(first.cells) != width - 1 or any(len(row.cells) != width for row in below):
        return ()
    if not any(row.cells[-1] for row in below):
        return (*first.cells, "")
    return ("", *first.cells) if all(row.text.startswith('"') for row in (first, *below)) else ()
