"""A known rule stands in for the model, so that the right reasons are known and nothing is compiled."""

import datetime
import functools

import numpy as np
import pandas as pd
import pytest

from ephris_jax import EphrisClassifier
from ephris_jax.estimators.problem import Encodings
from ephris_jax.explanation import EDGES, explain
from ephris_jax.graph import Amounts, Labels
from ephris_jax.readers.objects import ObjectOptions, open_objects

COUNT = 600
QUERIES = np.arange(1, COUNT, 2)
LACKS = ("no labelled nodes two steps away", "it has 0 neighbours")


@functools.cache
def predictor():
    return EphrisClassifier()._predictor


class Ruled:
    """`rule` takes the known labels [N], as +1, -1 or 0, and gives the log-odds of "yes" or a number."""

    reads_plain_graph = False

    def __init__(self, nodes, edges, rule, truth=None, numeric=False, context=None, **options):
        self.graph, self.rule = open_objects(nodes, edges, ObjectOptions(**options)).graph(), rule
        self.encoded, self.passes = Encodings(self.graph, predictor()).get(), 0
        rows = np.arange(0, COUNT, 2) if context is None else context
        self.truth = np.asarray(rule(None) if truth is None else truth, float)
        classes = Labels(rows, (self.truth[rows] > 0).astype(int), np.array(["no", "yes"], object))
        self.target = Amounts(rows, self.truth[rows]) if numeric else classes

    def answer(self, hidden=None):
        self.passes += 1
        known, rows = np.zeros(self.graph.num_nodes), self.target.without([] if hidden is None else hidden).rows
        known[rows] = np.sign(self.truth[rows])
        scores = np.asarray(self.rule(known), float)[:COUNT]
        if isinstance(self.target, Amounts):
            return np.column_stack([scores, scores - 1, scores + 1])
        return -np.logaddexp(0, np.column_stack([scores, -scores]))


def explained(*arguments, **options):
    problem = Ruled(*arguments, **options)
    return explain(problem, problem.answer())


def share(explanation, is_right, rows=QUERIES):
    return np.mean([bool(explanation.details[row]) and is_right(row, explanation.details[row][0]) for row in rows])


def sure(condition):
    return lambda known: np.where(condition, 3.0, -3.0)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def nodes(random):
    nodes = pd.DataFrame(random.standard_normal((COUNT, 5)).round(2), columns=list("abcde"))
    nodes["region"] = random.choice(["New York", "SOUTH", "East"], COUNT)
    nodes["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=COUNT), "D")
    nodes["active"] = random.random(COUNT) < 0.5
    nodes["note"] = [" ".join(f"w{word}" for word in row) for row in random.integers(100, size=(COUNT, 6))]
    return nodes


@pytest.fixture
def edges(random):
    return pd.DataFrame({"source": np.arange(4 * COUNT) % COUNT, "target": random.integers(COUNT, size=4 * COUNT)})


def adjacency(edges, count=COUNT):
    matrix = np.zeros((count, count))
    matrix[edges.source, edges.target] = matrix[edges.target, edges.source] = 1
    return matrix * (1 - np.eye(count))


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (lambda nodes: nodes.c > 0.5, lambda row: f"c = {row.c:g}"),
        (lambda nodes: nodes.c.abs() < 0.5, lambda row: f"c = {row.c:g}"),
        (lambda nodes: nodes.region == "New York", lambda row: f"region = {row.region}"),
        (lambda nodes: nodes.joined > "2021-03-01", lambda row: f"joined = {row.joined:%Y-%m-%d}"),
        (lambda nodes: nodes.active, lambda row: f"active = {str(row.active).lower()}"),
        (
            lambda nodes: nodes.note.str.contains(r"\bw7\b"),
            lambda row: f'note {"has" if "w7" in row.note.split() else "lacks"} "w7"',
        ),
    ],
)
def test_a_cell_is_quoted_as_written(nodes, edges, condition, text):
    found = explained(nodes, edges, sure(condition(nodes)))
    assert share(found, lambda row, reason: reason.text == text(nodes.iloc[row])) > 0.95
    assert (found.reasons[::2] == "").all() and found.details[0] == ()
    shares = list(found.importance.values())
    assert set(found.importance) == {*nodes, EDGES} and shares == sorted(shares, reverse=True)
    assert shares[0] > 0.8 and sum(shares) == pytest.approx(1) and found.fidelity > 0.9


def test_gaps_and_dates_have_python_values(nodes):
    nodes.loc[::3, "joined"] = None
    found = explained(nodes, None, sure(nodes.joined.isna()))
    assert found.details[3][0][:4] == ("joined is empty", "column", "joined", None)
    assert found.details[1][0].value == datetime.date.fromisoformat(f"{nodes.joined[1]:%Y-%m-%d}")
    assert EDGES not in found.importance


def test_the_type_of_a_node(nodes):
    found = explained(
        nodes.drop(columns="region"), None, sure(nodes.region == "East"), node_types=nodes.region.to_numpy()
    )
    assert share(found, lambda row, reason: reason.text == f"(node type) = {nodes.region[row]}") > 0.95


