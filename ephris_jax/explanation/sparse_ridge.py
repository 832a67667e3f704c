"""Ridge regression with a penalty for each block of columns, chosen by the evidence (MacKay's updates).

A block that only goes along with the true cause gets an ever larger penalty, and drops out.
"""

import numpy as np

from ephris_jax.ops.linalg import whitener

FIRST_PENALTY = 10.0  # for a block whose variances sum to one
_DROPPED = 30  # penalty, in rows
_STEPS = 6


def fit_blocks(
    design: np.ndarray, outputs: np.ndarray, blocks: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [P, C] and the blocks' new penalties. Both matrices are centred; `blocks` [P] numbers each column's."""
    count, total = len(design), (outputs**2).sum()
    gram, moments = (design.T @ design).astype(np.float64), (design.T @ outputs.astype(np.float32)).astype(np.float64)
    penalties, weights = penalties.clip(max=count), np.zeros(moments.shape)
    for _ in range(_STEPS):
        kept, weights = np.flatnonzero(penalties[blocks] < _DROPPED * count), np.zeros(moments.shape)
        if not len(kept):
            break
        own, system = penalties[blocks[kept]], gram[np.ix_(kept, kept)]
        root = whitener(system, own)
        weights[kept] = found = root @ (root.T @ moments[kept])
        freedom = np.bincount(blocks[kept], 1 - own * (root**2).sum(1), len(penalties))
        error = total - (found * (2 * moments[kept] - system @ found)).sum()
        noise = max(error, 1e-4 * total) / max(count - 1 - freedom.sum(), 1)
        sizes = np.bincount(blocks, (weights**2).sum(1), len(penalties))
        penalties = np.where(sizes > 0, noise * freedom / (sizes + 1e-300), np.inf).clip(1e-4 * count)
    return weights, penalties
