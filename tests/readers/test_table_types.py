"""Edge columns, logs without a full node table, several types, and numeric or several targets."""

import numpy as np
import pandas as pd
import pytest

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Amounts, Labels
from ephris_jax.readers.files.tables import TableOptions, read_tables
from ephris_jax.reporting.summary import describe_graph

NAN = np.nan
LABELS = "id,x,label\nann,1.5,a\nbob,2.5,b\n"
USERS = "user_id,age,label\n1,30,a\n2,40,b\n3,50,\n"
ITEMS = "item_id,age,colour\n2,0.5,red\n1,1.5,red\n7,2.5,blue\n8,2.5,blue\n"
BOUGHT = "user_id,item_id\n1,1\n2,2\n3,1\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Each keyword in capitals is a file's text."""
    monkeypatch.chdir(tmp_path)

    def read(nodes="N.csv", edges="E.csv", **given):
        for name in filter(str.isupper, given):
            (tmp_path / f"{name}.csv").write_text(given[name])
        options = TableOptions(**{name: value for name, value in given.items() if not name.isupper()})
        return read_tables(nodes, edges if "E" in given or edges != "E.csv" else None, options)

    return read


def columns(features):
    return {
        name: np.nan_to_num(values, nan=-9).tolist()
        for name, values in zip(features.table_names, features.table.T, strict=True)
    }


def log(**cells):
    return pd.DataFrame({"source": ["ann", "bob", "ann"] * 4, "target": ["bob", "bob", "bob"] * 4, **cells}).to_csv()


def test_every_kind_of_edge_column_arrives_with_its_role(read):
    cells = {"sign": ["+1", "-1"] * 6, "paid": ["$1,200.50", "$3"] * 6, "on": ["1970-01-02", "1970-01-03"] * 6}
    edges = read(N=LABELS, E=log(**cells, how=["card", "cash"] * 6, row=range(5, 17), step=range(12))).edges
    assert edges.ends.tolist() == [[0, 1, 0] * 4, [1] * 12]
    assert edges.features.roles == {
        **dict.fromkeys(["", "row"], "left out (identifier)"),
        **{"sign": "number", "paid": "number", "on": "date", "how": "category", "step": "number"},
    }
    assert edges.features.table[:2].tolist() == [[1, 1200.5, 86400, 0, 0], [-1, 3, 172800, 1, 1]]
    assert edges.features.levels == {"how": ["card", "cash"]}


def test_flags_name_edge_columns_too(read):
    text = log(x=[1, 2] * 6, fee=[1, 5] * 6)
    graph = read(N=LABELS, E=text, ignore=["E.x"], categorical=["fee"])
    assert (graph.features.roles, graph.edges.features.levels) == ({"x": "number"}, {"fee": ["1", "5"]})
    assert graph.edges.features.roles["x"] == "left out (as asked)"
    assert not read(N=LABELS, E=text, columns=["fee"]).features.width
    with pytest.raises(EphrisError, match=r"N.csv has no column 'fees' \(--ignore\).*E.csv has no column"):
        read(N=LABELS, E=text, ignore=["fees"])


@pytest.mark.parametrize("name", ["label", "Label", "source_label", "label_y", "label2", "payerLabel", "label_size"])
def test_the_label_joined_into_a_log_is_left_out(read, name):
    role = read(N=LABELS, E=log(**{name: ["a", "b", "a"] * 4})).edges.features.roles[name]
    assert role == ("category" if name == "label_size" else "left out (named like the label)")


@pytest.mark.parametrize("header", ["payer,payee,fee\n", ""])
def test_ids_that_only_a_log_names_become_nodes(read, header):
    graph = read(N=LABELS, E=header + "zoe,cy,1.5\nann,zoe,2.5\n dan ,bob,1\nbob,ann,1\n")
    assert (graph.ids.tolist(), graph.num_listed_nodes) == (["ann", "bob", "zoe", "cy", "dan"], 5)
    assert graph.edges.ends.tolist() == [[2, 0, 4, 1], [3, 2, 1, 0]]
    assert (columns(graph.features), graph.target.rows.tolist()) == ({"x": [1.5, 2.5, -9, -9, -9]}, [0, 1])
    assert graph.edges.notes[-1] == "nodes added, since N.csv does not list them: 3"


@pytest.mark.parametrize("cell", ["5", "2024-01-31"])
def test_the_first_row_of_a_log_is_kept_though_its_ids_come_nowhere_else(read, cell):
    assert read(N=LABELS, E=f"cy,dan,{cell}\nann,bob,{cell}\n").edges.ends.tolist() == [[2, 0], [3, 1]]


def test_the_ends_of_a_log_are_found_from_few_labels(read):
    rows = "".join(f"{'xyz'[row % 3]},n{row % 100},n{row * 7 % 100},{row % 4}\n" for row in range(300))
    graph = read(N="id,label\nn5,a\nn6,b\n", E="channel,payer,payee,stars\n" + rows)
    assert (graph.num_nodes, graph.edges.notes[0]) == (100, "read from 'payer' to 'payee'")


