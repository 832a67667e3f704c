"""A config for the fault tests. The trainer is the real one; the network and the prior are toys that compile at once.

Environment variables place faults: PAUSE_AT and PAUSE_SAVING print "paused" at that step and wait for stdin to close,
FILL_DISK_AT caps the size of files from that step on, and NAN_AT lists the steps whose gradient is not finite.
"""

import os
import resource
import sys
import types
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp

from ephris_jax.config import ModelConfig
from ephris_jax.prior.sample import Bucket, PriorConfig
from ephris_jax.training import programs, schedule, step
from ephris_jax.training.config_file import to_config
from ephris_jax.training.recipe import Recipe

WIDTH = 96


class Example(NamedTuple):
    task: jax.Array
    labels: jax.Array
    queries: jax.Array


class Network(NamedTuple):
    config: ModelConfig
    dtype: jnp.dtype
    remat: bool

    def apply(self, variables, features):
        params = variables["params"]
        return types.SimpleNamespace(logits=jnp.tanh(features @ params["hidden"]["kernel"]) @ params["head"])


def init_params(config, key):
    weights = jax.random.normal(key, (WIDTH, WIDTH + 2)) / WIDTH**0.5
    return {"hidden": {"kernel": weights[:, 2:]}, "head": weights[:, :2]}


def draw(key, bucket, prior):
    return jax.random.normal(key, (bucket.nodes, WIDTH))


def to_example(features, model, dense):
    return Example(features, (features[:, 0] > 0).astype(jnp.int32), features[:, 1] < 1)


def is_at(variable, number):
    return str(number) in os.environ.get(variable, "").split(",")


def pause():
    print("paused", flush=True)
    sys.stdin.read()


def fill_slots(recipe, bucket, number, devices, original=schedule.fill_slots):
    if is_at("PAUSE_AT", number):
        pause()
    if is_at("FILL_DISK_AT", number):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    names, weights = original(recipe, bucket, number, devices)
    return names, weights * np.float32(np.nan if is_at("NAN_AT", number) else 1)


def finalize(handler, directory, original=ocp.CompositeCheckpointHandler.finalize):
    if is_at("PAUSE_SAVING", directory.name.partition(".")[0]):
        pause()
    original(handler, directory)


programs.Ephris, programs.init_params = Network, init_params
step.sampler = types.SimpleNamespace(draw=draw, to_example=to_example)
schedule.fill_slots = fill_slots
ocp.CompositeCheckpointHandler.finalize = finalize

BUCKET = Bucket(1, 2, min_nodes=8, nodes=32, min_columns=1, columns=1, min_degree=1, max_degree=1, edges=1)
STAGE1 = Recipe(
    stage=1,
    model=ModelConfig(),
    prior=PriorConfig(),
    buckets=(BUCKET, replace(BUCKET, min_nodes=16)),
    num_steps=16,
    batch_size=7,
    muon_rate=0.02,
    adamw_rate=0.02,
    final_rate=0.002,
    warmup_share=0.2,
    log_every=1,
    checkpoint_every=4,
)


def get_config(stage="1"):
    return to_config(STAGE1) if stage == "1" else to_config(replace(STAGE1, stage=2, num_steps=3), stage1=STAGE1)
