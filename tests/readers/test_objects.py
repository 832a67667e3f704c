import datetime
import pickle
import subprocess
import sys

import jraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

from ephris_jax.errors import EphrisError
from ephris_jax.graph import Features
from ephris_jax.readers.objects import ObjectOptions, open_objects

X = np.array([[1.0, 0], [2, 1], [3, 0], [4, 2]])
EDGES = np.array([[0, 1, 2], [1, 2, 3]])
PATH = np.eye(4, k=1) + np.eye(4, k=-1)
CONTEXT = {"context_indices": [3, 0], "context_labels": [5, 2]}
NAN = np.nan
LIBRARIES = [
    pd.DataFrame,
    pl.DataFrame,
    pa.table,
    lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
]


def read(x, edge_index=None, context_indices=None, context_labels=None, **options):
    reader = open_objects(x, edge_index, ObjectOptions(**options))
    labels = reader.labels(context_indices, context_labels)
    return reader.graph(labels.column), labels


def matrix(graph):
    return np.hstack([graph.features.table, graph.features.sparse.toarray()])


def context(labels):
    return dict(zip(labels.rows.tolist(), labels.codes.tolist(), strict=True))


@pytest.mark.parametrize(
    ("x", "edges"),
    [
        (X, EDGES),
        (X.astype(int).tolist(), [(0, 1), (2, 1), (2, 3)]),
        (sp.coo_matrix(X), sp.csr_matrix(np.triu(PATH) * 0.5)),
        (X, PATH),
        (Features.from_matrix(X), EDGES.T),
        (pd.DataFrame(X), pd.DataFrame({"weight": 9, "source": EDGES[0], "target": EDGES[1]})),
        (X.astype(object), EDGES),
        (jraph.GraphsTuple(X, None, EDGES[1], EDGES[0], None, np.array([4]), np.array([3])), None),
        (jraph.GraphsTuple({"x": X}, None, EDGES[1], EDGES[0], None, np.array([4]), np.array([3])), None),
        (pa.record_batch({"a": X[:, 0], "b": X[:, 1]}), [(0, 1, 2), (1, 2, 3)]),
        (np.rec.fromarrays(X.T), [[0, 1, 0.5], [1, 2, 1], [2, 3, 1]]),
        ([{"a": a, "b": b} for a, b in X], EDGES),
        (pl.DataFrame(X).lazy(), pl.DataFrame({"u": EDGES[0], "v": EDGES[1]})),
        (pa.table({"a": X[:, 0], "b": X[:, 1]}), pd.DataFrame(PATH)),
    ],
)
def test_every_container_gives_the_same_graph(x, edges):
    graph, labels = read(x, edges, **CONTEXT)
    np.testing.assert_array_equal(matrix(graph), X)
    np.testing.assert_array_equal(graph.adjacency.toarray(), PATH)
    assert (labels.classes.tolist(), context(labels)) == ([2, 5], {0: 0, 3: 1})


@pytest.mark.parametrize(
    ("indices", "labels", "classes"),
    [
        (np.array([True, False, False, True]), ["a", "b"], ["a", "b"]),
        ([True, False, False, True], np.array([-1, 7, 7, 1]), [-1, 1]),
        (None, pd.Series([1, pd.NA, None, 2], dtype="Int64"), [1, 2]),
        (None, pd.Series(["b", "a"], index=[3, 0]), ["a", "b"]),
        (None, np.array([0.5, np.nan, np.nan, 1.5]), [0.5, 1.5]),
        (None, {3: True, 0: False}, [False, True]),
        ([0, 3], [1, "1"], [1, "1"]),
        ([0, 3], [("a", 1), ("b", 1)], [("a", 1), ("b", 1)]),
        (None, pl.Series([1, None, None, 2]), [1, 2]),
        (None, pa.chunked_array([["a", None], [None, "b"]]), ["a", "b"]),
        (None, np.array(["a", "", "", "b"]), ["a", "b"]),
        (None, np.ma.masked_equal([1, 0, 0, 2], 0), [1, 2]),
        (np.array([1, 0, 0, 1], np.uint8), np.array([4, 7, 7, 5]), [4, 5]),
    ],
)
def test_labels_of_any_type(indices, labels, classes):
    found = open_objects(X, EDGES).labels(indices, labels)
    assert [(label, type(label)) for label in found.classes.tolist()] == [(label, type(label)) for label in classes]
    assert context(found) == {0: 0, 3: 1}


