"""Small graphs that need no download. All have one size, so they share compiled programs."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from ephris_jax.data.npz import LabelledGraph, graph_from_arrays

_NODES, _COLUMNS, _CLASSES, _LINKS = 1000, 64, 4, 4


def example_graphs() -> list[LabelledGraph]:
    makers = {
        "digits": _digits,
        "communities": _communities,
        "opposites": _opposites,
        "neighbour_vote": _neighbour_vote,
    }
    keys = ("node_features", "node_labels", "edges")
    return [
        graph_from_arrays(name, dict(zip(keys, make(np.random.default_rng(index)), strict=True)))
        for index, (name, make) in enumerate(makers.items())
    ]


def _digits(_: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Handwritten digits (Alpaydin and Kaynak), each linked to its nearest neighbours."""
    pixels, labels = (array[:_NODES] for array in load_digits(return_X_y=True))
    return pixels, labels, np.stack(kneighbors_graph(pixels, _LINKS + 1).nonzero())


def _communities(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Links mostly stay within a class."""
    return _planted(rng, partner=np.arange(_CLASSES))


def _opposites(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Links mostly join a class to one other class."""
    return _planted(rng, partner=np.arange(_CLASSES)[::-1])


def _planted(rng: np.random.Generator, partner: np.ndarray) -> tuple[np.ndarray, ...]:
    labels = np.arange(_NODES) % _CLASSES
    features = 0.15 * rng.normal(size=(_CLASSES, _COLUMNS))[labels] + rng.normal(size=(_NODES, _COLUMNS))
    senders, receivers = _random_links(rng)
    planted = receivers - labels[receivers] + partner[labels[senders]]
    return features, labels, np.stack([senders, np.where(rng.random(len(senders)) < 0.5, planted, receivers)])


def _neighbour_vote(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The label is the sign of a hidden quantity summed over the neighbours; a node's own columns do not tell it."""
    hidden, edges = rng.normal(size=(_NODES, 3)), _random_links(rng)
    features = hidden @ rng.normal(size=(3, _COLUMNS)) + rng.normal(size=(_NODES, _COLUMNS))
    votes = np.bincount(edges.ravel(), hidden[edges[::-1].ravel(), 0], _NODES)
    return features, votes + rng.normal(size=_NODES) > 0, edges


def _random_links(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(_NODES, size=(2, _LINKS * _NODES))