def test_added_ids_keep_the_type_of_a_parquet_column(read):
    pd.DataFrame({"id": [5, 6], "label": ["a", "b"]}).to_parquet("n.parquet")
    assert read("n.parquet", E="u,v\n5,9\n9.0,6\n").ids.tolist() == [5, 6, 9]


@pytest.mark.parametrize(
    ("ids", "edges", "message"),
    [
        ("ann bob", "ann,bob\nBob,ann", "'Bob' in E.csv looks like 'bob'"),
        ("ann bob", "ann,cy\nCy,bob", "'cy' in E.csv looks like 'Cy'"),
        ("007 008", "007,008\n7,008", "'7' in E.csv looks like '007'"),
        ("ann bob", "ann,bob\nann,NULL", "'NULL' in place of an id"),
        ("ann bob", "ann,bob\nu,v", "repeats its header"),
        ("5 123456789012", "5,1.23457E+11", "lost digits"),
        ("5 1000", '5,"1,000"', "whole numbers, but E.csv names '1,000'"),
        ("0 1 2", "1,2\n2,3", "from 0, and E.csv seems to number them from 1"),
    ],
)
def test_a_slip_in_an_id_adds_no_node_unasked(read, ids, edges, message):
    files = {"N": "id,label\n" + "".join(f"{id},{row}\n" for row, id in enumerate(ids.split())), "E": f"u,v\n{edges}\n"}
    with pytest.raises(EphrisError, match=f"{message}.*--exact_ids"):
        read(**files)
    assert read(**files, exact_ids=True).num_nodes > len(ids.split())


@pytest.mark.parametrize("shared", [0, 1, 2])
def test_tables_that_share_almost_no_id(read, shared):
    nodes = "id,label\n" + "".join(f"a{row},{row % 2}\n" for row in range(20))
    edges = "u,v\n" + "".join(f"{'ab'[row >= shared]}{row},c{row}\n" for row in range(20))
    if shared == 2:
        assert read(N=nodes, E=edges).num_nodes == 58
        return
    with pytest.raises(EphrisError, match=f"{shared} of their ids: the first has .*'c0'.* the second has 'a0'"):
        read(N=nodes, E=edges)


@pytest.mark.parametrize("nodes", [["I.csv", "U.csv"], "U.csv,I.csv"])
def test_a_table_for_each_type(read, nodes):
    graph = read(nodes, U=USERS, I=ITEMS, E=BOUGHT + "4,9\n")
    assert (graph.ids.tolist(), graph.id_name, graph.added_nodes) == (["1", "2", "3", "4"], "user_id", 5)
    assert (graph.node_types.tolist(), graph.node_type_names) == ([0] * 4 + [1] * 5, ("U", "I"))
    assert (graph.edges.ends.tolist(), graph.target.rows.tolist()) == ([[0, 1, 2, 3], [5, 4, 5, 8]], [0, 1])
    assert columns(graph.features) == {
        "U.age": [30, 40, 50, *[-9] * 6],
        "I.age": [*[-9] * 4, 0.5, 1.5, 2.5, 2.5, -9],
        "colour": [*[-9] * 4, 1, 1, 0, 0, -9],
    }


def test_columns_named_after_the_types_are_the_ends(read):
    edges = read("U.csv,I.csv", U=USERS, I=ITEMS, E="stars,user_id,item_id\n1,1,2\n2,3,1\n").edges
    assert (edges.ends.tolist(), columns(edges.features)) == ([[0, 2], [3, 4]], {"stars": [1, 2]})


def test_ends_that_fit_two_types_are_asked_for(read):
    files = {"nodes": "users=U.csv,items=I.csv", "U": USERS, "I": ITEMS, "E": "source,target\n1,2\n2,1\n"}
    with pytest.raises(EphrisError, match=r"'users' or 'items'; pass --end_types='E\.source=users'"):
        read(**files)
    assert read(**files, end_types=["E.source=users", "target=items"]).edges.ends.tolist() == [[0, 1], [3, 4]]
    files["E"] = "source,target\n1,7\n2,8\n3,7\n"
    assert read(**files).edges.ends.tolist() == [[0, 1, 2], [5, 6, 5]]


def test_a_column_of_ids_may_mix_types_that_share_none(read):
    graph = read("N.csv,T.csv", N=LABELS, T="id,size\nrome,3\noslo,1\n", E="u,v\nann,bob\nann,oslo\nrome,bob\n")
    assert graph.edges.ends.tolist() == [[0, 0, 2], [1, 3, 1]]