def test_frames_are_read_as_files_are_and_keyed_by_their_index():
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(["1970-01-02", None, "1970-01-01", "1970-01-03"], utc=True),
            "wait": pd.to_timedelta([1, 2, None, 4], unit="s"),
            "flag": pd.array([True, pd.NA, False, True], "boolean"),
            "zone": pd.Categorical([30, 10, 30, None]),
            "mixed": [1, "2.5", None, pd.NA],
            "empty": None,
            "status": ["ok", None, "bad", "bad"],
        },
        index=["d", "c", "b", "a"],
    )
    graph, labels = read(frame, [("d", "c"), ("b", "c"), ("b", "a")], context_labels="status")
    columns = [[86400, NAN, 0, 172800], [1, 2, NAN, 4], [1, NAN, 0, 1], [1, 0, 1, NAN], [1, 2.5, NAN, NAN]]
    np.testing.assert_array_equal(matrix(graph).T, columns)
    np.testing.assert_array_equal(graph.adjacency.toarray(), PATH)
    assert graph.features.categorical.tolist() == [False, False, False, True, False]
    assert (context(labels), labels.column) == ({0: 1, 2: 0, 3: 0}, "status")


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_frame_library_reads_alike_and_the_reader_pickles(library):
    day = datetime.date(1970, 1, 2)
    frame = library(
        {
            "day": [day, None, day, datetime.date(1970, 1, 3)],
            "wait": [datetime.timedelta(seconds=2), None, datetime.timedelta(0), datetime.timedelta(0)],
            "count": [1, None, 3, 4],
            "flag": [True, None, False, True],
            "colour": ["red", "Blue", None, "red"],
            "vector": [[0.5, 1.0], [2.0, 3.0], None, [0.0, 0.0]],
            "label": [1, 0, None, 0],
        }
    )
    edges = library({"amount": [2.5, None, 1.0], "to": [1, 2, 3], "from": [0, 1, 2], "kind": ["a", "b", "a"]})
    reader = pickle.loads(pickle.dumps(open_objects(frame, edges)))
    graph, labels = reader.graph("label"), reader.labels(None, frame["label"])
    expected = [[86400, NAN, 86400, 172800], [2, NAN, 0, 0], [1, NAN, 3, 4], [1, NAN, 0, 1], [1, 0, NAN, 1]]
    np.testing.assert_array_equal(matrix(graph).T, [*expected, [0.5, 2, NAN, 0], [1, 3, NAN, 0]])
    assert list(graph.features.roles) == ["day", "wait", "count", "flag", "colour", "vector"]
    assert (labels.column, context(labels)) == ("label", {0: 1, 1: 0, 3: 0})
    assert graph.edges.ends.tolist() == EDGES.tolist()
    np.testing.assert_array_equal(graph.edges.features.table.T, [[2.5, NAN, 1], [0, 1, 0]])


def test_networkx_answers_are_keyed_by_node():
    given = nx.Graph()
    for node, club in ((4, "red"), (2, "blue"), (6, "blue")):
        given.add_node(node, x=np.array([node, -node]), club=club)
    given.add_edge(6, 4)
    reader = open_objects(given)
    graph = reader.graph("club")
    assert (reader.answer_keys, matrix(graph).tolist()) == ([4, 2, 6], [[4, -4], [2, -2], [6, -6]])
    assert np.argwhere(graph.adjacency.toarray()).tolist() == [[0, 2], [2, 0]]
    for indices, labels in ((None, {4: "red", 6: "blue"}), ([4, 6], "club")):
        assert context(reader.labels(indices, labels)) == {0: 1, 2: 0}
    with pytest.raises(EphrisError, match="needs a DiGraph"):
        open_objects(given, None, ObjectOptions(directed=True))


WEIGHTS = [0.5, 2.0, 3.0]
TRIPLES = [(0, 1, 0.5), (1, 2, 2), (2, 3, 3)]


