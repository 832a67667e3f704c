"""Ridge regression with a Gaussian kernel, for curved boundaries among many features.

With G = (K + penalty)^-1 on the fitted rows and a = G y, row i's prediction when it is left out is y_i - a_i / G_ii.
"""

import numpy as np

from ephris_jax.ops.arrays import Array, first_rows_of, floats, namespace, put_rows, squared_lengths
from ephris_jax.ops.linalg import exact_products, whitener

MOST_NODES = 1 << 15  # on larger graphs, the few rows that it can fit seldom beat a linear fit on all of them
_MOST_ROWS = 2048
_SHARPNESS = 1.5  # over the mean squared distance between two nodes
_PENALTY = 0.4


def kernel_ridge(points: Array, targets: Array, fitted: Array, seeds: Array) -> Array:
    """Scores [N, C] around the mean target. A row that is `fitted` gets the score that it would get if left out."""
    xp, rows = namespace(points), first_rows_of(fitted, seeds, _MOST_ROWS)
    weight = floats(fitted[rows])
    count = xp.maximum(weight.sum(), 2)
    with exact_products():
        points = points - weight @ points[rows] / count
        lengths = squared_lengths(points)
        scale = _SHARPNESS / (2 * weight @ lengths[rows] / count + 1e-6)
        # With two more columns, one product gives the whole exponent, 2 x.y - |x|^2 - |y|^2.
        ones = xp.ones_like(lengths)
        left, right = xp.column_stack([points, lengths, ones]), xp.column_stack([2 * points, -ones, -lengths])
        similarity = xp.exp(left @ (scale * right[rows]).T)
        similarity += 1  # an intercept
        among_fitted = similarity[rows]
        among_fitted *= weight * weight[:, None]
        factor = whitener(among_fitted, np.float32(_PENALTY))
        centred = (targets[rows] - weight @ targets[rows] / count) * weight[:, None]
        dual = factor @ (factor.T @ centred)
        scores = similarity @ dual
    # Leaving a row out also moves the mean target.
    left_out = centred - dual / squared_lengths(factor)[:, None] + centred / (count - 1)
    return put_rows(scores, rows, xp.where(fitted[rows, None], left_out, scores[rows]))