def test_two_columns_that_say_nothing_alone(nodes, edges, random):
    nodes["note"] = [" ".join(f"w{word}" for word in row) for row in random.integers(900, size=(COUNT, 12))]
    found = explained(nodes, edges, sure(nodes.b * nodes.d > 0))
    assert np.mean([{each.column for each in found.details[row][:2]} == {"b", "d"} for row in QUERIES]) > 0.9


def test_each_row_gets_its_own_cause(nodes, edges):
    found = explained(nodes, edges, sure(np.where(nodes.active, nodes.a, nodes.b) > 0))
    assert share(found, lambda row, reason: reason.column == "ba"[int(nodes.active[row])]) > 0.9


def test_one_column_of_a_wide_matrix_and_a_vector(nodes, random):
    matrix = random.standard_normal((COUNT, 150))
    found = explained(matrix, None, sure(abs(matrix[:, 77]) < 0.6))
    assert share(found, lambda row, reason: (reason.column, reason.value) == (77, matrix[row, 77])) > 0.9
    nodes["embedding"] = [str(row) for row in matrix[:, :60].round(3).tolist()]
    found = explained(nodes, None, lambda known: matrix[:, :60].sum(1) / 4)
    assert share(found, lambda row, reason: reason.text == "the vector in embedding") > 0.9


@pytest.mark.parametrize("sign", [1, -1])
def test_labelled_neighbours_are_named_by_id(nodes, edges, random, sign):
    links, truth, ids = adjacency(edges), random.choice([-1, 1], COUNT), np.array([f"n{row}" for row in range(COUNT)])

    def rule(known):
        return 3 * sign * (links @ known) / (links @ abs(known) + 1)

    problem = Ruled(nodes.set_axis(ids), edges.map(ids.__getitem__), rule, truth)
    answer = problem.answer()
    found, scores = explain(problem, answer), answer[:, 1] - answer[:, 0]

    def is_right(row, reason):
        wanted = sign * np.sign(scores[row])
        named = ids[(links[row] > 0) & (truth == wanted) & (np.arange(COUNT) % 2 == 0)]
        start = f"neighbours labelled {'yes' if wanted > 0 else 'no'}: {reason.neighbours[0]}"
        return set(reason.neighbours) == set(named) and reason.text.startswith(start)

    assert share(found, is_right, QUERIES[abs(scores[QUERIES]) > 0.1]) > 0.95
    assert next(iter(found.importance)) == EDGES and problem.passes <= 4


def test_users_who_share_an_item(nodes, edges, random):
    edges["target"] = COUNT + edges.target % 200
    bought, truth = adjacency(edges, COUNT + 200)[:COUNT], random.choice([-1, 1], COUNT)
    shared = bought / bought.sum(0).clip(1) @ bought.T
    found = explained(nodes, edges, lambda known: 4 * shared @ known[:COUNT], truth, other_kind="target")
    assert share(found, lambda row, it: "two steps" in it.text and shared[row, list(it.neighbours)].all()) > 0.9


def test_the_relation_and_direction_that_matter(nodes, edges, random):
    edges["relation"] = random.choice(["pays", "knows"], len(edges))
    pays, links = edges[edges.relation == "pays"], np.zeros((COUNT, COUNT))
    links[pays.source, pays.target] = 1
    truth, options = random.choice([-1, 1], COUNT), {"directed": True, "edge_types": "relation"}
    found = explained(nodes, edges, lambda known: 3 * links @ known / (links @ abs(known) + 0.5), truth, **options)
    heard = QUERIES[(links[:, ::2] @ truth[::2])[QUERIES] != 0]
    assert share(found, lambda row, it: it.text.startswith("neighbours over outgoing edges of type pays"), heard) > 0.9


def test_an_edge_column_a_neighbours_column_and_the_degree(nodes, edges, random):
    links = adjacency(edges)
    means, degrees = links @ nodes.c.to_numpy() / links.sum(1), links.sum(1).astype(int)
    found = explained(nodes, edges, sure(means > 0))
    assert share(found, lambda row, it: it.text == f"c of its neighbours: mean {means[row]:.3g}") > 0.9
    found = explained(nodes, edges, sure(degrees > 8))
    assert share(found, lambda row, it: it.text == f"it has {degrees[row]} neighbours") > 0.9
    edges = edges[edges.source != edges.target].assign(amount=lambda kept: random.integers(9000, size=len(kept)))
    highest = edges.groupby("source").amount.max()
    found = explained(nodes, edges, sure(highest > 7500), directed=True)
    assert share(found, lambda row, it: it.text == f"amount on its outgoing edges: highest {highest[row]:,}") > 0.9
    assert next(iter(found.importance)) == "amount"


def test_a_numbers_reasons_say_how_far_they_move_it(nodes, edges):
    found = explained(nodes, edges, lambda known: 100 + 20 * nodes.c, numeric=True)
    assert share(found, lambda row, it: it.column == "c" and abs(it.size - 20 * nodes.c[row]) < 5) > 0.95
    highest = nodes.c[QUERIES].idxmax()
    assert found.reasons[highest, 0].startswith(f"c = {nodes.c[highest]:g} (+")


