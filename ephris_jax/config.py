"""Everything that a checkpoint must say for its network to be rebuilt."""

import dataclasses

from ephris_jax.errors import EphrisError


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The defaults are the paper's network."""

    width: int = 128
    set_heads: int = 8
    graph_heads: int = 8
    column_latents: int = 128
    node_latents: int = 4
    global_nodes: int = 8
    refinement_blocks: int = 3
    refinement_layers: int = 2
    icl_layers: int = 10
    expansion: int = 4
    scaling_width: int = 64
    class_slots: int = 10
    input_clip: float = 8.0
    bump_centres: tuple[float, ...] = tuple(-3 + 6 * index / 7 for index in range(8))
    bump_inverse_width: float = 7 / 6

    # The paper's ablations of the network; the fifth is `global_nodes=0`.
    uniform_neighbours: bool = False
    scale_by_key_count: bool = True
    gather_context_only: bool = False
    broadcast_after_messages: bool = True

    # Additions to the paper.
    preprocessing: str = "paper"
    token_columns: int = 16  # `robust` reduces wider features to this many tokens a node
    max_key_count: int = 0  # larger counts are read as this one; 0 for no cap
    hints: bool = False
    class_width: int = 32
    class_layers: int = 4

    def __post_init__(self) -> None:
        may_be_zero = {"global_nodes", "refinement_blocks", "max_key_count", "class_layers"}
        for field in dataclasses.fields(self):
            least = 0 if field.name in may_be_zero else 1
            if field.type is int and getattr(self, field.name) < least:
                raise EphrisError(f"model.{field.name} must be at least {least}, not {getattr(self, field.name)}")
        if self.width % self.set_heads:
            raise EphrisError(f"model.set_heads ({self.set_heads}) must divide model.width ({self.width})")
        if self.node_width % self.graph_heads:
            raise EphrisError(f"model.graph_heads ({self.graph_heads}) must divide the node width ({self.node_width})")
        if self.preprocessing not in ("paper", "robust"):
            raise EphrisError(f"model.preprocessing must be 'paper' or 'robust', not {self.preprocessing!r}")
        if self.hints and self.preprocessing != "robust":
            raise EphrisError("model.hints needs model.preprocessing='robust'")
        # JSON gives a list, and a config must be hashable to key compiled programs.
        object.__setattr__(self, "bump_centres", tuple(self.bump_centres))

    @property
    def node_width(self) -> int:
        return self.width * self.node_latents
