"""The settings of one training stage."""

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

import jax

from ephris_jax.config import ModelConfig
from ephris_jax.errors import EphrisError
from ephris_jax.prior.sample import Bucket, PriorConfig

# These change neither the batches nor the updates, beyond rounding, so a resumed run may differ in them.
_FREE_FIELDS = {"graphs_per_pass", "remat", "dtype", "log_every", "checkpoint_every", "licence", "description"}


@dataclasses.dataclass(frozen=True)
class Recipe:
    stage: int
    model: ModelConfig
    prior: PriorConfig
    buckets: tuple[Bucket, ...]
    num_steps: int
    muon_rate: float  # at the peak
    adamw_rate: float
    final_rate: float  # of both optimisers, at the last step
    warmup_share: float  # of num_steps
    decay: str = "cosine"  # or "linear"
    decay_share: float = 1.0  # the rate decays over this last share of num_steps, but never during warm-up
    batch_size: int = 64
    weight_decay: float = 0.01
    clip_norm: float = 10.0
    seed: int = 0
    dtype: str = "auto"  # float32 on the CPU and bfloat16 elsewhere, or either by name
    remat: bool = True  # recompute activations in the backward pass
    log_every: int = 20
    checkpoint_every: int = 200
    licence: str = "Apache-2.0"  # of weights trained from nothing; initial weights pass on their own
    description: str = "Ephris, pretrained on synthetic graphs"

    def __post_init__(self) -> None:
        choices = {"stage": (1, 2), "decay": ("cosine", "linear"), "dtype": ("auto", "float32", "bfloat16")}
        for name, allowed in choices.items():
            self._require(name, getattr(self, name) in allowed, f"one of {allowed}")
        for name in ("num_steps", "batch_size", "clip_norm", "log_every", "checkpoint_every"):
            self._require(name, getattr(self, name) > 0, "positive")
        for name in ("muon_rate", "adamw_rate", "final_rate", "weight_decay"):
            self._require(name, 0 <= getattr(self, name) < math.inf, "finite and at least 0")
        for name in ("warmup_share", "decay_share"):
            self._require(name, 0 <= getattr(self, name) <= 1, "between 0 and 1")
        self._require("seed", 0 <= self.seed < 2**31, "between 0 and 2**31 - 1")
        self._require("buckets", bool(self.buckets), "one bucket or more")
        classes = max(bucket.classes for bucket in self.buckets)
        if classes > self.model.class_slots and not self.model.hints:
            raise EphrisError(f"a bucket has {classes} classes, but model.class_slots is {self.model.class_slots}")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise EphrisError(f"{name} must be {rule}, not {getattr(self, name)!r}")

    @property
    def compute_dtype(self) -> str:
        if self.dtype != "auto":
            return self.dtype
        return "float32" if jax.default_backend() == "cpu" else "bfloat16"


def as_json(settings: Recipe | ModelConfig) -> dict[str, Any]:
    return json.loads(json.dumps(dataclasses.asdict(settings)))


def differences(there: Any, here: Any, path: str = "") -> Iterator[str]:
    """Names each setting that changes the result and differs between two trees from `as_json`."""
    if isinstance(there, dict) and isinstance(here, dict):
        for name in here:
            if name not in _FREE_FIELDS:
                yield from differences(there.get(name), here[name], f"{path}.{name}".lstrip("."))
    elif path == "buckets" and len(there) != len(here):
        yield f"the number of buckets is {len(there)} there and {len(here)} here"
    elif path == "buckets":
        for index, bucket in enumerate(here):
            yield from differences(there[index], bucket, f"buckets[{index}]")
    elif there != here:
        yield f"{path} is {there!r} there and {here!r} here"
