"""Ways to weigh a graph's edges: all alike, one type, or a column's high or low values, in each direction."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr

from ephris_jax.encoding.relations.edge_columns import EdgeColumns, normal_scores
from ephris_jax.encoding.relations.pairs import Pairs

_MOST_LEVELS = 8  # the commonest of a category's values
_FEW_VALUES = 3  # a numeric column with no more, such as a sign, is a category
_POWERS = (2, 12)  # of a value's rank: the weight then lies on about a third, or a tenth, of the edges


class Weightings(NamedTuple):
    """Those that come from one edge column."""

    matrices: list[sp.csr_array]  # [N, N] each
    numbers: np.ndarray | None = None  # [E] that column, if it is numeric


def weigh_edges(sides: list[Pairs], columns: EdgeColumns) -> list[Weightings]:
    """In groups: the plain edges, then each category's, each number's, and the repeats'."""

    def matrices(edge_weights: list[np.ndarray]) -> list[sp.csr_array]:
        # A pair's weight grows slowly with its repeats, which are often heavy-tailed.
        return [pairs.matrix(np.log2(1 + pairs.total(weights))) for pairs in sides for weights in edge_weights]

    groups = [Weightings([pairs.matrix(np.ones(pairs.counts.nnz, np.float32)) for pairs in sides])]
    for codes in columns.categories:
        groups.append(Weightings(matrices([codes == level for level in range(min(codes.max() + 1, _MOST_LEVELS))])))
    for numbers, scores in zip(columns.numbers, columns.scores, strict=True):
        groups.append(Weightings(matrices(_extremes(scores)), numbers))
    if columns.has_repeats:
        repeats = [(pairs, normal_scores(pairs.counts.data[:, None])[:, 0]) for pairs in sides]
        groups.append(Weightings([pairs.matrix(each) for pairs, scores in repeats for each in _extremes(scores)]))
    return groups


def _extremes(scores: np.ndarray) -> list[np.ndarray]:
    """Weights that pick out the high values, and the low ones. A gap weighs nothing."""
    ranks = ndtr(scores)
    levels = np.unique(ranks[~np.isnan(ranks)])
    if len(levels) <= _FEW_VALUES:
        return [(ranks == level).astype(np.float32) for level in levels]
    ranks = (ranks - levels[0]) / (levels[-1] - levels[0])
    return [np.nan_to_num(side**power) for side in (ranks, 1 - ranks) for power in _POWERS]