@pytest.mark.parametrize(
    ("x", "edges"),
    [
        (X, TRIPLES),
        (None, TRIPLES),
        (X, np.diag(WEIGHTS, 1)),
        (X, sp.csr_array(np.diag(WEIGHTS, 1))),
        (X, pd.DataFrame(TRIPLES, columns=["u", "v", "weight"])),
        (nx.DiGraph([(u, v, {"sum": f"${weight}"}) for u, v, weight in TRIPLES]), None),
        (jraph.GraphsTuple(X, np.c_[WEIGHTS], EDGES[1], EDGES[0], None, np.array([4]), np.array([3])), None),
    ],
)
def test_edges_keep_their_weights(x, edges):
    found = open_objects(x, edges).graph().edges
    assert (found.ends.tolist(), found.features.table[:, 0].tolist()) == (EDGES.tolist(), WEIGHTS)
    assert list(found.features.roles.values()) == ["number"]


def test_a_data_object_gives_its_edge_columns_and_no_query_label():
    torch = pytest.importorskip("torch")
    data = pytest.importorskip("torch_geometric.data").Data(
        x=torch.tensor(X, dtype=torch.bfloat16, requires_grad=True),
        edge_index=torch.tensor(EDGES),
        edge_attr=torch.tensor(np.c_[WEIGHTS, [1, 0, 0]]),
        edge_type=torch.tensor([0, 1, 1]),
        y=torch.tensor([2, 8, 9, 5]),
    )
    with pytest.raises(EphrisError, match="context_indices"):
        read(data)
    mask = torch.tensor([True, False, False, True])
    for data.train_mask, indices in ((mask, None), (mask.to(torch.uint8), None), (~mask, torch.tensor([3, 0]))):
        graph, labels = read(data, None, indices)
        assert (labels.classes.tolist(), context(labels)) == ([2, 5], {0: 0, 3: 1})
    np.testing.assert_array_equal(matrix(graph), X)
    assert (graph.edges.features.table.T.tolist(), graph.edges.types.tolist()) == ([WEIGHTS, [1, 0, 0]], [0, 1, 1])
    data.train_mask = torch.stack([mask] * 10, 1)
    with pytest.raises(EphrisError, match=r"train_mask holds 10 masks.*train_mask\[:, 0\]"):
        read(data)
    graph, _ = read(torch.tensor(X).to_sparse(), torch.tensor(PATH).to_sparse(), **CONTEXT)
    np.testing.assert_array_equal(graph.adjacency.toarray(), PATH)


@pytest.mark.parametrize("x", [X, sp.csr_array(X), pd.DataFrame(X)])
@pytest.mark.parametrize("categorical", [[1], np.array([False, True])])
def test_options(x, categorical):
    graph, _ = read(x, EDGES, **CONTEXT, categorical=categorical, ignore=[0], text=None, directed=True)
    assert matrix(graph).T.tolist() == [[0, 1, 0, 2], [0, 1, 1, 1], [1, 1, 1, 0]]
    assert graph.features.categorical.tolist() == [True, False, False]
    assert list(map(str, graph.features.table_names)) == ["1", *["in- and out-degree"] * 2]


