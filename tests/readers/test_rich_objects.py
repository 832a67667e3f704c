"""Edge columns, types, logs and amounts, from graphs held in Python."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

from ephris_jax.errors import EphrisError, EphrisWarning
from ephris_jax.readers.objects import ObjectOptions, open_objects

pytestmark = pytest.mark.filterwarnings("error::ephris_jax.errors.EphrisWarning")

NAN = np.nan
X = np.array([[1.0, 0], [2, 1], [3, 0], [4, 2]])
EDGES = np.array([[0, 1, 2, 0], [1, 2, 3, 1]])
SUMS = [0.5, 2.0, 3.0, 7.0]
LOG = {"sender": list("abca"), "receiver": list("bcdb"), "amount": SUMS, "fraud": [1, 0, 0, 1]}


def opened(x, edges=None, **options):
    return pickle.loads(pickle.dumps(open_objects(x, edges, ObjectOptions(**options))))


def by_id(reader, labels):
    return {reader.answer_keys[row]: labels.classes[code] for row, code in zip(labels.rows, labels.codes, strict=True)}


@pytest.mark.parametrize(
    "columns",
    [
        SUMS,
        np.c_[SUMS],
        [[each] for each in SUMS],
        pd.Series(SUMS),
        pd.DataFrame(SUMS),
        {"sum": [f"${s}" for s in SUMS]},
    ],
)
def test_edge_features_in_any_form_keep_their_repeats(columns):
    edges = opened(X, EDGES, edge_features=columns).graph().edges
    assert (edges.ends.tolist(), edges.features.table.T.tolist()) == (EDGES.tolist(), [SUMS])


def test_keywords_reach_the_columns_of_edges_and_of_nodes():
    x = pd.DataFrame({"size": X[:, 0], "zone": [1, 2, 1, 2]})
    columns = {"zone": np.array([5, 5, 9, 9]), "sum": SUMS, "shop_id": np.array([3, 3, 8, 8])}
    graph = opened(x, EDGES, edge_features=columns, categorical="zone", ignore=["SUM"]).graph()
    assert graph.features.roles == {"size": "number", "zone": "category"}
    assert graph.edges.features.roles == {"zone": "category", "sum": "left out (as asked)", "shop_id": "category"}
    graph = opened(X, EDGES, edge_features=np.c_[SUMS, SUMS], ignore=[0, "edge_features"]).graph()
    assert (graph.features.width, graph.edges.features.width) == (1, 0)


@pytest.mark.parametrize(
    ("types", "codes", "names"),
    [
        ([1, 0, 0, 1], [1, 0, 0, 1], ()),
        (np.array([10**9, 7, 7, 10**9]), [1, 0, 0, 1], ("7", "1000000000")),
        (pd.Series(["to", "cc", None, "to"]), [1, 0, 2, 1], ("cc", "to", "(none)")),
    ],
)
def test_types_are_codes_or_names(types, codes, names):
    graph = opened(X, EDGES, edge_types=types, node_types=types).graph()
    assert (graph.edges.types.tolist(), graph.edges.type_names) == (codes, names)
    assert (graph.node_types.tolist(), graph.node_type_names) == (codes, names)


def test_types_by_column_dict_and_index():
    x = pd.DataFrame({"kind": list("ppqq"), "size": X[:, 0]}, index=list("abcd"))
    graph = opened(x, pd.DataFrame(LOG), node_types="kind", edge_types="fraud").graph()
    assert (list(graph.features.roles), list(graph.edges.features.roles)) == (["size"], ["amount"])
    assert (graph.node_types.tolist(), graph.edges.types.tolist()) == ([0, 0, 1, 1], LOG["fraud"])
    for types in (x["kind"][::-1], x["kind"][::-1].to_dict()):
        assert opened(x, node_types=types).graph().node_types.tolist() == [0, 0, 1, 1]


def test_a_multigraph_keeps_each_parallel_edge():
    given = nx.MultiDiGraph([(0, 1, "pays", {"sum": 5}), (0, 1, "calls", {}), (1, 2, "pays", {"sum": 7})])
    edges = opened(given).graph().edges
    assert (edges.ends.tolist(), edges.types.tolist(), edges.type_names) == (
        [[0, 0, 1], [1, 1, 2]],
        [1, 0, 1],
        ("calls", "pays"),
    )
    np.testing.assert_array_equal(edges.features.table.T, [[5, NAN, 7]])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_a_log_and_some_labels_are_enough(library):
    reader = opened(None, library(LOG))
    known = pd.Series({"d": "bad", "a": "ok"}, name="Fraud")
    for indices, labels in (
        (None, known),
        (None, known.to_dict()),
        (["d", "a"], ["bad", "ok"]),
        (known.notna(), known),
    ):
        assert by_id(reader, reader.labels(indices, labels)) == {"a": "ok", "d": "bad"}
    graph = reader.graph(reader.labels(None, known).column)
    assert graph.ids[graph.edges.ends].tolist() == [LOG["sender"], LOG["receiver"]]
    assert graph.edges.features.roles == {"amount": "number", "fraud": "left out (named like the label)"}
    assert graph.edges.features.table.T.tolist() == [SUMS]
    with pytest.warns(EphrisWarning, match="1 of the labelled ids are in no edge"):
        assert by_id(reader, reader.labels(None, {"a": 1, "z": 2, "b": 3})) == {"a": 1, "b": 3}
    with pytest.raises(EphrisError, match="share none of their ids"):
        reader.labels(None, {"A": 1, "B": 2})
    with pytest.raises(EphrisError, match="dict or a Series by id"):
        reader.labels(None, [1, 2, None, None])


@pytest.mark.parametrize(("last", "keys"), [(7, None), (8, [0, 1, 2, 8]), (4 * 10**15, [0, 1, 2, 4 * 10**15])])
def test_numbers_in_a_log_are_rows_unless_most_rows_would_be_empty(last, keys):
    reader = opened(None, pd.DataFrame({"u": [0, 1, 2], "v": [1, 2, last]}))
    assert (reader.answer_keys, reader.graph().num_nodes) == (keys, 4 if keys else 8)
    assert reader.labels(None, pd.Series(["b", "a"], [last, 1])).rows.tolist() == [1, 3 if keys else 7]


@pytest.mark.parametrize("by_column", [False, True])
def test_a_table_of_some_nodes_gains_the_rest(by_column):
    x = pd.DataFrame({"account": ["c", "a", "z"], "age": [30, 40, 50], "fraud": ["ok", "bad", None]})
    x, options = (x, {"id": "account"}) if by_column else (x.set_index("account"), {})
    with pytest.warns(EphrisWarning, match="2 nodes that only the edges name") as caught:
        reader = opened(x, pd.DataFrame(LOG), **options)
    assert (caught[0].filename, reader.answer_keys) == (__file__, list("cazbd"))
    forms = [(None, "fraud"), (None, x["fraud"]), (x["fraud"].notna(), "fraud"), (["a", "c"], "fraud")]
    for indices, labels in [*forms, (None, ["ok", "bad", None]), (None, x["fraud"].dropna())]:
        assert by_id(reader, reader.labels(indices, labels)) == {"c": "ok", "a": "bad"}
    assert by_id(reader, reader.labels(None, pd.Series({"d": 1, "a": 2}))) == {"d": 1, "a": 2}
    graph = reader.graph("fraud")
    np.testing.assert_array_equal(graph.features.table.T, [[30, 40, 50, NAN, NAN]])
    assert graph.num_listed_nodes == 5


@pytest.mark.parametrize(("shared", "stops"), [(1, True), (2, False)])
def test_tables_that_share_almost_no_id_are_refused(shared, stops):
    x = pd.DataFrame(index=pd.Index(range(20), name="account"))
    log = pd.DataFrame({"u": np.arange(50) + 20 - shared, "v": 100})
    with (
        pytest.raises(EphrisError, match="share only 1 of") if stops else pytest.warns(EphrisWarning, match="49 nodes")
    ):
        opened(x, log)


def test_the_label_of_an_edges_end_is_left_out():
    log = pd.DataFrame(LOG).rename(columns={"fraud": "sender_fraud"})
    assert opened(None, log, source="sender", target="receiver").graph("fraud").edges.features.width == 1


def test_the_ends_of_a_bare_log_are_the_columns_that_share_ids():
    accounts = [f"a{number}" for number in range(12)]
    log = pd.DataFrame({"channel": ["web", "app"] * 6, "payer": accounts, "payee": accounts[::-1]})
    assert opened(None, log).graph().edges.notes == ("read from 'payer' to 'payee'",)
    for unclear in (log.assign(payee=log["payee"].str.upper()), log.assign(channel=log["payer"].str.upper())):
        with pytest.raises(EphrisError, match="pass source="):
            opened(None, unclear)


def test_items_that_the_table_lacks_are_not_taken_for_users():
    log = pd.DataFrame({"user": ["u1", "u2", "u2"], "item": ["i1", "i1", "i2"]})
    reader = opened(pd.DataFrame({"age": [1, 2]}, index=["u1", "u2"]), log)
    assert (reader.answer_keys, reader.graph().num_listed_nodes, reader.graph().added_nodes) == (None, 2, 2)


USERS = pd.DataFrame({"id": [7, 8, 9], "age": [20, 30, 40], "churn": ["y", "n", None]})
ITEMS = pd.DataFrame({"id": [8, 7], "price": [5.0, 6.0], "churn": [0.1, 0.9]})
RELATIONS = {
    ("users", "rates", "items"): pd.DataFrame({"item_id": [7, 8, 7], "user_id": [7, 9, 9], "stars": [1, 5, 3]}),
    ("users", "knows", "users"): pd.DataFrame({"a": [7], "b": [8]}),
}


def test_a_frame_for_each_type():
    reader = opened({"items": ITEMS, "users": USERS}, RELATIONS, id="id", node_type="users")
    labels = reader.labels([8, 7], "churn")
    graph = reader.graph(labels.column)
    assert (labels.rows.tolist(), reader.answer_keys, graph.added_nodes) == ([0, 1], None, 2)
    assert (graph.node_types.tolist(), graph.node_type_names) == ([0, 0, 0, 1, 1], ("users", "items"))
    np.testing.assert_array_equal(graph.features.table.T, [[20, 30, 40, NAN, NAN], [NAN, NAN, NAN, 5, 6]])
    assert graph.features.table_names.tolist() == ["age", "items.price"]
    edges = graph.edges
    assert edges.ends.tolist() == [[0, 2, 2, 0], [4, 3, 4, 1]]
    assert (edges.types.tolist(), edges.type_names) == ([0, 0, 0, 1], ("rates", "knows"))
    np.testing.assert_array_equal(edges.features.table.T, [[1, 5, 3, NAN]])

    options = {"id": {"users": "id"}, "node_type": "users", "ignore": ["users.age", "stars"]}
    graph = opened({"users": USERS}, RELATIONS, **options).graph("churn")  # the items come from the edges
    assert (graph.added_nodes, graph.features.width, graph.edges.features.width) == (2, 0, 0)


def test_hetero_data():
    torch = pytest.importorskip("torch")
    data = pytest.importorskip("torch_geometric.data").HeteroData()
    data["tag"].num_nodes = 1
    data["item"].x = torch.eye(2).to_sparse()
    data["user"].x, data["user"].y = torch.tensor([[1.0], [2], [3]]), torch.tensor([4, 5, 6])
    data["user"].train_mask = torch.tensor([True, False, True])
    data["user", "to", "item"].edge_index = torch.tensor([[0, 2], [1, 0]])
    data["user", "to", "item"].edge_attr = torch.tensor([[0.5], [2]])
    data["item", "to", "tag"].edge_index = torch.tensor([[1], [0]])
    reader = opened(data)
    graph = reader.graph()
    assert (reader.labels().classes.tolist(), graph.node_type_names) == ([4, 6], ("user", "tag", "item"))
    assert (graph.edges.ends.tolist(), graph.num_listed_nodes) == ([[0, 2, 5], [5, 4, 3]], 3)
    assert graph.edges.type_names == ("user to item", "item to tag")
    np.testing.assert_array_equal(graph.edges.features.table.T, [[0.5, 2, NAN]])
    np.testing.assert_array_equal(graph.features.table.T, [[1, 2, 3, NAN, NAN, NAN]])
    assert graph.features.sparse.toarray().T.tolist() == [[0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1]]
    data["item"].y = torch.tensor([0, 1])
    with pytest.raises(EphrisError, match=r"node_type=.*'item', 'user'"):
        opened(data)
    assert opened(data, node_type="item").graph().num_listed_nodes == 2


@pytest.mark.parametrize(
    ("indices", "values"),
    [
        (None, [1200, None, NAN, -1]),
        (None, pd.Series([1200, pd.NA, None, -1], dtype="Int64")),
        (None, np.ma.masked_equal([1200, 0, 0, -1], 0)),
        (None, {3: -1, 0: 1200.0}),
        ([3, 0], np.array([[-1], [1200]])),
        ([True, False, False, True], [1200, np.inf, "hidden", -1]),
        (None, ["$1,200", "", "n/a", "-$1"]),
    ],
)
def test_amounts_in_any_form(indices, values):
    amounts = opened(X).amounts(indices, values)
    assert (amounts.rows.tolist(), amounts.values.tolist()) == ([0, 3], [1200, -1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["low", "high", None, "low"], "must hold numbers, not values like 'low'"),
        (["1", "2", "3", "refused"], "'refused'"),
        (["$1", "€2", "$3", "€4"], "one unit"),
        ([1, 2, np.inf, None], "infinite"),
        ([None] * 4, "no node has a value"),
        (np.arange(4).astype("M8[D]"), "plain numbers"),
    ],
)
def test_what_is_no_amount_is_named(values, message):
    with pytest.raises(EphrisError, match=message):
        opened(X).amounts(None, values)


def test_several_targets_are_told_from_labels_and_none_is_a_feature():
    reader = opened(pd.DataFrame({"a": SUMS, "b": SUMS, "c": SUMS}))
    assert reader.label_columns(None, ["a", "b"]) == reader.label_columns([0, 1, 2], ["a", "b"]) == ("a", "b")
    assert reader.label_columns([0, 1], ["a", "b"]) == reader.label_columns(None, list("abab")) == ()
    assert (reader.amounts(None, "b").column, list(reader.graph("a", "b").features.roles)) == ("b", ["c"])
    with pytest.raises(EphrisError, match="no column of x: 'd'"):
        reader.label_columns(None, ["a", "d"])


@pytest.mark.parametrize(
    ("x", "edges", "options", "message"),
    [
        (X, EDGES, {"edge_features": np.ones((3, 2))}, "3 rows, but there are 4 edges"),
        (X, EDGES, {"edge_types": [0, 1]}, r"edge_types must have shape \[4\]"),
        (X, EDGES, {"node_types": [0, 1]}, r"node_types must have shape \[4\]"),
        (X, EDGES, {"node_type": "user"}, "pass node_types"),
        (X, EDGES, {"ignore": "amount"}, "no column of x or of the edges"),
        (pd.DataFrame(index=["a", "b", "C "]), pd.DataFrame(LOG), {}, "'c' in the edges looks like 'C '"),
        (None, pd.DataFrame({"u": [1, 2], "v": ["2", "3"]}), {}, "'2' in the edges looks like 2"),
        (X, sp.eye_array(4), {"edge_features": SUMS}, "no order"),
        (pd.DataFrame({"id": list("ab")}), pd.DataFrame(LOG), {}, "pass id='id'"),
        ({"users": USERS, "items": ITEMS}, RELATIONS, {"id": "id"}, "pass node_type="),
        ({"users": USERS, "item": ITEMS}, RELATIONS, {"id": "id"}, "'items', which x lacks"),
        ({"users": USERS, "items": ITEMS}, RELATIONS, {"node_type": "users"}, "pass id='id'"),
        ({"users": X, "items": X}, {("users", "items"): EDGES}, {}, "keyed by"),
    ],
)
def test_bad_input_is_named(x, edges, options, message):
    with pytest.raises(EphrisError, match=message):
        opened(x, edges, **options).graph()


def used(features):
    return sorted(set(features.names.tolist()))


@pytest.mark.parametrize(
    ("columns", "of_edges"), [(["age"], []), (["age", "amount"], ["amount"]), (["amount"], ["amount"])]
)
def test_columns_by_name_choose_among_the_edges_too(columns, of_edges):
    x = pd.DataFrame({"age": [3, 4, 5, 6], "size": [1, 2, 1, 3]}, index=list("abcd"))
    graph = opened(x, pd.DataFrame(LOG), columns=columns).graph()
    assert (used(graph.features), used(graph.edges.features)) == (sorted({"age"} & set(columns)), of_edges)


def test_columns_choose_among_other_types_and_weights_but_numbers_are_for_x():
    graph = opened({"items": ITEMS, "users": USERS}, RELATIONS, id="id", node_type="users", columns=["price"]).graph()
    assert (used(graph.features), used(graph.edges.features)) == (["items.price"], [])
    triples = list(zip(*EDGES.tolist(), SUMS, strict=True))
    assert used(opened(pd.DataFrame(X, columns=["a", "b"]), triples, columns=["a"]).graph().edges.features) == []
    assert used(opened(X, triples, columns=[0]).graph().edges.features) == ["weight"]


@pytest.mark.parametrize("gap", ["", " ", "NULL", "n/a"])
def test_a_mark_for_unknown_is_no_node(gap):
    log = pd.DataFrame({"user": list("abc"), "item": ["x", "y", gap]})
    for x in (None, pd.DataFrame(index=list("abc"))):
        with pytest.raises(EphrisError, match="in place of an id"):
            opened(x, log)
    assert opened(pd.DataFrame(index=[*"abcxy", gap]), log.set_axis(["u", "v"], axis=1)).graph().num_nodes == 6


@pytest.mark.parametrize("first", [0, 1])
def test_tables_numbered_from_zero_and_from_one_are_refused(first):
    x = pd.DataFrame(index=pd.Index(np.arange(4) + first, name="id"))
    with pytest.raises(EphrisError, match=f"numbers its nodes from {first}"):
        opened(x, pd.DataFrame(EDGES.T + 1 - first, columns=["u", "v"]))
    with pytest.warns(EphrisWarning, match="1 nodes that only the edges name"):
        opened(x, pd.DataFrame({"u": [0, 1, 2, 3], "v": [1, 2, 3, 4]}))
