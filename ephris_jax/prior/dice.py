"""Random draws for a jitted sampler that compiles quickly."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

_KEYS = 64

Shape = tuple[int, ...]


class Dice:
    """Hands out independent draws from one key.

    Every call of the generator adds much to the compile time, so small draws are slices of one pool of uniform
    numbers and only large ones get a key. Draws are dealt while tracing: make them outside loops.
    """

    def __init__(self, key: jax.Array, pool: int = 4096) -> None:
        # The barrier keeps XLA from copying the generator into every reader.
        self._keys = jax.lax.optimization_barrier(jax.random.split(key, _KEYS))
        self._unused_keys = list(range(_KEYS))
        self._pool = self._fresh((pool,))
        self._dealt = 0

    def key(self) -> jax.Array:
        return self._keys[self._unused_keys.pop()]

    def _fresh(self, shape: Shape) -> jax.Array:
        # Neither end is reached, so logarithms and normal quantiles stay finite.
        return jax.lax.optimization_barrier(jax.random.uniform(self.key(), shape, minval=2**-24))

    def _unit(self, shape: Shape) -> jax.Array:
        size = math.prod(shape)
        if size > len(self._pool) // 32:
            return self._fresh(shape)
        self._dealt += size
        return self._pool[self._dealt - size : self._dealt].reshape(shape)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, shape: Shape = ()) -> jax.Array:
        return jnp.subtract(high, low) * self._unit(shape) + low

    def log_uniform(self, low: ArrayLike, high: ArrayLike, shape: Shape = ()) -> jax.Array:
        return jnp.exp(self.uniform(jnp.log(low), jnp.log(high), shape))

    def integer(self, low: ArrayLike, high: ArrayLike, shape: Shape = ()) -> jax.Array:
        """Uniform on `low` to `high`, both included."""
        return jnp.clip(jnp.floor(self.uniform(low, high + 1, shape)), low, high).astype(jnp.int32)

    def log_integer(self, low: ArrayLike, high: ArrayLike, shape: Shape = ()) -> jax.Array:
        """Log-uniform on `low` to `high`, both included."""
        return jnp.clip(jnp.floor(self.log_uniform(low, high + 1, shape)), low, high).astype(jnp.int32)

    def coin(self, chance: ArrayLike = 0.5, shape: Shape = ()) -> jax.Array:
        return self._unit(shape) < chance

    def normal(self, shape: Shape = ()) -> jax.Array:
        return normal_quantile(self._unit(shape))

    def gumbel(self, shape: Shape) -> jax.Array:
        return -jnp.log(-jnp.log(self._unit(shape)))

    def sometimes(self, chance: float, low: float, high: float) -> jax.Array:
        """A log-uniform strength, or zero."""
        return self.coin(chance) * self.log_uniform(low, high)

    def order(self, mask: jax.Array) -> jax.Array:
        """Indices of the last axis: those in `mask` in a random order, then the others."""
        return jnp.argsort(jnp.where(mask, self._unit(mask.shape), 2.0))


def normal_quantile(uniform: jax.Array) -> jax.Array:
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniform - 1)


def choose(weights: jax.Array, uniform: jax.Array) -> jax.Array:
    """Turns uniform numbers into indices drawn in proportion to `weights`."""
    # A running sum made in parallel may wobble, which would let an index of weight zero be drawn.
    bounds = jax.lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights), 0))
    return jnp.searchsorted(bounds, uniform * bounds[-1], method="compare_all" if len(weights) <= 16 else "scan")
