"""Which nodes come labelled, and which are copies of others."""

import dataclasses

import jax
import jax.numpy as jnp

from ephris_jax.encoding.columns import standardise
from ephris_jax.prior.dice import Dice
from ephris_jax.prior.sample import Sample
from ephris_jax.prior.wide.population import Population
from ephris_jax.prior.wide_settings import ContextSettings

# In a narrower table, a node that differs in one column is too far off to be a near copy.
_MIN_COLUMNS_FOR_INEXACT_COPIES = 4


def draw_context(
    dice: Dice, settings: ContextSettings, nodes: Population, labels: jax.Array, degree: jax.Array, table: jax.Array
) -> jax.Array:
    """[N] bool: the first nodes of a random order, or the first few of each class."""
    order = _draw_order(dice, settings, nodes, degree, table)
    place = jnp.arange(len(order))
    first_of_all = place < _draw_size(dice, settings, nodes.num_nodes)

    members = jax.nn.one_hot(labels[order], nodes.max_classes)
    rank_in_class = (jnp.cumsum(members, 0) * members).sum(1)
    first_of_class = rank_in_class <= dice.log_uniform(*settings.per_class)
    first_of_class &= place < settings.per_class_max_share * nodes.num_nodes

    chosen = jnp.where(dice.coin(settings.per_class_chance), first_of_class, first_of_all)
    return jnp.zeros_like(chosen).at[order].set(chosen) & nodes.mask


def _draw_order(
    dice: Dice, settings: ContextSettings, nodes: Population, degree: jax.Array, table: jax.Array
) -> jax.Array:
    """[N]: the real nodes at random, or leaning to one end of the degree, the first column or the latent space."""
    traits = jnp.stack([jnp.log1p(degree), jnp.nan_to_num(jnp.arcsinh(table[:, 0])), nodes.positions[:, 0]], 1)
    trait = standardise(traits, nodes.mask[:, None])[:, dice.integer(0, traits.shape[1] - 1)]
    noise, shift = dice.gumbel(trait.shape), dice.sometimes(settings.shift_chance, *settings.shift)
    priority = noise + shift * jnp.where(dice.coin(settings.shift_upwards_chance), trait, -trait)
    return jnp.argsort(jnp.where(nodes.mask, -priority, jnp.inf))


def _draw_size(dice: Dice, settings: ContextSettings, num_nodes: jax.Array) -> jax.Array:
    is_small = dice.coin(settings.small_share_chance)
    size = jnp.where(is_small, dice.log_uniform(*settings.small_share), dice.uniform(*settings.large_share)) * num_nodes
    if settings.tiny_size_chance > 0:
        size = jnp.where(dice.coin(settings.tiny_size_chance), dice.log_uniform(*settings.tiny_size), size)
    return jnp.maximum(size, jnp.minimum(settings.min_size, num_nodes // 2))


def copy_nodes(dice: Dice, settings: ContextSettings, sample: Sample) -> Sample:
    """At times gives some nodes the features and the label of the node before them. They keep their own edges."""
    assert sample.components is not None
    index = jnp.arange(len(sample.labels))
    is_copy = (index % 2 == 1) & dice.coin(dice.sometimes(settings.copies_chance, *settings.copies), index.shape)
    original = jnp.where(is_copy, index - 1, index)
    table, components = sample.features[original], sample.components[original]

    if settings.inexact_copies_chance > 0:
        own_share = dice.sometimes(settings.inexact_copies_chance, *settings.inexact_copies)
        width = sample.column_mask.sum()
        keeps_a_column = (own_share > 0) & (width >= _MIN_COLUMNS_FOR_INEXACT_COPIES)
        table = jnp.where(keeps_a_column & (jnp.arange(table.shape[1]) == width - 1), sample.features, table)
        components += own_share * (sample.components - components)

    context = jnp.where(dice.coin(settings.copies_together_chance), sample.context[original], sample.context)
    return dataclasses.replace(
        sample,
        features=table,
        components=components * sample.node_mask[:, None],
        labels=sample.labels[original],
        context=context & sample.node_mask,
    )


def make_learnable(sample: Sample, num_classes: jax.Array) -> Sample:
    """Changes at most three nodes, so that the context holds two classes and some query belongs to one of them."""
    labels, context = sample.labels, sample.context
    first = jnp.argmax(context)
    others = sample.node_mask.at[first].set(False)

    differs = labels != labels[first]
    second = _best_node(others, differs, context)
    next_class = (labels[first] + 1) % num_classes
    labels = labels.at[second].set(jnp.where(differs[second], labels[second], next_class))

    has_example = (labels == labels[first]) | (labels == labels[second])
    query = _best_node(others.at[second].set(False), ~context, has_example)
    labels = labels.at[query].set(jnp.where(has_example[query], labels[query], labels[first]))
    context = context.at[first].set(True).at[second].set(True).at[query].set(False)
    return dataclasses.replace(sample, labels=labels, context=context)


def _best_node(allowed: jax.Array, wanted: jax.Array, also_wanted: jax.Array) -> jax.Array:
    """The first allowed node that has both qualities, or else the first of them, or else any. All are [N] bool."""
    tiers = jnp.stack([allowed, allowed & wanted, allowed & wanted & also_wanted])
    return jnp.argmax(tiers.sum(0))
