import pathlib

import numpy as np
import pytest

from ephris_jax.configs import stage1
from ephris_jax.errors import EphrisError
from ephris_jax.evaluation.evaluate import evaluate
from ephris_jax.readers.public import suites
from ephris_jax.storage.weights import Model, load_weights
from ephris_jax.training.config_file import load_recipes
from ephris_jax.training.curves import Scoring

TOY = pathlib.Path(__file__).with_name("toy_config.py")
RELEASED = pathlib.Path(__file__).parents[1] / "released/format1"
TINY = stage1.SIZES["tiny"]


def write_graph(path, labels):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(len(labels), 3)) + np.array(labels)[:, None]
    np.savez(path, node_features=features, node_labels=labels, edges=rng.integers(len(labels), size=(50, 2)))
    return str(path)


def test_the_scores_are_those_of_eval(tmp_path):
    graph, weights = write_graph(tmp_path / "mine.npz", np.arange(60) % 2), RELEASED / "paper.safetensors"
    curves = Scoring([graph], seeds=2).load(TINY)
    ours = curves.summarise(TINY, 1, {}, curves.graphs[0].score(load_weights(weights)))
    theirs = [row for row in evaluate(graph, checkpoints=weights, seeds=2, output=tmp_path) if row["share"] == 0.5]
    for key, measure in {"mine/score": "score", "mine/log_loss": "log_loss", "mean_accuracy": "accuracy"}.items():
        assert ours[f"eval/{key}"] == pytest.approx(np.mean([row[measure] for row in theirs]), abs=1e-3)


def test_the_default_is_offline_and_follows_the_checkpoints():
    curves = Scoring().load(TINY)
    assert [graph.dataset.name for graph in curves.graphs] == ["digits"]
    assert [step for step in range(241) if curves.is_due(TINY, step)] == [1, 100, 200, 240]
    for recipe, names in [(TINY, ["none"]), (load_recipes(str(TOY))[0], None)]:
        assert not Scoring(names).load(recipe).is_due(recipe, 1)


def test_faults_of_the_graphs_are_found_before_training(tmp_path):
    (tmp_path / "other").mkdir()
    twins = [write_graph(tmp_path / name, np.arange(60) % 2) for name in ("a.npz", "other/a.npz")]
    causes = {
        "neither a file": ["coar"],
        "called a;": twins,
        "cannot be scored": [write_graph(tmp_path / "b.npz", [0, 1, 1])],
    }
    for cause, names in causes.items():
        with pytest.raises(EphrisError, match=cause):
            Scoring(names).load(TINY)
    with pytest.raises(EphrisError, match="NodeClassification"):
        Scoring(twins[:1]).load(load_recipes(str(TOY))[0])


def test_a_graph_that_fails_later_gets_no_score_and_no_mean(tmp_path, caplog):
    curves = Scoring([write_graph(tmp_path / "a.npz", np.arange(60) % 2)]).load(stage1.PAPER)
    scores = curves.graphs[0].score(Model(stage1.PAPER.model, {}, "", "no weights"))
    assert set(curves.summarise(stage1.PAPER, 1, {}, scores).values()) == {None} and "a was not scored" in caplog.text


def test_a_suite_is_scored_on_the_graphs_that_can_be_had(tmp_path, monkeypatch, capsys):
    members = {name: suites.LISTED[name]._replace(size=(60, 3, 2), degree=None) for name in ("tag_cora", "tag_texas")}
    monkeypatch.setitem(suites.SUITES, "paper", members)
    monkeypatch.setitem(suites.LISTED, "tag_cora", members["tag_cora"])
    write_graph(tmp_path / "tag_cora.npz", np.arange(60) % 2)
    curves = Scoring(["paper"], data_dir=str(tmp_path)).load(TINY)
    assert [graph.dataset.name for graph in curves.graphs] == ["tag_cora"]
    assert "Skipped: tag_texas cannot be fetched" in "".join(capsys.readouterr())
