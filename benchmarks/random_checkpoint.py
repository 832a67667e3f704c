"""Random weights in the authors' format, so that both packages can run without the authors' own. Needs `ephris`."""

import dataclasses
from pathlib import Path

import torch
from ephris.config import MEMORY_DEFAULTS, MODEL_DEFAULTS
from ephris.model import EphrisModel


def write_random_checkpoint(path: Path, **overrides: float) -> None:
    """The paper's size, unless the authors' settings are overridden. Every value is exact in bfloat16."""
    defaults = dataclasses.asdict(MODEL_DEFAULTS) | dataclasses.asdict(MEMORY_DEFAULTS)
    settings = defaults | {"graph_heads": 8, "task_type": "multiclass"} | overrides
    generator = torch.Generator().manual_seed(0)
    tensors = {}
    for name, slot in EphrisModel(num_outputs=2, **settings).state_dict().items():
        values = torch.randn(slot.shape, generator=generator)
        if name.endswith(("norm.weight", "length.2.bias", "context_scale", "rbf_inv_width")):
            values = 1 + 0.2 * values
        elif name.endswith("bias"):
            values *= 0.1
        elif name.endswith("weight") and "embedding" not in name:
            # With a gain of one, a deep stack makes all nodes alike and the answer tests nothing.
            values *= 0.6 / slot.shape[1] ** 0.5
        tensors[name] = values.bfloat16().float()
    torch.save({"format_version": 2, "model": settings | {"architecture": "ephris"}, "state_dict": tensors}, path)
