"""Finds the header of an edge table, and the two columns that name nodes."""

import dataclasses

from ephris_jax.errors import EphrisError
from ephris_jax.readers import edge_ends
from ephris_jax.readers.columns.database import literal
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files import headers
from ephris_jax.readers.files.node_index import NodeIndex
from ephris_jax.readers.files.options import TableOptions, listed_names, name_for
from ephris_jax.text import first_few, quoted

_LEAST_MATRIX_SIZE = 5
_FEWEST_COUNTED_EDGES = 10  # among fewer, an edge may well look like the counts
_MOST_SEARCHED_COLUMNS = 30  # whole, for ids; a wider table is judged by a sample


@dataclasses.dataclass(frozen=True)
class EdgeTable:
    table: Table  # one row for each edge
    ends: tuple[int, int]  # the columns of the sources and of the targets
    notes: tuple[str, ...]

    @property
    def end_names(self) -> list[str]:
        return [self.table.names[column] for column in self.ends]


def lay_out(edges: Table, index: NodeIndex, options: TableOptions, place: int, count: int) -> EdgeTable:
    """`edges` is the table at `place` among `count`."""
    if (options.source is None) != (options.target is None):
        raise EphrisError("pass both --source and --target, or neither")
    if len(edges.names) < 2:
        raise EphrisError(
            f"{edges.source} reads as one column: it must close every quote, and separate cells by commas, semicolons, "
            "tabs, bars or spaces. If it is an adjacency list, end its name in .adjlist"
        )
    first_row = edges.names
    if _has_header(edges, options, name_for(edges, options.source, place, count) is not None):
        edges = headers.without_header(edges)
    else:
        edges = headers.numbered_columns(edges, use_comment=_comment_names_columns(edges, options))
    if not edges.has_header and options.edge_header is None and _counts_nodes_and_edges(first_row, edges, index):
        raise EphrisError(
            f"the first row of {edges.source}, {first_few(first_row)}, may count its nodes and edges; "
            "pass --edge_header to skip it, or --noedge_header if it is an edge"
        )
    notes = []
    may_be_pandas = options.edge_header is None and edges.separator != " "
    if not edges.has_header and may_be_pandas and headers.counts_from_zero(first_row):
        notes.append(f"the first row, {first_few(first_row)}, is read as an edge; pass --edge_header if it is a header")

    source, target = (name_for(edges, names, place, count) for names in (options.source, options.target))
    if source is not None and target is not None:
        ends = edges.find(source, "--source"), edges.find(target, "--target")
        if ends[0] == ends[1]:
            raise EphrisError("--source and --target name the same column")
    elif edges.ends_come_first:
        ends = 0, 1
    elif (not edges.has_header or headers.counts_from_zero(first_row)) and _is_two_rows(edges):
        return EdgeTable(_transposed(edges), (0, 1), ("read in two rows",))
    else:
        ends = _evident_ends(edges, index, options)
    names = (quoted(edges.names[column]) if edges.has_header else f"column {column + 1}" for column in ends)
    return EdgeTable(edges, ends, ("read from {} to {}".format(*names), *notes))


def _has_header(edges: Table, options: TableOptions, source_is_named: bool) -> bool:
    if not edges.separator:
        return True
    if options.edge_header is not None:
        return options.edge_header
    if source_is_named and not edges.names_in_comment:
        return True
    if headers.counts_from_zero(edges.names) and (not edges.names[0] or (edges.num_rows == 3 and len(edges.names) > 3)):
        return True
    return not _starts_with_an_edge(edges)


def _counts_nodes_and_edges(first_row: list[str], edges: Table, index: NodeIndex) -> bool:
    if first_row[1:] != [str(edges.num_rows - 1)] or not first_row[0].isdecimal():
        return False
    highest = "max(greatest(TRY_CAST(c0 AS BIGINT), TRY_CAST(c1 AS BIGINT)))"
    [(last,)] = edges.database.rows(f"SELECT coalesce({highest}, -1) FROM {edges.relation} WHERE rowid > 0")
    return edges.num_rows > _FEWEST_COUNTED_EDGES and int(first_row[0]) in (index.num_nodes, last, last + 1)


def _comment_names_columns(edges: Table, options: TableOptions) -> bool:
    """Between spaces, any remark of the right length could pass for a header."""
    named = headers.numbered_columns(edges, use_comment=True)
    if options.source is not None:
        return any(map(named.matches, listed_names(options.source, named)))
    return options.edge_header is None and (edges.separator != " " or bool(edge_ends.ends_by_name(named.names)))


def _starts_with_an_edge(edges: Table) -> bool:
    """True if the first row holds a node's id, or something like one: an unknown id is not a header."""
    rows = edges.database.rows
    cells = f"(SELECT whole(unnest([{', '.join(map(literal, edges.names))}])) AS cell)"
    [(known,)] = rows(f"SELECT count(*) FROM {cells} SEMI JOIN ids ON cell = whole(id)")
    if known < 2 and edge_ends.ends_by_name(edges.names):  # a node may happen to be called `source`
        return False
    if known or any(map(headers.is_number, edges.names)) or _is_numbered_like_the_next_row(edges):
        return True
    shapes = [literal(headers.shape(name)) for name in edges.names if headers.shape(name) != name]
    if len(shapes) > 1 and rows(
        f"FROM ids WHERE regexp_replace(id, '[0-9]+', '<n>', 'g') IN ({', '.join(set(shapes))}) LIMIT 1"
    ):
        return True
    # The node table may list few of the nodes, but a name that comes again in another row is one of them.
    one, other = map(literal, (edges.names * 2)[:2])
    again = f"(c0 IN ({one}, {other}) OR c1 IN ({one}, {other})) AND NOT (c0 = {one} AND c1 = {other})"
    return all(edges.names[:2]) and bool(rows(f"SELECT 1 FROM {edges.relation} WHERE {again} LIMIT 1"))


