"""What each update does, worked out on the host from the recipe and the step alone."""

import math

import numpy as np

from ephris_jax.prior.sample import Bucket
from ephris_jax.training.recipe import Recipe


def learning_rate(recipe: Recipe, peak: float, step: int) -> float:
    """Rises linearly to `peak`, holds, then decays to the final rate at the last step. Steps count from 1."""
    warmup = round(recipe.warmup_share * recipe.num_steps)
    decay_start = max(warmup, round((1 - recipe.decay_share) * recipe.num_steps))
    if step < warmup:
        return peak * step / warmup
    if step <= decay_start:
        return peak
    progress = (step - decay_start) / (recipe.num_steps - decay_start)
    left = 1 - progress if recipe.decay == "linear" else (1 + math.cos(math.pi * progress)) / 2
    final = min(recipe.final_rate, peak)
    return final + (peak - final) * left


def bucket_shares(recipe: Recipe) -> np.ndarray:
    weights = np.array([bucket.weight for bucket in recipe.buckets], float)
    return weights / weights.sum()


def bucket_at(recipe: Recipe, step: int) -> Bucket:
    draw = np.random.SeedSequence([recipe.seed, recipe.stage, step]).generate_state(1)[0] / 2**32
    return recipe.buckets[np.searchsorted(np.cumsum(bucket_shares(recipe))[:-1], draw, side="right")]


def buckets_by_first_use(recipe: Recipe, done: int) -> list[Bucket]:
    """The buckets that the steps after `done` use."""
    buckets: dict[Bucket, None] = {}
    for step in range(done + 1, recipe.num_steps + 1):
        buckets[bucket_at(recipe, step)] = None
        if len(buckets) == len(set(recipe.buckets)):
            break
    return list(buckets)


def slot_shape(recipe: Recipe, bucket: Bucket, devices: int) -> tuple[int, int, int]:
    """[passes, devices, graphs]: the fewest passes that hold a batch, filled evenly."""
    passes = math.ceil(recipe.batch_size / (devices * bucket.graphs_per_pass))
    return passes, devices, math.ceil(recipe.batch_size / (devices * passes))


def fill_slots(recipe: Recipe, bucket: Bucket, step: int, devices: int) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's graph, named by (seed, stage, step, index), and its weight in the loss."""
    shape = slot_shape(recipe, bucket, devices)
    slots = np.arange(math.prod(shape)).reshape(shape)
    # A spare slot repeats a graph of the batch: a foreign one could overflow, and zero times infinity is not zero.
    names = np.stack(np.broadcast_arrays(recipe.seed, recipe.stage, step, slots % recipe.batch_size), axis=-1)
    return names.astype(np.int32), ((slots < recipe.batch_size) / recipe.batch_size).astype(np.float32)
