"""The four families of random functions that make a variable from its parents."""

import jax
import jax.numpy as jnp
from flax import struct

from ephris_jax.prior.dice import Dice

FAMILIES = ("mlp", "trees", "linear", "quadratic")
_HIDDEN = 16
_TREES = 4
_DEPTH = 3
_ACTIVATIONS = (jnp.tanh, jax.nn.relu, jnp.abs, jnp.sin)


@struct.dataclass
class Function:
    """One variable's function. `draw_functions` stacks them along a first axis."""

    family: jax.Array
    activation: jax.Array
    first: jax.Array  # [inputs, hidden], zero outside the parents' columns; one-hot for trees, which split on a column
    bias: jax.Array  # [hidden]; also the trees' thresholds
    second: jax.Array  # [2 hidden, width]; also the trees' leaves


def draw_functions(dice: Dice, reads: jax.Array, width: int) -> Function:
    """`reads` is [variables, inputs]: how much each function may lean on each latent column."""
    variables, inputs = reads.shape
    family = dice.integer(0, len(FAMILIES) - 1, (variables,))
    is_trees = (family == FAMILIES.index("trees"))[:, None, None]
    weights = dice.normal((variables, inputs + 1 + 2 * width, _HIDDEN))
    first, bias, second = jnp.split(weights, (inputs, inputs + 1), axis=1)
    first *= reads[:, :, None]
    splits = jax.nn.one_hot(jnp.abs(first).argmax(1), inputs, axis=1)
    gain = dice.log_uniform(0.5, 2, (variables, 1, 1))
    first *= gain * jax.lax.rsqrt(jnp.square(first).sum(1, keepdims=True) + 1e-12)
    return Function(
        family=family,
        activation=dice.integer(0, len(_ACTIVATIONS) - 1, (variables,)),
        first=jnp.where(is_trees, splits, first),
        bias=0.6 * bias[:, 0],
        second=second.reshape(variables, 2 * _HIDDEN, width),
    )


def evaluate(function: Function, inputs: jax.Array) -> jax.Array:
    """[N, inputs] to [N, width]. The families share both products and differ in the terms between them."""
    hidden = inputs @ function.first + function.bias
    activated = jax.lax.select_n(function.activation, *(activation(hidden) for activation in _ACTIVATIONS))
    # An oblivious tree asks one question per level, so its answers spell the leaf's number.
    answers = hidden[:, : _TREES * _DEPTH].reshape(-1, _TREES, _DEPTH) > 0
    leaves = jax.nn.one_hot((answers << jnp.arange(_DEPTH)).sum(-1), 2**_DEPTH).reshape(len(inputs), -1)
    nothing = jnp.zeros_like(hidden)
    terms = {
        "mlp": jnp.hstack([activated, nothing]),
        "trees": leaves,
        "linear": jnp.hstack([hidden, nothing]),
        "quadratic": jnp.hstack([hidden * hidden[:, ::-1], nothing]),
    }
    return jax.lax.select_n(function.family, *(terms[name] for name in FAMILIES)) @ function.second
