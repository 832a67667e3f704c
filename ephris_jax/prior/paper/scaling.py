"""Scaling of padded [nodes, columns] tables, where only the real nodes count."""

import jax
import jax.numpy as jnp


def z_score(table: jax.Array, node_mask: jax.Array) -> jax.Array:
    """Constant columns and spare rows become zero."""
    real = node_mask[:, None]
    centred = jnp.where(real, table - table.mean(0, where=real), 0)
    return centred / jnp.sqrt(jnp.square(centred).mean(0, where=real) + 1e-8)


def unit_rows(table: jax.Array) -> jax.Array:
    return table * jax.lax.rsqrt(jnp.square(table).sum(-1, keepdims=True) + 1e-12)
