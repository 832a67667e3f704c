import numpy as np
import pytest
import scipy.sparse as sp

from ephris_jax.graph import Amounts, Edges, Features, Graph, Labels
from ephris_jax.guards import inspect_columns
from ephris_jax.guards.variance import explained_share
from ephris_jax.readers.objects import ObjectOptions, open_objects

NODES = 1000
KNOWN = np.arange(NODES) < 600


@pytest.fixture
def random():
    return np.random.default_rng(0)


def inspect(x, truth, ends=None, known=KNOWN, categorical=None):
    ends = np.zeros((2, 0), np.int32) if ends is None else ends
    labels = Labels.from_codes(np.where(known, truth, -1), np.arange(truth.max() + 1))
    return inspect_columns(Graph(Features.from_matrix(x, categorical), Edges(ends)), labels)


def inspect_named(columns, **context):
    reader = open_objects(columns)
    labels = reader.labels(**context)
    graph = reader.graph(labels.column)
    found = inspect_columns(graph, labels)
    return found.apply(graph).features.roles, found.warnings


# Columns that were set during review.


@pytest.fixture
def reviewed(random):
    """Honest columns, the labels, and the rows that a reviewer marked."""
    x = random.normal(size=(NODES, 5))
    truth = 1 * (x[:, 0] + 0.5 * random.normal(size=NODES) > 0)
    return x, truth, KNOWN & (truth == 1) & (random.random(NODES) < 0.9)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("unset", "reason"), [(0, "in every row"), (-1, "constant in every row"), (np.nan, "empty in")]
)
def test_a_column_that_no_row_to_predict_has_set_is_left_out(reviewed, random, unset, reason, store):
    x, truth, marked = reviewed
    found = inspect(store(np.c_[x, np.where(marked, random.lognormal(size=NODES), unset)]), truth).left_out
    assert list(found) == [5] and reason in found[5]


def test_a_few_stray_marks_do_not_save_it(reviewed):
    x, truth, marked = reviewed
    assert list(inspect(np.c_[x, marked | (np.arange(NODES) % 100 == 0)], truth).left_out) == [5]


def test_a_level_that_only_review_gives_is_found_among_others(reviewed, random):
    x, truth, marked = reviewed
    status = np.where(marked, 2, random.integers(2, size=NODES))
    assert list(inspect(np.c_[x, status], truth, categorical=np.arange(6) == 5).left_out) == [5]


def test_a_true_sign_that_is_rare_among_the_rows_to_predict_is_kept(random):
    truth = 1 * (random.random(NODES) < np.where(KNOWN, 0.5, 0.02))
    x = np.c_[random.normal(size=(NODES, 5)) + truth[:, None], truth * (random.random(NODES) < 0.9)]
    assert inspect(x, truth).left_out == {}


@pytest.mark.parametrize(("queries", "left_out"), [(1, []), (4, []), (30, [1])])
def test_a_handful_of_rows_to_predict_may_agree_by_chance(random, queries, left_out):
    known = np.arange(NODES) >= queries
    x = np.c_[random.normal(size=NODES), np.where(known, random.normal(size=NODES), 0)]
    assert list(inspect(x, random.integers(2, size=NODES), known=known).left_out) == left_out


def with_signal(random, signal):
    x, (truth, ends, _) = random.normal(size=(NODES, 5)), homophilous(random, 2, 0.8)
    rules = {"slope": x[:, 0] > 0, "band": abs(x[:, 0]) > 0.675, "xor": x[:, 0] * x[:, 1] > 0}
    return x, 1 * rules.get(signal, truth), ends if signal == "graph" else None


REVIEWED = {
    "one stray": lambda random, marked: marked | (np.arange(NODES) == 900),
    "many strays": lambda random, marked: marked | (random.random(NODES) < 0.15),
    "last updated": lambda random, marked: np.where(
        marked, 350 + 50 * random.random(NODES), 365 * random.random(NODES)
    ),
    "notes": lambda random, marked: random.poisson(1, NODES) + marked * (1 + random.poisson(2, NODES)),
}


@pytest.mark.parametrize("column", REVIEWED)
@pytest.mark.parametrize("signal", ["slope", "band", "xor", "graph"])
def test_a_column_that_review_only_shifts_is_left_out_wherever_the_signal_lies(random, signal, column):
    x, truth, ends = with_signal(random, signal)
    marked = KNOWN & (truth == 1) & (random.random(NODES) < 0.9)
    assert list(inspect(np.c_[x, REVIEWED[column](random, marked)], truth, ends).left_out) == [5]