@pytest.mark.parametrize(
    "hyperedges",
    [[[0, 1, 2], {2, 3}], np.array([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]]), sp.csr_array([[1, 0], [1, 0], [1, 1], [0, 1]])],
)
def test_hypergraphs(hyperedges):
    assert read(X, **CONTEXT, hyperedges=hyperedges)[0].adjacency.sum(axis=1).tolist() == [2, 2, 3, 1]
    graph, _ = read(X, **CONTEXT, hyperedges=hyperedges, expansion="incidence")
    assert (graph.adjacency.sum(axis=1).tolist(), graph.num_listed_nodes) == ([1, 1, 2, 1, 3, 2], 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"context_indices": [0, 0]}, "repeat"),
        ({"context_indices": [0, -1]}, "lie in 0 to 3"),
        ({"context_indices": [True, False]}, "mask has 2"),
        ({"context_labels": [1, 2, 3]}, "2 context nodes but 3"),
        ({"context_labels": [1, 1]}, "two classes"),
        ({"context_labels": np.eye(2)}, "one label per node"),
        ({"context_indices": [], "context_labels": []}, "no node has a label"),
        ({"context_indices": None, "context_labels": [-1, 0, 1, 1]}, "-1 may be a class"),
        ({"edge_index": [[0, 1, 1], [1, 4, 9]]}, "4, 9"),
        ({"edge_index": sp.eye_array(3)}, "4 nodes"),
        ({"x": pd.DataFrame(X).iloc[::-1]}, "reset_index"),
        ({"x": pd.DataFrame(X, index=list("abcb"))}, "repeats 1"),
        ({"x": np.zeros((4, 2, 2))}, r"\[N, F\]"),
        ({"context_labels": [1, [2, 3]]}, "one label per node"),
        ({"context_labels": [{"a"}, {"b"}]}, "one label per node"),
        ({"context_labels": pd.Series([np.ones(2), np.zeros(2)])}, "one label per node"),
        ({"context_labels": 3}, "context_labels must be a list"),
        ({"x": pd.DataFrame(X, columns=["a", "a"])}, "repeats column names"),
        ({"edge_index": pd.DataFrame({"u": [0, 1], "v": [1, None]})}, "'v' is empty in 1 of the edges: row 1"),
        ({"edge_index": np.ones((5, 3), int)}, "three columns"),
        ({"context_indices": [[0], [1]]}, "must be a vector"),
        ({"expansion": "star"}, "'clique' or 'incidence'"),
        ({"decimal": ","}, "'point' or 'comma'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(EphrisError, match=message):
        read(**{"x": X, "edge_index": EDGES, **CONTEXT, **change})


@pytest.mark.parametrize("indices", [None, ["c", "d"], "mask"])
def test_a_series_is_matched_by_its_index(indices):
    x = pd.DataFrame({"size": [1.0, 2.0, 3.0, 4.0]}, index=list("abcd"))
    labels = pd.Series({"d": "D", "c": "C", "b": None, "a": None})
    indices, labels = (labels.notna(), labels) if indices == "mask" else (indices, labels.dropna())
    assert context(open_objects(x).labels(indices, labels)) == {2: 0, 3: 1}


def test_plain_arrays_import_no_table_library():
    program = """
import sys, numpy as np
from ephris_jax.readers.objects import ObjectOptions, open_objects
for edges in (np.array([[0, 1, 2], [1, 2, 3]]), [(0, 1, 0.5), (1, 2, 2)], np.diag([1, 2, 3], 1)):
    reader = open_objects(np.eye(4), edges, ObjectOptions(directed=True, categorical=[0]))
    reader.graph(reader.labels([0, 1], ["a", "b"]).column)
print(sorted({"duckdb", "pandas", "polars", "pyarrow", "jax"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_durations_held_as_objects_are_read_as_those_of_numpy():
    durations = [datetime.timedelta(hours=7 * row) for row in range(20)] + [None]
    as_objects, native = (
        open_objects(pd.DataFrame({"waited": pd.Series(durations, dtype=kind)})).graph() for kind in (object, "m8[s]")
    )
    np.testing.assert_array_equal(as_objects.features.table, native.features.table)
    assert as_objects.features.roles == native.features.roles == {"waited": "date"}


def test_half_of_a_surrogate_pair_is_refused_by_name():
    cells = np.array(["a", "b\udc80"], object)
    with pytest.raises(EphrisError, match=r"cannot read the edges.*surrogate"):
        open_objects(np.eye(3), [[0, 1], [1, 2]], ObjectOptions(edge_features={"note": cells}))


@pytest.mark.parametrize(
    "hyperedges",
    [
        [[0, 1, 2], [2, 3]],
        [["a", "b", "c"], ["c", "d"]],
        np.array([[0, 0], [1, 0], [2, 0], [2, 1], [3, 1]]),
        sp.csr_array([[1, 0], [1, 0], [1, 1], [0, 1]]),
    ],
)
def test_hyperedges_alone_name_the_nodes(hyperedges):
    graph = open_objects(None, None, ObjectOptions(hyperedges=hyperedges)).graph()
    assert graph.adjacency.toarray().tolist() == [[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]]