def test_a_label_column_in_two_tables_is_asked_for(read):
    files = {"nodes": "U.csv,I.csv", "U": USERS, "I": ITEMS.replace("colour", "label"), "E": BOUGHT}
    with pytest.raises(EphrisError, match=r"--label='U\.label'"):
        read(**files)
    assert read(**files, label="I.label").ids.tolist() == ["2", "1", "7", "8"]
    with pytest.raises(EphrisError, match=r"--label='U\.label'$"):
        read(**files | {"I": ITEMS}, label="label,colour")


def test_the_summary_counts_only_the_users_columns(read):
    graph = read(N=USERS, E=BOUGHT, other_kind="item_id")
    assert graph.added_nodes and "Columns: 1 used" in describe_graph(graph)


def test_a_type_without_a_table(read):
    friends = "user_id,friend_id\n1,2\n"
    graph = read(edges="E.csv,F.csv", N=USERS, E=BOUGHT, F=friends, other_kind="item_id")
    assert (graph.node_types.tolist(), graph.node_type_names) == ([0, 0, 0, 1, 1], ("N", "item_id"))
    assert (graph.edges.ends.tolist(), columns(graph.features)["age"]) == (
        [[0, 1, 2, 0], [3, 4, 3, 1]],
        [30, 40, 50, 40, 40],
    )
    assert read(N=USERS, E="user_id,item_id\n1,70\n2,80\n").added_nodes == 2
    with pytest.raises(EphrisError, match=r"--other_kind='E\.shop_id'"):
        read("N.csv,I.csv", N=USERS, I=ITEMS, E="user_id,shop_id\n1,3\n2,50\n")


def test_a_table_for_each_type_of_edge(read):
    paid = "u,v,fee,how,when\n" + "ann,bob,1,cash,1970-01-02\nbob,ann,2,wire,1970-01-03\n" * 2
    met = "u,v,how,fee,when\n" + "bob,bob,card,3,5\nann,bob,cash,4,6\n" * 2
    edges = read(edges=["paid=P.csv", "M.csv"], N=LABELS, P=paid, M=met).edges
    assert (edges.types.tolist(), edges.type_names) == ([0] * 4 + [1] * 4, ("paid", "M"))
    assert edges.features.levels == {"how": ["card", "cash", "wire"]}
    assert {name: values[2:6] for name, values in columns(edges.features).items()} == {
        "fee": [1, 2, 3, 4],
        "how": [1, 2, 0, 1],
        "paid.when": [86400, 172800, -9, -9],
        "M.when": [-9, -9, 5, 6],
    }


def amounts(*cells, other="1"):
    return "id;x;label\n" + "".join(f"{row};{other};{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        (amounts("1.5", "", "NA", "-2e3"), {}, [1.5, NAN, NAN, -2000]),
        (amounts("$1,200.50", "($3)", "#N/A"), {}, [1200.5, -3, NAN]),
        (amounts("1.200,5 €", "3 €", ""), {}, [1200.5, 3, NAN]),
        (amounts("2 kg", "3 kg", "500 g"), {}, [2, 3, 0.5]),
        (amounts("-1.0", "4", "soon", "0"), {"unlabelled": ["-1", "soon"]}, [NAN, 4, NAN, 0]),
        (amounts("1.234", "2.500"), {"decimal": "comma"}, [1234, 2500]),
        (amounts("1.234", "2.500", other="0,5"), {}, [1234, 2500]),
        (amounts(2**60, 2**61), {}, [2**60, 2**61]),
    ],
)
def test_a_numeric_target(read, text, options, values):
    target = read(N=text, task="regression", **options).target
    np.testing.assert_array_equal(target.values_by_node(len(values)), values)
    assert target.column == "label"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3", "soon"], "'soon' in column 'label', line 5 of N.csv, is not a finite number"),
        (["1", "-inf"], "'-inf' in column 'label', line 3"),
        (["1", "high", "low"], "'high' in column 'label', line 3 .* nor are 1 more"),
        (["2024-01-31", "2024-02-01"], "must hold numbers, not values like '2024-01-31'"),
        (["$1", "€2", "$3", "€4"], "units that cannot be converted"),
        (["1.234", "2.500"], "--decimal=point or --decimal=comma"),
        (["", "NA"], "no node has a value"),
    ],
)
def test_a_target_that_is_no_number(read, cells, message):
    with pytest.raises(EphrisError, match=message):
        read(N=amounts(*cells), task="regression")


def test_several_targets(read):
    text = 'id,a,x,b,"a,x"\n1,u,1,0.5,p\n2,v,2,,q\n3,,3,7,p\n'
    graph = read(N=text, label="b,a", task="regression,classification")
    assert [(type(each), each.column, each.rows.tolist()) for each in graph.targets] == [
        (Amounts, "b", [0, 2]),
        (Labels, "a", [0, 1]),
    ]
    assert list(graph.features.roles) == ["x", "a,x"]
    assert read(N=text, label="a,x").target.column == "a,x"
    with pytest.raises(EphrisError, match="one for each"):
        read(N=text, label="a", task="regression,classification")
