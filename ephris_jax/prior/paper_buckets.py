"""The paper's table of graph sizes, cut into a few padded shapes."""

import math
from itertools import pairwise

from ephris_jax.prior.sample import Bucket

# What one pass holds on an 80 GB GPU, with each block rematerialised.
_CELLS_PER_PASS = 2**20
_NODES_PER_PASS = 2**15


def _cover(
    column_cuts: dict[tuple[int, int], tuple[int, ...]], max_degree: float, max_edges: int
) -> tuple[Bucket, ...]:
    """One bucket for each range of nodes and each step of its column cuts, weighted so that both are log-uniform."""
    node_span = sum(math.log(high / low) for low, high in column_cuts)
    buckets = []
    for (min_nodes, nodes), cuts in column_cuts.items():
        # A whole number c stands for [c, c + 1), and a cut belongs to the bucket below it.
        bounds = (cuts[0], *(cut + 1 for cut in cuts[1:]))
        for low, high in pairwise(bounds):
            columns = high - 1
            buckets.append(
                Bucket(
                    weight=math.log(nodes / min_nodes) / node_span * math.log(high / low, bounds[-1] / bounds[0]),
                    graphs_per_pass=max(1, min(_CELLS_PER_PASS // (nodes * columns), _NODES_PER_PASS // nodes)),
                    min_nodes=min_nodes,
                    nodes=nodes,
                    min_columns=low,
                    columns=columns,
                    min_degree=1.5,
                    max_degree=max_degree,
                    edges=min(round(nodes * max_degree), max_edges),
                    dense=nodes <= 4096,
                )
            )
    return tuple(buckets)


STAGE1 = _cover({(512, 1024): (2, 8, 16, 32, 64, 128)}, max_degree=500, max_edges=2**19)

# The last cut is the paper's min(1024, 2^21 / N) at the range's largest N.
STAGE2 = _cover(
    {
        (128, 512): (2, 128, 1024),
        (512, 2048): (2, 128, 1024),
        (2048, 4096): (2, 64, 512),
        (4096, 16384): (2, 32, 128),
    },
    max_degree=256,
    max_edges=2**19,
)
