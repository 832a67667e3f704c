"""The dense factorisations behind the hints and the principal components."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

from ephris_jax.ops.arrays import Array, namespace, rsqrt, squared_lengths
from ephris_jax.ops.kernels import call_lapack

_DAMPING = 1e-3
_ROWS_IN_CACHE = 1024
_MOST_LAPACK_ROWS = 64


def exact_products() -> contextlib.AbstractContextManager:
    """A context in which accelerators do not round the inputs of float32 matrix products."""
    return jax.default_matmul_precision("highest")


def whitener(matrix: Array, ridge: Array) -> Array:
    """The upper triangular W for which W @ W.T inverts `matrix` plus `ridge` on its diagonal."""
    if namespace(matrix) is np:
        matrix = matrix.copy()
        matrix[np.diag_indices_from(matrix)] += ridge
        return _whiten_on_host(matrix)
    return call_lapack(_whiten_on_device, matrix + ridge * jnp.eye(len(matrix), dtype=np.float32))


def whitened_lengths(rows: Array, factor: Array) -> Array:
    """The squared length of each row of `rows @ factor`, for a `whitener`.

    On the host, the product is never held whole, and skips the quarter of the factor that is zero.
    """
    if namespace(rows) is not np:
        return squared_lengths(rows @ factor)
    half = len(factor) // 2

    def lengths(piece: np.ndarray) -> np.ndarray:
        return squared_lengths(piece[:, :half] @ factor[:half, :half]) + squared_lengths(piece @ factor[:, half:])

    return np.concatenate(
        [lengths(rows[start : start + _ROWS_IN_CACHE]) for start in range(0, len(rows), _ROWS_IN_CACHE)]
    )


def orthonormalise(columns: Array) -> Array:
    """Gram-Schmidt, damped so that dependent columns fade and do not blow up."""
    with exact_products():
        gram = columns.T @ columns
        scale = rsqrt(namespace(gram).diagonal(gram) + 1e-20)
        return columns @ (scale[:, None] * whitener(gram * scale * scale[:, None], _DAMPING))


def _whiten_on_host(matrix: np.ndarray) -> np.ndarray:
    """By halves, through the Schur complement. SciPy's LAPACK calls hold Python's lock, and matrix products do not."""
    if len(matrix) <= _MOST_LAPACK_ROWS:
        return scipy.linalg.lapack.strtri(scipy.linalg.cholesky(matrix, check_finite=False))[0]
    half, factor = len(matrix) // 2, np.zeros_like(matrix)
    first = factor[:half, :half] = _whiten_on_host(matrix[:half, :half])
    coupling = first.T @ matrix[:half, half:]
    second = factor[half:, half:] = _whiten_on_host(matrix[half:, half:] - coupling.T @ coupling)
    factor[:half, half:] = -first @ coupling @ second
    return factor


def _whiten_on_device(matrix: jax.Array) -> jax.Array:
    return jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True).T
