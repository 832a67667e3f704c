import jax.numpy as jnp
import numpy as np
import pytest

from ephris_jax.ops.chunks import sum_chunks


@pytest.mark.parametrize("size", [None, 1, 5, 7, 10, 11])
def test_a_sum_in_pieces_counts_each_row_once(size):
    rows, weights = jnp.arange(30.0).reshape(10, 3), jnp.arange(1.0, 11.0)
    total, gram = sum_chunks(lambda rows, weights: (weights @ rows, rows.T @ rows), rows, weights, size=size)
    np.testing.assert_allclose(total, weights @ rows)
    np.testing.assert_allclose(gram, rows.T @ rows)
