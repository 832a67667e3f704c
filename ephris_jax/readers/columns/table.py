"""A user's file or in-memory columns, held in DuckDB under the names c0, c1, ... so that theirs never reach SQL."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.readers.columns.database import Database
from ephris_jax.text import first_few, fold, quoted

_BLOCK_COLUMNS = 128


@dataclasses.dataclass(frozen=True)
class Cells:
    """A column of text, kept so that work in Python is done once for each value and not for each row."""

    values: list[str]  # without the spaces around them; the last is "", for blank cells
    places: np.ndarray  # [rows] into `values`

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.places, minlength=len(self.values))


@dataclasses.dataclass(frozen=True)
class Table:
    database: Database
    relation: str  # its name in the database
    source: str  # its name in messages
    names: list[str]
    types: list[str]
    separator: str | None = None  # None unless it was a text file
    from_file: bool = True
    type_name: str = ""  # of its nodes or edges
    has_header: bool = True  # if not, `names` are the columns' numbers
    names_in_comment: tuple[str, ...] = ()  # the cells of a comment just above the first row, if it has one for each
    notes: tuple[str, ...] = ()  # what the summary should say about how its file was read
    ends_come_first: bool = False  # its format says that it has sources, then targets
    is_bipartite: bool = False  # its format says that the two ends are numbered apart
    line_of_row: Callable[[int], int | None] | None = None  # in its file, by rowid

    @property
    def num_rows(self) -> int:
        return int(self.fetch("count(*)")[0][0])

    def locate(self, rowid: int) -> str:
        """For messages."""
        line = self.line_of_row and self.line_of_row(rowid)
        return f"line {line}" if line else f"row {rowid + 1 - int(self.fetch('min(rowid)')[0][0])}"

    def fetch(self, *expressions: str, rest: str = "") -> list[np.ndarray]:
        """One array per expression, in row order, masked where SQL has NULL."""
        selection = ", ".join(f"{expression} AS e{place}" for place, expression in enumerate(expressions))
        return self.database.arrays(f"SELECT {selection} FROM {self.relation} {rest}")

    def text(self, column: int) -> str:
        """SQL for a column as text without the spaces around it; NULL where it is blank."""
        return f"tidy({self.raw_text(column)})"

    def raw_text(self, column: int) -> str:
        """As `text`, but with the spaces, and quicker."""
        cell = f"nullif(c{column}, 'nan')" if self.types[column] in ("FLOAT", "DOUBLE") else f"c{column}"
        return f"nullif({cell}, '')" if self.types[column] == "VARCHAR" else f"{cell}::VARCHAR"

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple["Table", Sequence[int]]]:
        """Narrow copies that hold `columns` between them, under the same numbers.

        A query costs time for every column of its table, and for every pair of its expressions.
        """
        if len(self.names) <= _BLOCK_COLUMNS:
            yield self, columns
            return
        for start in range(0, len(columns), _BLOCK_COLUMNS):
            block = columns[start : start + _BLOCK_COLUMNS]
            cells = ", ".join(f"c{column}" for column in block)
            self.database.execute(f"CREATE OR REPLACE TABLE block AS SELECT {cells} FROM {self.relation}")
            yield dataclasses.replace(self, relation="block"), block

    def cells(self, text: str) -> Cells:
        """Evaluates SQL that gives text."""
        distinct = f"SELECT DISTINCT {text} AS value FROM {self.relation} WHERE value IS NOT NULL ORDER BY value"
        self.database.execute(f"CREATE OR REPLACE TYPE seen AS ENUM ({distinct})")
        seen = dataclasses.replace(self, relation="unnest(enum_range(NULL::seen)) AS seen(value)")
        values = seen.fetch("coalesce(tidy(value::VARCHAR), '')")[0].tolist()
        [places] = self.fetch(f"coalesce(enum_code(({text})::seen)::INTEGER, {len(values)})")
        return Cells([*values, ""], places)

    @functools.cached_property
    def _by_name(self) -> dict[str, list[int]]:
        columns = collections.defaultdict(list)
        for column, name in enumerate(self.names):
            columns[name].append(column)
        return columns

    @functools.cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        """Neo4j writes a column's type after its name, as in `score:float`."""
        folded, untyped = collections.defaultdict(list), collections.defaultdict(list)
        for column, name in enumerate(self.names):
            folded[fold(name)].append(column)
            untyped[fold(name.partition(":")[0] or name)].append(column)
        return {**untyped, **folded}

    def option(self, name: str, value: str = "") -> str:
        """As the user would type it: a flag for a file, and a keyword in Python."""
        if self.from_file:
            return f"--{name}={value}" if value else f"--{name}"
        return f"{name}={value!r}" if value else f"{name}="

    def matches(self, name: Any) -> list[int]:
        """The columns with this name; failing that, with it in another case, before a colon, or after the table's."""
        name = str(name)
        own = fold(name).removeprefix(f"{fold(self.type_name)}.") if self.type_name else fold(name)
        return self._by_name.get(name) or self._by_loose_name.get(fold(name)) or self._by_loose_name.get(own, [])

    def find(self, name: Any, option: str) -> int:
        if len(matches := self.matches(name)) > 1:
            raise EphrisError(f"{self.source} has {len(matches)} columns named {quoted(name)} ({option})")
        if not matches:
            raise EphrisError(self.lacks(name, option))
        return matches[0]

    def lacks(self, name: Any, option: str) -> str:
        """The message for a column that it does not have."""
        header = "its first row, which must name the columns, holds" if self.separator else "it has"
        if not self.has_header:
            header = "it has no header, so its columns are"
        return f"{self.source} has no column {quoted(name)} ({option}); {header} {first_few(self.names, 12)}"


def table_from_columns(database: Database, columns: Mapping[str, np.ndarray], source: str) -> Table:
    """Each column is an array of numbers, of dates, or of objects that are text or None."""
    import duckdb

    try:
        database.register("arrays", {f"c{place}": values for place, values in enumerate(columns.values())})
        database.execute("CREATE TABLE nodes AS FROM arrays")
    except duckdb.InvalidInputException as error:  # such as half of a surrogate pair, which is no text
        raise EphrisError(f"cannot read {source}: {str(error).splitlines()[0]}") from None
    return Table(database, "nodes", source, list(columns), database.describe("nodes")[1], from_file=False)
