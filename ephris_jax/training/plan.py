"""What a run is about to do, and whether this machine can do it. Nothing here waits for a large compilation."""

import logging
import time

import jax
import jax.numpy as jnp
import psutil

from ephris_jax.config import ModelConfig
from ephris_jax.errors import EphrisError
from ephris_jax.prior.sample import Bucket
from ephris_jax.training import schedule
from ephris_jax.training.recipe import Recipe

_SMALLER_CONFIGS = "use --config=configs/stage2.py:small on one GPU, or --config=configs/stage2.py:tiny on a laptop"
_LONGEST_DAYS = 45
_SHARE_OF_PEAK = 0.2  # a guess at how much of its matrix speed a device keeps up over a whole update
_NEGLIGIBLE_FLOP = 1e15

logger = logging.getLogger(__name__)


def describe(bucket: Bucket) -> str:
    form = "dense" if bucket.dense else "sparse"
    return f"{bucket.nodes} nodes, {bucket.columns} columns, {bucket.edges} edges ({bucket.prior} prior, {form})"


def announce(recipe: Recipe, done: int, parameters: int) -> None:
    logger.info(
        f"Stage {recipe.stage}: updates {done + 1:,} to {recipe.num_steps:,}, of {recipe.batch_size} graphs each; "
        f"{parameters:,} parameters in {recipe.compute_dtype}; {jax.device_count()} x {jax.devices()[0].device_kind}."
    )
    for bucket, share in zip(recipe.buckets, schedule.bucket_shares(recipe), strict=True):
        passes, _, graphs = schedule.slot_shape(recipe, bucket, jax.device_count())
        logger.info(f"  {share:4.0%} of updates: {describe(bucket)}, {passes} x {graphs} graphs a device")


def check_feasible(work: list[tuple[Recipe, int]], time_is_limited: bool) -> None:
    """Refuses stages, each given with its finished steps, that cannot fit or that would take months."""
    for recipe, _ in work:
        for bucket in recipe.buckets:
            check_memory(f"stage {recipe.stage} at {describe(bucket)}", _least_bytes(recipe, bucket))
    flop = sum((recipe.num_steps - done) * _update_flop(recipe) for recipe, done in work)
    if flop < _NEGLIGIBLE_FLOP:
        return
    days = flop / (_SHARE_OF_PEAK * _peak_flop_rate(work[0][0].compute_dtype) * jax.device_count()) / 86_400
    if days > _LONGEST_DAYS:
        message = f"this recipe would take roughly {days:,.0f} days here; {_SMALLER_CONFIGS}"
        if not time_is_limited:
            raise EphrisError(f"{message}; to start it all the same, give --max_minutes")
        logger.warning("Note: %s.", message)


def check_memory(what: str, needed: float) -> None:
    statistics = jax.local_devices()[0].memory_stats()
    limit = statistics["bytes_limit"] if statistics else psutil.virtual_memory().total / jax.local_device_count()
    if needed > limit:
        raise EphrisError(
            f"{what} needs at least {needed / 2**30:.1f} GiB, and a device here has {limit / 2**30:.1f} GiB; "
            f"lower that bucket's graphs_per_pass, or {_SMALLER_CONFIGS}"
        )


def _cells(model: ModelConfig, bucket: Bucket) -> int:
    return bucket.nodes * (
        min(bucket.columns, model.token_columns) if model.preprocessing == "robust" else bucket.columns
    )


def _update_flop(recipe: Recipe) -> float:
    """The matrix products of an average update, forwards and backwards, with nothing for edges."""
    model = recipe.model
    block = 2 * model.width * ((8 + 4 * model.expansion) * model.width + 4 * model.column_latents)
    cell = (model.refinement_blocks + 0.5) * block
    layers = model.refinement_blocks * model.refinement_layers + model.icl_layers
    node = 2 * layers * (3 + 2 * model.expansion) * model.node_width**2
    graphs = [_cells(model, bucket) * cell + bucket.nodes * node for bucket in recipe.buckets]
    return 3 * recipe.batch_size * float(schedule.bucket_shares(recipe) @ graphs)


def _least_bytes(recipe: Recipe, bucket: Bucket) -> int:
    """A floor: each block's input tokens, and one feed-forward layer's activations."""
    model = recipe.model
    *_, graphs = schedule.slot_shape(recipe, bucket, jax.device_count())
    tokens = graphs * _cells(model, bucket) * model.width * jnp.dtype(recipe.compute_dtype).itemsize
    return tokens * (model.refinement_blocks + 1 + 2 * model.expansion)


def _peak_flop_rate(dtype: str) -> float:
    size = 1024 if jax.default_backend() == "cpu" else 4096
    matrix = jnp.ones((size, size), dtype)
    seconds = []
    for _ in range(4):
        started = time.monotonic()
        (matrix @ matrix).block_until_ready()
        seconds.append(time.monotonic() - started)
    return 2 * size**3 / min(seconds)
