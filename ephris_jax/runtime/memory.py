"""Works out what a graph needs before it runs, and refuses what cannot fit."""

import dataclasses

import jax

from ephris_jax.config import ModelConfig
from ephris_jax.errors import DoesNotFitError
from ephris_jax.limits import available_memory

# A piece of this many numbers stays in a CPU's cache, and fills an accelerator.
_CPU_CHUNK, _ACCELERATOR_CHUNK = 1 << 20, 1 << 29
_CHUNKS_PER_DEVICE = 64
_HINT_WIDTH, _LEAST_HINT_WIDTH = 256, 32
_HINT_CELLS = 1 << 26


@dataclasses.dataclass(frozen=True)
class Size:
    nodes: int
    tokens: int  # of each node
    edges: int  # directed
    classes: int
    runs_trunk: bool = True


def hint_width(num_nodes: int) -> int:
    """Columns in each of the hints' regressions. It halves with each doubling above 262,144 nodes, to bound memory."""
    width = _HINT_WIDTH
    while width > _LEAST_HINT_WIDTH and width * num_nodes > _HINT_CELLS:
        width //= 2
    return width


def needed_bytes(config: ModelConfig, size: Size, item_size: int) -> int:
    """The arrays that chunking cannot shrink. The factors are fitted to measured peaks at millions of nodes."""
    per_node, per_edge = 0, 16
    if size.runs_trunk:
        per_node += size.tokens * (config.width * item_size + 12) + config.node_width * (18 + 8 * item_size)
        per_edge += 8 * config.graph_heads + config.node_width // 2 - 8
    if config.hints:
        per_node += 40 * hint_width(size.nodes) + (4 + 5 * item_size) * size.classes * config.class_width
    return size.nodes * per_node + size.edges * per_edge


def check_fits(config: ModelConfig, size: Size, item_size: int, device: jax.Device) -> None:
    statistics = device.memory_stats()
    free = statistics["bytes_limit"] - statistics["bytes_in_use"] if statistics else available_memory()
    if (needed := needed_bytes(config, size, item_size)) > free:
        raise DoesNotFitError(
            f"{size.nodes:,} nodes with {size.tokens:,} tokens each, {size.edges // 2:,} edges and {size.classes} "
            f"classes need about {needed / 1e9:.1f} GB, and the {device.platform} has {free / 1e9:.1f} GB free"
        )


def chunk_size(device: jax.Device) -> int:
    """Depends on the device and not on its load, so that compiled programs are found again."""
    statistics = device.memory_stats()
    return min(_ACCELERATOR_CHUNK, statistics["bytes_limit"] // _CHUNKS_PER_DEVICE) if statistics else _CPU_CHUNK
