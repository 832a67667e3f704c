import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ephris_jax import EphrisClassifier, EphrisRegressor, EphrisWarning
from ephris_jax.readers.files.tables import TableOptions
from ephris_jax.reporting.predict_job import PredictJob, run_job

COUNT = 240
REASONS = ["reason_1", "reason_2", "reason_3"]


@pytest.fixture
def nodes():
    random = np.random.default_rng(0)
    nodes = pd.DataFrame(random.standard_normal((COUNT, 3)).round(2), columns=["=risk", "age", "height"])
    is_known = np.arange(COUNT) % 2 == 0
    nodes["status"] = pd.Series(np.where(nodes["=risk"] + random.normal(0, 0.3, COUNT) > 0, "bad", "ok")).where(
        is_known
    )
    nodes["cost"] = (5 * nodes.age + random.normal(0, 1, COUNT)).where(is_known)
    return nodes.set_axis([f"n{row}" for row in range(COUNT)]).rename_axis("id")


def test_the_command_adds_escaped_reasons_for_each_target(nodes, tmp_path):
    nodes.to_csv(tmp_path / "nodes.csv")
    output, options = (
        tmp_path / "out.csv",
        TableOptions(label=["status", "cost"], task=["classification", "regression"]),
    )
    run_job(PredictJob(str(tmp_path / "nodes.csv"), None, str(output), options, check=False, explain=True))
    written = pd.read_csv(output, keep_default_na=False)
    assert written.status_reason_1[1::2].str.startswith("'=risk = ").mean() > 0.9
    assert written.cost_reason_1[1::2].str.match(r"age = \S+ \([-+]").mean() > 0.9
    assert (written[[f"{target}_{name}" for target in ("status", "cost") for name in REASONS]][::2] == "").all(
        axis=None
    )
    run_job(PredictJob(str(tmp_path / "nodes.csv"), None, str(output), options, check=False))
    assert pd.read_csv(output, keep_default_na=False).equals(written.filter(regex="^(?!.*reason)"))


def test_a_column_that_the_guards_leave_out_never_appears(nodes):
    with pytest.warns(EphrisWarning, match="copy"):
        found = EphrisClassifier().explain(
            nodes.drop(columns="cost").assign(copy=nodes.status), context_labels="status"
        )
    assert list(found.importance)[0:1] == ["=risk"] and "copy" not in found.importance
    assert found.reasons.shape == (COUNT, 3) and not any("copy" in text for text in found.reasons.ravel())


def test_a_networkx_graph_gets_reasons_by_node():
    graph = nx.relabel_nodes(nx.planted_partition_graph(12, 20, 0.4, 0.002, seed=0), "n{}".format)
    known = {f"n{row}": 10.0 * (row // 20 * 5 % 12) + row % 3 for row in range(0, COUNT, 2)}
    found = EphrisRegressor().explain(graph, context_labels=known, ignore="block")
    assert list(found.reasons) == list(found.details) == list(graph)
    firsts = [found.details[node][0] for node in graph if node not in known]
    assert np.mean([bool(reason.neighbours) and set(reason.neighbours) <= set(known) for reason in firsts]) > 0.9
    assert found.reasons["n1"][0] == str(found.details["n1"][0])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_reasons_do_not_depend_on_the_targets_unit(nodes, unit):
    edges = nodes.index.to_numpy()[np.random.default_rng(0).integers(COUNT, size=(COUNT, 2))]
    plain, scaled = (
        EphrisRegressor().explain(nodes[["age", "height"]], edges, context_labels=nodes.cost * each).details[1::2]
        for each in (1, unit)
    )
    assert np.mean([own[0].column == "age" for own in scaled]) > 0.9
    np.testing.assert_allclose([own[0].size / unit for own in scaled], [own[0].size for own in plain], atol=0.3)
