"""Stage 2: larger graphs, from stage 1's weights. The sizes are `paper` (the default), `small` and `tiny`."""

from ml_collections import ConfigDict

from ephris_jax.configs import small, stage1
from ephris_jax.prior import paper_buckets
from ephris_jax.prior.sample import PriorConfig
from ephris_jax.training.config_file import choose, to_config
from ephris_jax.training.recipe import Recipe

PAPER = Recipe(
    stage=2,
    model=stage1.PAPER.model,
    prior=PriorConfig(min_context_share=0.8, max_context_share=0.8),
    buckets=paper_buckets.STAGE2,
    num_steps=10_000,
    batch_size=64,
    muon_rate=4e-5,
    adamw_rate=1e-5,
    final_rate=1e-5,
    warmup_share=0.05,
    log_every=10,
    checkpoint_every=50,
)
SIZES = {"paper": PAPER, "small": small.SMALL_STAGE2, "tiny": small.TINY_STAGE2}


def get_config(size: str = "paper") -> ConfigDict:
    return to_config(choose(SIZES, size), stage1=stage1.SIZES[size])
