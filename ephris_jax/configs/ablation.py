"""The paper's ablations: 5,000 updates of stage 1 with one part changed, as in `ablation.py:no_global_nodes`."""

from dataclasses import replace

from ml_collections import ConfigDict

from ephris_jax.configs import stage1
from ephris_jax.training.config_file import choose, to_config

FULL = replace(stage1.PAPER, num_steps=5_000, warmup_share=0.05)
ABLATIONS = {
    "full": FULL,
    "uniform_neighbours": replace(FULL, model=replace(FULL.model, uniform_neighbours=True)),
    "no_key_count_scaling": replace(FULL, model=replace(FULL.model, scale_by_key_count=False)),
    "context_only_gathers": replace(FULL, model=replace(FULL.model, gather_context_only=True)),
    "no_broadcast": replace(FULL, model=replace(FULL.model, broadcast_after_messages=False)),
    "no_global_nodes": replace(FULL, model=replace(FULL.model, global_nodes=0)),
    "degree_mixing_only": replace(FULL, prior=replace(FULL.prior, dynamics=("degree_mixing",))),
    "diffusion_only": replace(FULL, prior=replace(FULL.prior, dynamics=("diffusion",))),
    "cascade_only": replace(FULL, prior=replace(FULL.prior, dynamics=("cascade",))),
    "no_propagation": replace(FULL, prior=replace(FULL.prior, dynamics=())),
    "no_embeddings": replace(FULL, prior=replace(FULL.prior, embeddings=False)),
}


def get_config(name: str = "full") -> ConfigDict:
    return to_config(replace(choose(ABLATIONS, name), description=f"Ephris, ablation {name}"))
