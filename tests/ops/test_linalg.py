import jax.numpy as jnp
import numpy as np
import pytest

from ephris_jax.ops.linalg import whitener


@pytest.mark.parametrize("size", [1, 64, 65, 257])
@pytest.mark.parametrize("rank", [1, 400])
def test_the_whitener_is_the_triangular_root_of_the_inverse(size, rank):
    rows = np.random.default_rng(0).standard_normal((rank, size), np.float32)
    rows /= np.linalg.norm(rows, axis=0)
    gram, ridge = rows.T @ rows, np.float32(1e-2)
    before = gram.copy()
    factor = whitener(gram, ridge)
    np.testing.assert_array_equal(gram, before)
    np.testing.assert_array_equal(factor, np.triu(factor))
    np.testing.assert_allclose(factor.T @ (gram + ridge * np.eye(size)) @ factor, np.eye(size), atol=1e-3)
    if rank > size:
        np.testing.assert_allclose(factor, whitener(jnp.asarray(gram), ridge), atol=1e-4)
