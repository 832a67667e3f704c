"""Random draws for the wide prior."""

import math

import jax
import jax.numpy as jnp

Number = float | jax.Array


class Dice:
    """Hands out slices of one pool of uniform numbers: hundreds of separate draws would take minutes to compile."""

    def __init__(self, key: jax.Array, size: int) -> None:
        self._pool = jax.random.uniform(key, (size,), minval=1e-6, maxval=1 - 1e-6)
        self._used = 0

    def uniform(self, low: Number = 0.0, high: Number = 1.0, *shape: int) -> jax.Array:
        start, self._used = self._used, self._used + math.prod(shape)
        return low + (high - low) * self._pool[start : self._used].reshape(shape)

    def log_uniform(self, low: Number, high: Number, *shape: int) -> jax.Array:
        return jnp.exp(self.uniform(jnp.log(low), jnp.log(high), *shape))

    def integer(self, low: Number, high: Number, *shape: int) -> jax.Array:
        """From `low` to `high`, both included."""
        return jnp.floor(self.uniform(low, high + 1, *shape)).astype(jnp.int32)

    def coin(self, chance: Number, *shape: int) -> jax.Array:
        return self.uniform(0, 1, *shape) < chance

    def normal(self, *shape: int) -> jax.Array:
        return math.sqrt(2) * jax.lax.erf_inv(self.uniform(-1, 1, *shape))

    def gumbel(self, *shape: int) -> jax.Array:
        return -jnp.log(-jnp.log(self.uniform(0, 1, *shape)))

    def sometimes(self, chance: float, low: float, high: float) -> jax.Array:
        """A log-uniform strength, or zero."""
        return self.coin(chance) * self.log_uniform(low, high)