@pytest.mark.parametrize("num_queries", [0, 1])
def test_few_queries_are_made_up_for_by_hidden_labels(nodes, edges, num_queries):
    found = explained(nodes, edges, sure(nodes.c > 0), context=np.arange(num_queries, COUNT))
    assert found.importance["c"] > 0.8
    assert found.reasons[0, 0] == f"c = {nodes.c[0]:g}" * num_queries


@pytest.mark.parametrize("numeric", [False, True])
def test_an_answer_that_never_changes_has_no_reasons(nodes, edges, numeric):
    found = explained(nodes, edges, lambda known: np.full(COUNT, 0.7), nodes.c, numeric)
    assert (found.reasons == "").all() and sum(found.importance.values()) == pytest.approx(1)


def test_without_columns_or_with_infinite_cells(nodes, edges):
    degrees = adjacency(edges).sum(1)
    assert explained(None, edges, sure(degrees > 8)).importance == {EDGES: pytest.approx(1)}
    nodes.loc[::5, "c"] = np.inf
    found = explained(nodes, edges, sure(nodes.c > 1))
    assert found.reasons[5, 0] == "c = inf"


def test_an_edges_category_word_and_date(nodes, edges, random):
    edges = edges[edges.source != edges.target].reset_index(drop=True)
    edges["channel"] = random.choice(["Cash", "Card", "Wire"], len(edges), p=[0.15, 0.45, 0.4])
    edges["memo"] = [" ".join(f"m{word}" for word in row) for row in random.integers(25, size=(len(edges), 4))]
    edges["sent"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(900, size=len(edges)), "D")
    last = edges.groupby("source").sent.max()

    def is_named(condition, text):
        found = explained(nodes, edges, sure(condition.groupby(edges.source).any()), directed=True)
        return share(found, lambda row, reason: text(row) in reason.text) > 0.9

    assert is_named(edges.channel == "Cash", lambda row: "with channel = Cash, of")
    assert is_named(edges.memo.str.contains(r"\bm7\b"), lambda row: 'with "m7" in memo')
    assert is_named(edges.sent > "2023-02-01", lambda row: f"sent on its outgoing edges: highest {last[row]:%Y-%m-%d}")


def test_a_neighbour_of_another_type(nodes, edges, random):
    items = pd.DataFrame({"genre": random.choice(["Jazz", "Rock", "Folk"], COUNT)})
    bought = {("user", "buys", "item"): edges.to_numpy().T}
    has_jazz = (items.genre[edges.target] == "Jazz").groupby(edges.source.to_numpy()).mean() > 0.3
    found = explained({"user": nodes, "item": items}, bought, sure(has_jazz), node_type="user")
    assert share(found, lambda row, reason: "genre = Jazz in" in reason.text) > 0.9


def test_no_reason_is_given_twice(nodes, random):
    ends = random.integers(COUNT // 2, size=(2, 1500))
    kinds = random.integers(2, size=1500)
    amounts = np.where(kinds, random.random(1500), np.nan)
    counts = np.bincount(ends[:, kinds == 0].ravel(), minlength=COUNT) + 2 * np.isin(np.arange(COUNT), ends)
    found = explained(nodes[["a"]], ends, lambda known: counts - 1.0, edge_types=kinds, edge_features={"paid": amounts})
    texts = [[text for text in row if text] for row in found.reasons[QUERIES].tolist()]
    assert all(own and len(set(own)) == len(own) for own in texts)
    assert not any("with no paid" in text or text.endswith("of 0") for own in texts for text in own)


def test_what_the_model_cannot_read_is_no_reason(nodes, random):
    ends = random.integers(COUNT, size=(2, 1500))
    problem = Ruled(nodes[["a"]], ends, sure(nodes.a > 0), edge_features={"paid": nodes.a.to_numpy()[ends[0]]})
    assert "paid" in explain(problem, problem.answer()).importance
    problem.reads_plain_graph = True
    assert set(explain(problem, problem.answer()).importance) == {"a", EDGES}


def test_a_lack_of_labels_is_worded_truly(nodes, random):
    ends = random.integers(COUNT, size=(2, COUNT))
    links = open_objects(nodes, ends).graph().adjacency
    explanation = explained(nodes, ends, lambda known: links @ (links @ abs(known)) > 0, nodes.a, numeric=True)
    said = {text: [row for row in QUERIES if text in str(explanation.reasons[row])] for text in LACKS}
    assert any(said.values()) and "no labelled nodes within" not in str(explanation.reasons.tolist())
    is_labelled = np.arange(COUNT) % 2 == 0
    assert not (links @ (links @ is_labelled))[said["no labelled nodes two steps away"]].any()
    assert not any("no labelled" in str(explanation.reasons[row]) for row in QUERIES if not links[[row]].nnz)
    assert not links.sum(1)[said["it has 0 neighbours"]].any()
