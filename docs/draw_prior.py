"""Draws docs/prior.png: `python docs/draw_prior.py`."""

import functools
from pathlib import Path

import jax
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from ephris_jax.prior.paper import draw
from ephris_jax.prior.sample import Bucket, PriorConfig

BUCKET = Bucket(1, 1, 80, 128, min_columns=8, columns=16, min_degree=1.5, max_degree=4, edges=512, classes=5)
SHOWN, DRAWN = 6, 60


def main() -> None:
    sampler = jax.jit(jax.vmap(functools.partial(draw, bucket=BUCKET, prior_config=PriorConfig())))
    batch = jax.device_get(sampler(jax.random.split(jax.random.key(0), DRAWN)))
    graphs = []
    for index in range(DRAWN):
        real = batch.node_mask[index]
        graph = nx.Graph(zip(batch.senders[index].tolist(), batch.receivers[index].tolist(), strict=True))
        graph = nx.Graph(graph.subgraph(range(real.sum())))
        labels = batch.labels[index][real]
        nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
        homophily = nx.attribute_assortativity_coefficient(graph, "label")
        graphs.append((homophily, graph, labels, batch.features[index][real]))
    graphs.sort(key=lambda drawn: drawn[0])

    figure = Figure(figsize=(12, 4.2), layout="constrained")
    style = {"cmap": "tab10", "vmin": 0, "vmax": 10}
    ranks = np.linspace(0, DRAWN - 1, SHOWN).astype(int)
    for rank, (above, below) in zip(ranks, figure.subplots(2, SHOWN).T, strict=True):
        homophily, graph, labels, features = graphs[rank]
        graph = graph.subgraph(max(nx.connected_components(graph), key=len))
        places = nx.kamada_kawai_layout(graph)
        nx.draw(
            graph, places, above, node_color=labels[list(graph)], node_size=12, width=0.3, edge_color="0.6", **style
        )
        above.set_title(f"homophily {homophily:.2f}", fontsize=10)
        scaled = (features - features.mean(0)) / np.maximum(features.std(0), 1e-6)
        below.scatter(*np.linalg.svd(scaled, full_matrices=False)[0].T[:2], c=labels, s=10, **style)
        below.set(xticks=[], yticks=[])
    figure.savefig(Path(__file__).with_name("prior.png"), dpi=80)


if __name__ == "__main__":
    main()