@pytest.mark.parametrize(("positives", "left_out"), [(2, [5]), (0, [])])
def test_with_four_queries_a_flag_is_left_out_if_some_look_as_though_they_should_bear_it(random, positives, left_out):
    x, known = random.normal(size=(NODES, 5)), np.arange(NODES) >= 4
    x[:4, 0] = np.where(np.arange(4) < positives, 1, -1)
    truth = 1 * (x[:, 0] > 0)
    assert (
        list(inspect(np.c_[x, known * truth * (random.random(NODES) < 0.9)], truth, known=known).left_out) == left_out
    )


REGIONAL_RULES = {
    "turned round": lambda x, west: (x[:, 0] > 0) ^ west,
    "another column": lambda x, west: np.where(west, x[:, 0], x[:, 1]) > 0,
    "higher rate": lambda x, west: x[:, 0] + 1.5 * west > 0.5,
    "always": lambda x, west: west | (x[:, 0] > 0),
    "only there": lambda x, west: west & (x[:, 0] > 0),
}


@pytest.mark.parametrize("rule", REGIONAL_RULES)
@pytest.mark.parametrize("levels", [2, 4, 12])
def test_the_region_is_kept_when_one_region_is_predicted(random, rule, levels):
    x, region = random.normal(size=(NODES, 5)), KNOWN * random.integers(levels, size=NODES)
    found = inspect(np.c_[x, region], 1 * REGIONAL_RULES[rule](x, region == 0), categorical=np.arange(6) == 5)
    assert not found.left_out and (not found.doubted or levels == 12)


@pytest.mark.parametrize(("has_edges", "left_out"), [(True, []), (False, [3])])
def test_a_proxy_of_the_label_is_kept_only_if_the_queries_lie_among_its_rows(random, has_edges, left_out):
    truth, ends, _ = homophilous(random, 2, 0.8)
    x, known = np.c_[random.normal(size=(NODES, 3)), truth], KNOWN | (truth == 1)
    found = inspect(x, truth, ends if has_edges else None, known)
    assert list(found.left_out) == list(found.doubted) == left_out


def test_labels_on_one_side_of_a_column_leave_out_nothing(random):
    x = random.normal(size=(NODES, 6)) + random.normal(size=(NODES, 1))
    found = inspect(x, 1 * (x[:, 0] + x[:, 1] > -1), known=x[:, 0] < 0)
    assert not found.left_out and not found.doubted


def test_a_column_left_out_keeps_its_name_and_gets_a_reason(reviewed):
    x, truth, marked = reviewed
    note = np.where(KNOWN, np.where(truth, "sent to the fraud team", "closed by the first reviewer"), "")
    columns = {"size": x[:, 0], "days": np.where(marked, 3.0, np.nan), "note": note}
    roles, warnings = inspect_named(columns, context_indices=KNOWN, context_labels=truth)
    assert roles == {"size": "number"} | dict.fromkeys(["days", "note"], "left out (empty in every row to predict)")
    assert len(warnings) == 1 and "'days', 'note'" in warnings[0]


@pytest.mark.parametrize(("queries", "left_out"), [(1, 0), (29, 0), (30, 3)])
def test_a_few_empty_rows_take_no_column_from_a_score_on_hidden_labels(queries, left_out):
    x = np.random.default_rng(0).normal(size=(200 + queries, 3))
    x[200:] = np.nan
    graph = Graph(Features.from_matrix(x), Edges(np.zeros((2, 0), np.int32)))
    labels = Labels(np.arange(200), (x[:200, 0] > x[:200, 1]).astype(int), np.arange(2))
    assert len(inspect_columns(graph, labels, among_labelled=True).left_out) == left_out


@pytest.mark.parametrize("awaits_review", [True, False])
def test_a_word_that_reviewers_added_to_the_edges_is_left_out(reviewed, random, awaits_review):
    (x, truth, marked), ends = reviewed, random.integers(NODES, size=(2, 4 * NODES))
    bearers = marked if awaits_review else (truth == 1) & (random.random(NODES) < 0.7)
    notes = [
        " ".join(f"w{word}" for word in words) + " chargeback" * int(bearers[source])
        for source, words in zip(ends[0], random.integers(300, size=(ends.shape[1], 5)), strict=True)
    ]
    graph = open_objects(x, ends, ObjectOptions(edge_features={"note": notes})).graph()
    found = inspect_columns(graph, Labels.from_codes(np.where(KNOWN, truth, -1), np.arange(2)))
    assert graph.edges.features.words[list(found.edges_left_out)].tolist() == ["chargeback"] * awaits_review
    assert ["edge column 'note' (through 'chargeback')" in each for each in found.warnings] == [True] * awaits_review


