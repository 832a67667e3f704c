"""Which node table a column of ids refers to. Where that is in doubt, the user is asked."""

from collections.abc import Sequence

from ephris_jax.errors import EphrisError
from ephris_jax.readers import edge_ends
from ephris_jax.readers.columns.table import Table
from ephris_jax.readers.files.edge_table import EdgeTable
from ephris_jax.readers.files.node_index import Kinds, NodeIndex, ids_of
from ephris_jax.readers.files.options import TableOptions, listed_names
from ephris_jax.text import first_few, fold, quoted, shell_word


def stated_types(options: TableOptions) -> list[tuple[str, str]]:
    """The columns and types of --end_types."""
    pairs = [pair.rpartition("=") for pair in options.end_types]
    if not all(column and name for column, _, name in pairs):
        raise EphrisError("--end_types takes pairs of a column and a node table's name, as in buyer=users,target=items")
    return [(column.strip(), name.strip()) for column, _, name in pairs]


def kinds_of_ends(edges: EdgeTable, index: NodeIndex, options: TableOptions) -> list[Kinds]:
    table, names = edges.table, edges.end_names
    others = [column for name in listed_names(options.other_kind, table) for column in table.matches(name)]
    if not set(others) <= set(edges.ends):
        raise EphrisError("--other_kind must name the source or the target column")
    known = {column: (index.type_without_table(table.names[column]),) for column in others}
    # Beside `user_id`, a column `item_id` that holds none of the users' ids needs no flag.
    two_kinds = not options.same_kind and edge_ends.names_two_kinds(*names)
    found = [known.get(column) or kinds_of_column(table, column, index, options, two_kinds) for column in edges.ends]
    if not any(found):
        return [kinds_of_column(table, column, index, options) for column in edges.ends]
    return [kinds or (index.type_without_table(name),) for kinds, name in zip(found, names, strict=True)]


def kinds_of_column(
    table: Table, column: int, index: NodeIndex, options: TableOptions, may_have_no_table: bool = False
) -> Kinds:
    """Empty if the column's nodes are of a type that has no table."""
    name, types = table.names[column], index.types
    for stated, type_name in stated_types(options):
        if column in table.matches(stated):
            if not (kinds := [kind for kind, each in enumerate(types) if fold(each.name) == fold(type_name)]):
                raise EphrisError(f"--end_types names {quoted(type_name)}, but the types are {_names(index)}")
            return (kinds[0],)
    if len(named := index.types_named_by(name)) == 1:
        return (named[0],)
    if not table.num_rows or (len(types) == 1 and not may_have_no_table):
        return (0,)

    cells = f"(SELECT DISTINCT whole({table.text(column)}) AS key FROM {table.relation} WHERE key IS NOT NULL)"
    shared = dict(
        table.database.rows(f"SELECT kind, count(*) FROM ids SEMI JOIN {cells} ON whole(id) = key GROUP BY kind")
    )
    if not shared and may_have_no_table:
        return ()
    if len(types) == 1:
        return (0,)
    # `shop_id` is not a user's id, whatever numbers it holds.
    fitting = tuple(
        kind
        for kind in sorted(shared)
        if options.same_kind
        or not any(edge_ends.names_two_kinds(name, own) for own in (types[kind].name, types[kind].id_name))
    )
    if len(fitting) == 1 or (fitting and not _overlap(index, fitting)):
        return fitting
    [(distinct,)] = table.database.rows(f"SELECT count(*) FROM {cells}")
    same = [kind for kind in fitting if distinct == shared[kind] >= edge_ends.NEARLY_ALL * types[kind].num_listed]
    if len(same) == 1:
        return (same[0],)
    examples = first_few((row[0] for row in table.database.rows(f"FROM {cells} ORDER BY key LIMIT 4")), 3)
    qualified, example = f"{table.type_name}.{name}", types[(fitting or (0,))[0]].name
    raise EphrisError(
        f"cannot tell whether {quoted(name)} in {table.source} ({examples}) holds ids of {_names(index, ' or ')}; pass "
        f"--end_types={shell_word(f'{qualified}={example}')} or the like, or --other_kind={shell_word(qualified)} "
        "if no table lists them"
    )


def _overlap(index: NodeIndex, kinds: Sequence[int]) -> bool:
    return index.database.rows(f"SELECT count(DISTINCT whole(id)) < count(*) FROM {ids_of(tuple(kinds))}")[0][0]


def _names(index: NodeIndex, between: str = ", ") -> str:
    return between.join(quoted(each.name) for each in index.types)
