"""The values behind `:small` (minutes on one GPU) and `:tiny` (a laptop), for both stages."""

from dataclasses import replace

from ephris_jax.config import ModelConfig
from ephris_jax.prior.sample import Bucket, PriorConfig
from ephris_jax.training.recipe import Recipe


def _bucket(weight: float, graphs_per_pass: int, nodes: int, columns: int) -> Bucket:
    return Bucket(
        weight=weight,
        graphs_per_pass=graphs_per_pass,
        min_nodes=nodes // 2,
        nodes=nodes,
        min_columns=2,
        columns=columns,
        min_degree=1.5,
        max_degree=32,
        edges=32 * nodes,
        dense=True,
        prior="wide",
    )


SMALL_STAGE1 = Recipe(
    stage=1,
    model=ModelConfig(
        width=64,
        set_heads=4,
        column_latents=32,
        refinement_blocks=2,
        icl_layers=6,
        expansion=2,
        scaling_width=16,
        preprocessing="robust",
        hints=True,
    ),
    prior=PriorConfig(min_context_share=0.04, max_context_share=0.9),
    buckets=(_bucket(1, 48, nodes=248, columns=16), _bucket(1, 48, nodes=504, columns=12)),
    num_steps=10_000,
    batch_size=48,
    muon_rate=1.5e-3,
    adamw_rate=1.5e-3,
    final_rate=2e-4,
    warmup_share=0.02,
    decay="linear",
    decay_share=0.7,
    weight_decay=0.05,
    clip_norm=1.0,
    remat=False,
    log_every=100,
    checkpoint_every=2_000,
)
SMALL_STAGE2 = replace(
    SMALL_STAGE1,
    stage=2,
    buckets=(*SMALL_STAGE1.buckets, _bucket(2, 8, nodes=3064, columns=16)),
    num_steps=500,
    muon_rate=2e-4,
    adamw_rate=2e-4,
    final_rate=0.0,
    warmup_share=0.05,
)

TINY_STAGE1 = replace(
    SMALL_STAGE1,
    model=replace(
        SMALL_STAGE1.model,
        width=16,
        set_heads=2,
        graph_heads=4,
        column_latents=8,
        global_nodes=4,
        refinement_blocks=1,
        refinement_layers=1,
        icl_layers=2,
        token_columns=8,
        class_width=16,
        class_layers=2,
    ),
    buckets=(_bucket(1, 8, nodes=124, columns=8),),
    num_steps=300,
    batch_size=8,
    muon_rate=4e-3,
    adamw_rate=4e-3,
    warmup_share=0.05,
    log_every=20,
    checkpoint_every=100,
)
TINY_STAGE2 = replace(
    TINY_STAGE1,
    stage=2,
    buckets=(_bucket(1, 4, nodes=252, columns=8),),
    num_steps=40,
    muon_rate=5e-4,
    adamw_rate=5e-4,
    final_rate=0.0,
)
