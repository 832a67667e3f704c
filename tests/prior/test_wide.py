import jax
import numpy as np
import pytest

from ephris_jax.prior import wide
from ephris_jax.prior.sample import Bucket

BUCKET = Bucket(1, 1, 100, 160, 1, 8, 1, 10, edges=1600, classes=6, dense=True, prior="wide", components=16)


@pytest.fixture(scope="module")
def samples():
    draw = jax.jit(lambda seed: wide.draw(jax.random.key(seed), BUCKET))
    return [jax.device_get(draw(seed)) for seed in range(400)]


def edges(sample):
    return np.stack([sample.senders, sample.receivers])[:, sample.senders < BUCKET.nodes]


def class_counts(sample, nodes):
    counts = np.bincount(sample.labels[nodes])
    return counts[counts > 0]


def test_every_sample_can_be_learned_from(samples):
    for sample in samples:
        known = set(sample.labels[sample.context])
        assert len(known) >= 2
        assert known & set(sample.labels[sample.node_mask & ~sample.context])
        assert not (sample.context & ~sample.node_mask).any()
        assert sample.node_mask[edges(sample)].all()
        assert np.isfinite(sample.components).all() and not np.isinf(sample.features).any()


def test_homophily_runs_from_opposed_to_alike(samples):
    def adjusted_homophily(sample):
        ends = sample.labels[edges(sample)]
        chance = ((np.bincount(ends.ravel()) / ends.size) ** 2).sum()
        return ((ends[0] == ends[1]).mean() - chance) / (1 - chance + 1e-9)

    low, high = np.quantile([adjusted_homophily(sample) for sample in samples if edges(sample).size], [0.02, 0.95])
    assert low < -0.1 and high > 0.55


def copies(sample):
    rows = sample.components[sample.node_mask]
    return rows.any() and (rows[1:] == rows[:-1]).all(1).mean() > 0.1


def shifted_by_degree(sample):
    degree = np.bincount(edges(sample).ravel(), minlength=BUCKET.nodes)
    return degree[sample.context].mean() > 2 * degree[sample.node_mask & ~sample.context].mean()


def counts_neighbours(sample):
    pairs = np.unique(np.sort(edges(sample), 0), axis=1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    counts = np.zeros((BUCKET.nodes, BUCKET.classes))
    np.add.at(counts, (pairs.ravel(), sample.labels[pairs[::-1].ravel()]), 1)
    seen = ~np.isnan(sample.features[:, 1]) & sample.node_mask
    return ((counts[seen] == sample.features[seen, 1:2]).all(0) & (counts[seen].std(0) > 0.5)).any()


FAMILIES = {
    "gaps": lambda sample: np.isnan(sample.features[:, sample.column_mask]).any(),
    "wide features": lambda sample: sample.components.any() and not sample.column_mask.any(),
    "no features": lambda sample: not sample.components.any() and not sample.column_mask.any(),
    "no edges": lambda sample: not edges(sample).size,
    "a rare class": lambda sample: class_counts(sample, sample.node_mask).min() <= 2,
    "one label per class": lambda sample: class_counts(sample, sample.context).max() == 1,
    "copies": copies,
    "a shifted context": shifted_by_degree,
    "neighbour counts": counts_neighbours,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_prior_covers(samples, family):
    assert 0 < np.mean([bool(FAMILIES[family](sample)) for sample in samples]) < 0.7