def _is_numbered_like_the_next_row(edges: Table) -> bool:
    """In some column, as two dates are."""
    cells = ", ".join(map(edges.text, range(min(len(edges.names), _MOST_SEARCHED_COLUMNS))))
    return any(
        name != headers.shape(name) == headers.shape(cell or "")
        for (row,) in edges.database.rows(f"SELECT [{cells}] FROM {edges.relation} WHERE rowid = 1")
        for name, cell in zip(edges.names, row, strict=False)
    )


def _evident_ends(edges: Table, index: NodeIndex, options: TableOptions) -> tuple[int, int]:
    named = [column for column, name in enumerate(edges.names) if index.types_named_by(name)]
    if len(named) == 2 and not edge_ends.ends_by_name(edges.names):
        return named[0], named[1]
    samples = _samples(edges)
    if (
        2 < len(samples) <= _MOST_SEARCHED_COLUMNS
        and sum(each.id_share >= edge_ends.NEARLY_ALL for each in samples) < 2
    ):
        # The node tables may list few of the nodes. Then most of their ids are in the columns of ends.
        samples = [
            dataclasses.replace(each, id_share=max(each.id_share, _share_named(edges, column)))
            for column, each in enumerate(samples)
        ]
    for name in listed_names(options.other_kind, edges):
        for column in edges.matches(name):
            samples[column] = dataclasses.replace(samples[column], id_share=1.0)
    if ends := edge_ends.choose_ends(samples, edges.has_header):
        return ends
    flags = "--noedge_header with their numbers, as in --source=1 --target=2"
    if edges.has_header:
        flags = f"--source and --target (its first row holds {first_few(edges.names, 12)})"
    if min(len(edges.names), edges.num_rows) >= max(index.num_nodes, _LEAST_MATRIX_SIZE):
        raise EphrisError(
            f"{edges.source} looks like an adjacency matrix; write one edge per row, as numpy.argwhere gives them, "
            f"or save it with scipy.io.mmwrite. If it is a table of edges, pass {flags}"
        )
    raise EphrisError(
        f"cannot tell which two columns of {edges.source} hold node ids; pass {flags}"
        + ("" if edges.has_header else ". If it is an adjacency list, end its name in .adjlist")
    )


def _samples(edges: Table) -> list[edge_ends.ColumnSample]:
    if not edges.num_rows or len(edges.names) == 2:
        return [edge_ends.ColumnSample(name, 1.0, 0, False) for name in edges.names]
    step, found = edges.num_rows // edge_ends.SAMPLE_ROWS + 1, []
    for block, columns in edges.blocks(range(len(edges.names))):
        cells = ", ".join(map(block.raw_text, columns))
        found += edges.database.rows(rf"""
            WITH sample AS (FROM {block.relation} WHERE rowid % {step} = 0),
                raws AS (SELECT unnest([{cells}]) AS raw, unnest(range({len(columns)})) AS place FROM sample),
                cells AS (SELECT whole(tidy(raw)) AS cell, place FROM raws)
            SELECT count(key) / greatest(count(cell), 1), count(DISTINCT cell),
                coalesce(bool_or(regexp_matches(cell, '^-?\d*[.,]\d*[1-9]')), false)
            FROM cells LEFT JOIN (SELECT DISTINCT whole(id) AS key FROM ids) ON cell = key
            GROUP BY place ORDER BY place""")
    return [edge_ends.ColumnSample(name, *figures) for name, figures in zip(edges.names, found, strict=True)]


def _share_named(edges: Table, column: int) -> float:
    """Of the ids of one node table, for the table where it is highest."""
    cells = f"SELECT whole({edges.raw_text(column)}) FROM {edges.relation}"
    shares = f"SELECT avg(coalesce(whole(id) IN ({cells}), false)::INTEGER) AS share FROM ids GROUP BY kind"
    return edges.database.rows(f"SELECT max(share) FROM ({shares})")[0][0]


def _is_two_rows(edges: Table) -> bool:
    """The sources in one row and the targets in the next, as `edge_index` is saved."""
    if edges.num_rows != 2 or len(edges.names) <= 3:
        return False
    return sum(sample.id_share > 0.5 for sample in _samples(edges)) > max(3, len(edges.names) // 2)


def _transposed(edges: Table) -> Table:
    cells = ", ".join(f"c{column}::VARCHAR" for column, name in enumerate(edges.names) if name)
    turned = f"{edges.relation}_turned"
    edges.database.execute(f"""
        CREATE TABLE {turned} AS SELECT unnest(both_rows[1]) AS c0, unnest(both_rows[2]) AS c1
        FROM (SELECT list([{cells}] ORDER BY rowid) AS both_rows FROM {edges.relation})""")
    names = ["first row", "second row"]
    return Table(edges.database, turned, edges.source, names, ["VARCHAR"] * 2, type_name=edges.type_name)