# Columns made from the neighbours' labels.


def homophilous(random, classes, homophily, degree=8):
    truth, ends = random.integers(classes, size=NODES), random.integers(NODES, size=(2, 40 * degree * NODES))
    kept = (truth[ends[0]] == truth[ends[1]]) | (random.random(ends.shape[1]) > homophily)
    ends = ends[:, kept][:, : degree * NODES // 2]
    return truth, ends, Edges(ends).adjacency(NODES)


def personalised_page_rank(adjacency, sources):
    mass = sources
    for _ in range(30):
        mass = 0.85 * adjacency @ (mass / adjacency.sum(1).clip(1)) + sources
    return mass - sources


ECHOES = {
    "share": lambda a, hit: (a @ hit + 0.5) / (a @ (1.0 * KNOWN) + 1),
    "share with gaps": lambda a, hit: a @ hit / np.where(a @ (1.0 * KNOWN) > 0, a @ (1.0 * KNOWN), np.nan),
    "share of all": lambda a, hit: a @ hit / a.sum(1).clip(1),
    "log count": lambda a, hit: np.log1p(a @ hit),
    "any": lambda a, hit: a @ hit > 0,
    "two hops": lambda a, hit: a @ (a @ hit),
    "page rank": personalised_page_rank,
}


@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.parametrize(("classes", "degree"), [(2, 4), (2, 30), (5, 8)])
def test_an_echo_of_the_neighbours_labels_is_left_out(random, echo, classes, degree):
    if (echo, degree) == ("any", 30):
        degree = 6  # or every node has one
    truth, ends, adjacency = homophilous(random, classes, 0.5, degree)
    x = np.c_[random.normal(size=(NODES, 3)) + truth[:, None], ECHOES[echo](adjacency, 1.0 * (KNOWN & (truth == 1)))]
    assert inspect(x, truth, ends).left_out == {3: "made from the neighbours' labels"}


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("homophily", [0, 0.8, 1])
def test_honest_columns_that_follow_the_neighbours_are_kept(random, share, homophily):
    truth, ends, adjacency = homophilous(random, 2, homophily)
    own = truth + random.normal(0, 0.3, NODES)
    x = np.c_[own, adjacency @ own / adjacency.sum(1).clip(1), adjacency.sum(1)]
    if not homophily:  # otherwise the known labels all but fix it, and it is an echo in effect
        x = np.c_[x, adjacency @ truth]  # counts the unlabelled neighbours too, as in minesweeper
    assert inspect(x, truth, ends, known=random.random(NODES) < share).left_out == {}


def known_share(adjacency, truth, known):
    return (adjacency @ (1.0 * known * truth) + 0.05) / (adjacency @ (1.0 * known) + 0.1)


FAINT_ECHOES = {
    "weighted": lambda random, a, truth: (a * random.lognormal(size=a.shape)) @ (1.0 * KNOWN * truth),
    "noisy": lambda random, a, truth: known_share(a, truth, KNOWN) + random.normal(0, 0.25, NODES),
    "from some labels": lambda random, a, truth: known_share(a, truth, KNOWN & (random.random(NODES) < 0.7)),
    "bands": lambda random, a, truth: np.array([1, 2, 0])[np.digitize(known_share(a, truth, KNOWN), [0.33, 0.66])],
}


@pytest.mark.parametrize("echo", FAINT_ECHOES)
@pytest.mark.parametrize("homophily", [0, 0.5])
def test_a_faint_echo_is_left_out(random, echo, homophily):
    truth, ends, adjacency = homophilous(random, 2, homophily)
    x = np.c_[random.normal(size=(NODES, 3)) + truth[:, None], FAINT_ECHOES[echo](random, adjacency, truth)]
    found = inspect(x, truth, ends, categorical=(np.arange(4) == 3) & (echo == "bands"))
    assert found.left_out == {3: "made from the neighbours' labels"}


def test_a_sum_weighted_by_an_edge_column_is_left_out_however_few_the_queries(random):
    (truth, ends, _), known = homophilous(random, 2, 0.5), np.arange(NODES) >= 10
    weights = random.lognormal(size=ends.shape[1])
    arcs = sp.csr_array((weights * (ends[0] != ends[1]), tuple(ends)), (NODES, NODES))
    x = np.c_[random.normal(size=NODES), (arcs + arcs.T) @ (known * truth)]
    graph = Graph(Features.from_matrix(x), Edges(ends, features=Features.from_matrix(weights[:, None])))
    assert list(inspect_columns(graph, Labels.from_codes(np.where(known, truth, -1), np.arange(2))).left_out) == [1]


@pytest.mark.filterwarnings("error")
def test_huge_values_raise_no_warning(random):
    truth, ends, adjacency = homophilous(random, 2, 0.5)
    x = np.c_[random.normal(size=NODES) * 1e300, random.random(NODES) * 1e308, adjacency @ (KNOWN * truth) * 1e300]
    assert list(inspect(x, truth, ends).left_out) == [2]


def test_with_few_rows_for_many_statistics_only_a_true_echo_is_explained():
    random = np.random.default_rng(0)
    controls, statistics, noise = (random.normal(size=(113, width)) for width in (19, 70, 200))
    shares = explained_share(np.c_[statistics[:, 0] + 0.2 * noise[:, 0], noise], controls, statistics)
    assert shares[0] > 0.85 and not shares[1:].any()


# Columns that hold the label.


@pytest.mark.parametrize(
    ("name", "labelled", "as_text", "is_left_out"),
    [
        ("a", 7, False, False),
        ("a", 29, False, False),
        ("a", 30, False, True),
        ("y", 2, False, True),
        ("a", 2, True, True),
    ],
)
def test_a_copy_of_the_labels_is_left_out_unless_it_may_be_chance(name, labelled, as_text, is_left_out):
    truth = np.array(["Red", "blue"])[np.arange(40) % 2] if as_text else np.arange(40) % 2
    context = {"context_indices": np.arange(labelled), "context_labels": truth[:labelled]}
    roles, warnings = inspect_named({name: truth, "size": np.arange(40.0) / 3}, **context)
    assert (roles[name] == "left out (a copy of the label)") == is_left_out
    assert bool(warnings) == (is_left_out or labelled >= 8)


def test_giveaways_are_named_and_honest_columns_are_not(random):
    truth, noise = 1 * (random.random(NODES) < 0.1), random.normal(size=NODES)
    honest = [noise, noise + 2 * truth, np.zeros(NODES), random.integers(3, size=NODES)]
    leaks = [noise + 20 * truth, 2 * random.integers(40, size=NODES) + truth, np.where(truth, noise, np.nan)]
    found = inspect(np.column_stack(honest + leaks), truth)
    assert found.left_out == {} and [line.split()[1] for line in found.warnings] == ["4", "5", "6"]


@pytest.mark.parametrize("changed", [0, 2])
def test_copies_of_rows_do_not_make_giveaways_or_hide_them(random, changed):
    originals = np.arange(NODES) // 4
    x, truth = random.normal(size=(NODES, 8))[originals], random.integers(2, size=NODES)[originals]
    x[:, :changed] = random.normal(size=(NODES, changed))
    x[:, 7] += 20 * truth
    assert [line.split()[1] for line in inspect(x, truth).warnings] == ["7"]


def test_a_word_that_marks_one_class_is_named(random):
    truth = random.integers(3, size=NODES)
    text = [
        f"order {row % 7} of shop {row % 5}" + " refunded" * (label == 1) for row, label in enumerate(truth.tolist())
    ]
    reader = open_objects({"note": text}, options=ObjectOptions(text=["note"]))
    (warning,) = inspect_columns(reader.graph(), reader.labels(KNOWN, truth)).warnings
    assert "column 'note' gives the label away (through 'refunded')" in warning


@pytest.mark.parametrize(
    ("name", "agreement", "is_left_out"),
    [("prediction", 0.85, True), ("y_pred", 0.85, True), ("prediction", 0.75, False), ("predicted_rain", 0.85, False)],
)
def test_an_earlier_prediction_of_the_label_is_left_out(name, agreement, is_left_out):
    truth = np.arange(200) % 2
    earlier = np.where(np.arange(200) % 100 < 100 * agreement, truth, 1 - truth)
    classes = np.array(["ok", "Fraud"], object)
    roles, _ = inspect_named({name: classes[earlier]}, context_indices=range(100), context_labels=classes[truth[:100]])
    assert (roles[name] == "left out (an earlier prediction of the label)") == is_left_out


@pytest.mark.parametrize(("noise", "left_out"), [(0.3, [0]), (0.6, [])])
def test_an_earlier_prediction_of_a_number_is_left_out(random, noise, left_out):
    price = random.normal(size=NODES)
    earlier = np.where(random.random(NODES) < 0.3, np.nan, price + noise * random.normal(size=NODES))
    graph = open_objects({"price_prediction": earlier}).graph()
    known = Amounts.from_values(np.where(KNOWN, price, np.nan), "price")
    assert list(inspect_columns(graph, known).left_out) == left_out
