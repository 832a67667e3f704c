"""What the relations say about each node, before any label is known."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ephris_jax.encoding.hints import Views
from ephris_jax.encoding.hints.fourier import fourier_features
from ephris_jax.encoding.reduction import host_components
from ephris_jax.encoding.relations.edge_columns import EdgeColumns, normal_scores
from ephris_jax.encoding.relations.links import link_words
from ephris_jax.encoding.relations.pairs import Pairs
from ephris_jax.encoding.relations.weightings import Weightings
from ephris_jax.ops.arrays import extremes_by_group, normalised, unit_rows
from ephris_jax.ops.threads import in_parallel

_FOURIER_STREAM = 4
_LEAST_WEIGHT = np.float32(0.1)  # added to that of a node's neighbours, so that a trace of weight gives no full mean
_GROUPS_AT_FULL_WIDTH, _LEAST_WIDTH = 4, 32


class RelationDesigns(NamedTuple):
    """Each edge column has designs of its own, so that a useless one does not dilute the others."""

    columns: np.ndarray  # [N, F] scaled summaries of each node's edges, for the trees
    summaries: list[np.ndarray]  # the same by group, with their Fourier features
    neighbours: list[np.ndarray]  # the features, and their means under each weighting of a group
    links: list[sp.csr_array]
    positions: list[np.ndarray]  # the links' principal components


def build_designs(
    sides: list[Pairs],
    columns: EdgeColumns,
    weightings: list[Weightings],
    types: np.ndarray,
    views: Views,
    width: int,
    seed: int,
) -> RelationDesigns:
    width = max(min(width, width * _GROUPS_AT_FULL_WIDTH // len(weightings)), _LEAST_WIDTH)
    blocks = in_parallel(functools.partial(_summarise, group, sides) for group in weightings)
    blocks[0] = np.hstack([blocks[0], normal_scores(types[:, None].astype(np.float32))]) if types.any() else blocks[0]
    companions = [views.structure, *[blocks[0]] * (len(blocks) - 1)]
    links = link_words(sides, columns)
    return RelationDesigns(
        np.hstack(blocks),
        in_parallel(
            functools.partial(_with_waves, np.hstack(pair), width) for pair in zip(blocks, companions, strict=True)
        ),
        in_parallel(
            functools.partial(_with_means, views.designs.features, group.matrices, width) for group in weightings
        ),
        links,
        in_parallel(functools.partial(_position, words, width, seed) for words in links),
    )


def _summarise(weightings: Weightings, sides: list[Pairs]) -> np.ndarray:
    """Each weighting's total and mean at each node, and the statistics of the numeric column that they come from."""
    group, column = weightings
    totals = [matrix.sum(1) for matrix in group]
    means = [_divide(total, np.diff(matrix.indptr)) for total, matrix in zip(totals, group, strict=True)]
    statistics = [] if column is None else [each for pairs in sides for each in _statistics(pairs, column)]
    # Rounded, so that the order of the edges cannot break a tie.
    scores = normal_scores(np.column_stack([*statistics, *totals, *means]).astype(np.float32))
    return scores[:, scores.any(0) | (np.arange(scores.shape[1]) == 0)]


def _statistics(pairs: Pairs, column: np.ndarray) -> list[np.ndarray]:
    """The sum, mean, least, greatest and mean deviation of a column over each node's edges."""
    values, num_nodes = column[pairs.edges].astype(np.float64), pairs.num_nodes
    hearers, values = pairs.hearers[~np.isnan(values)], values[~np.isnan(values)]
    count, total = np.bincount(hearers, minlength=num_nodes), np.bincount(hearers, values, num_nodes)
    least, greatest = extremes_by_group(values, hearers, num_nodes)
    mean = _divide(total, count)
    deviation = _divide(np.bincount(hearers, abs(values - mean[hearers]), num_nodes), count * (count > 1))
    # Dates lie far from zero, and float32 would merge them.
    return [total, *(each - values[:1].sum() for each in (mean, least, greatest)), deviation]


def _divide(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / np.where(count, count, np.nan)


def _with_waves(block: np.ndarray, width: int) -> np.ndarray:
    waves = fourier_features(block, block.shape[1], np.zeros(block.shape[1], bool), width // 2, _FOURIER_STREAM)
    return np.hstack([normalised(block), normalised(waves)])


def _with_means(features: np.ndarray, group: list[sp.csr_array], width: int) -> np.ndarray:
    own = features[:, : width // 4]
    shared = np.ascontiguousarray(own[:, : max(3 * width // 4 // len(group), 2)])
    means = [matrix @ shared / (matrix.sum(1)[:, None] + _LEAST_WEIGHT) for matrix in group]
    return np.hstack([normalised(own), normalised(np.hstack(means))])


def _position(words: sp.csr_array, width: int, seed: int) -> np.ndarray:
    no_columns = np.zeros((words.shape[0], 0), np.float32)
    components = host_components(no_columns, words, width // 4, seed) if words.nnz else no_columns
    return normalised(unit_rows(np.pad(components, ((0, 0), (0, 1)))))
