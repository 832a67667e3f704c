"""Which nodes come labelled."""

import jax
import jax.numpy as jnp

from ephris_jax.prior.dice import Dice


def draw_context(dice: Dice, labels: jax.Array, real: jax.Array, traits: jax.Array, room: int) -> jax.Array:
    """A random share, a few labels per class, or a share that leans to one end of one of `traits` [N, *]."""
    n, count = len(labels), real.sum()
    trait = traits[:, dice.integer(0, traits.shape[1] - 1)]
    priority = dice.gumbel((n,)) + dice.sometimes(0.14, 1, 40) * jnp.where(dice.coin(0.7), trait, -trait)
    order = jnp.argsort(jnp.where(real, -priority, jnp.inf))
    members = jax.nn.one_hot(labels[order], room)
    place_in_class = (jnp.cumsum(members, 0) * members).sum(1)
    share = jnp.where(dice.coin(0.55), dice.log_uniform(0.03, 0.3), dice.uniform(0.3, 0.8))
    by_share = jnp.arange(n) < jnp.maximum(share * count, jnp.minimum(10, count // 2))
    by_class = (place_in_class <= dice.log_uniform(1, 25)) & (jnp.arange(n) < 0.8 * count)
    return jnp.zeros(n, bool).at[order].set(jnp.where(dice.coin(0.12), by_class, by_share)) & real


def make_learnable(labels: jax.Array, context: jax.Array, real: jax.Array, num_classes: jax.Array) -> tuple:
    """Changes at most three nodes, so that the context holds two classes and some query belongs to one of them."""
    first = jnp.argmax(context)
    context = context.at[first].set(True)
    others = real & (jnp.arange(len(labels)) != first)
    second = jnp.argmax(others * (1 + (labels != labels[first]) * (1 + context)))
    same = labels[second] == labels[first]
    labels = labels.at[second].set((labels[second] + same) % num_classes)
    context = context.at[second].set(True)

    nameable = (labels == labels[first]) | (labels == labels[second])
    query = jnp.argmax(others.at[second].set(False) * (1 + ~context * (1 + nameable)))
    return labels.at[query].set(jnp.where(nameable[query], labels[query], labels[first])), context.at[query].set(False)
