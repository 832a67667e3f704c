"""Stage 1: many small graphs. The sizes are `paper` (the default), `small` for one GPU and `tiny` for a laptop."""

from ml_collections import ConfigDict

from ephris_jax.config import ModelConfig
from ephris_jax.configs import small
from ephris_jax.prior import paper_buckets
from ephris_jax.prior.sample import PriorConfig
from ephris_jax.training.config_file import choose, to_config
from ephris_jax.training.recipe import Recipe

PAPER = Recipe(
    stage=1,
    model=ModelConfig(),
    prior=PriorConfig(min_context_share=0.3, max_context_share=0.9),
    buckets=paper_buckets.STAGE1,
    num_steps=50_000,
    batch_size=64,
    muon_rate=8e-4,
    adamw_rate=8e-4,
    final_rate=4e-5,
    warmup_share=0.02,
)
SIZES = {"paper": PAPER, "small": small.SMALL_STAGE1, "tiny": small.TINY_STAGE1}


def get_config(size: str = "paper") -> ConfigDict:
    return to_config(choose(SIZES, size))
