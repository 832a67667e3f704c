"""Hints from what a plain graph drops: the edges' direction, types, columns and repeats, and the nodes' types.

The network was trained on plain graphs, and weighs each hint by its agreement with the labels. So a relation's scores
are mixed into the plain hint that they refine, as far as they predict held-out labels better (`stacking`).
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ephris_jax.encoding.hints import HINT_NAMES, SCORE_BOUND, Views
from ephris_jax.encoding.hints.folds import Folds
from ephris_jax.encoding.hints.ridge import ridge
from ephris_jax.encoding.hints.trees import boosted_trees
from ephris_jax.encoding.node_types import NodeTypes
from ephris_jax.encoding.relations.designs import RelationDesigns, build_designs
from ephris_jax.encoding.relations.edge_columns import has_relations, read_edge_columns
from ephris_jax.encoding.relations.links import regress_on_links
from ephris_jax.encoding.relations.pairs import directions
from ephris_jax.encoding.relations.votes import best_votes, regress_on_votes
from ephris_jax.encoding.relations.weightings import weigh_edges
from ephris_jax.encoding.screening import Pool, screen
from ephris_jax.encoding.stacking import Admission, advantage, enough_labels, improve, lean_on, mix
from ephris_jax.graph import Graph
from ephris_jax.ops.arrays import one_hot, run_tasks
from ephris_jax.task import Hints

__all__ = ["Relations", "build_relations", "has_relations", "refine_hints"]


class Relations(NamedTuple):
    """All that needs no labels."""

    weightings: list[sp.csr_array]
    unweighted: list[sp.csr_array]  # one for each direction
    designs: RelationDesigns
    node_types: np.ndarray  # [N] codes from 0


def build_relations(graph: Graph, views: Views, width: int, seed: int) -> Relations:
    """`views` are the plain graph's, without padding."""
    sides, columns = directions(graph), read_edge_columns(graph)
    weightings, types = weigh_edges(sides, columns), NodeTypes.of(graph.node_types, graph.num_nodes).codes
    designs = build_designs(sides, columns, weightings, types, views, width, seed)
    matrices = [matrix for group in weightings for matrix in group.matrices]
    return Relations(matrices, weightings[0].matrices, designs, types)


def refine_hints(hints: Hints, relations: Relations, views: Views, targets: np.ndarray, for_network: bool) -> Hints:
    scores, counted = hints.scores.copy(), hints.counted
    plain = mix(scores, targets, counted)
    for name, rivals in _rivals(relations, views, targets, counted, Admission(plain, targets, counted)).items():
        place = HINT_NAMES.index(name)
        scores[..., place] = improve(scores[..., place], rivals, targets, counted, signed=name.endswith("_labels"))
    if for_network:
        # Leaning on the mixture costs variety. It pays as far as the relations help, and beside unlabelled types.
        mixture = mix(scores, targets, counted)
        all_types_labelled = len(np.unique(relations.node_types[counted])) == relations.node_types.max() + 1
        weight = advantage(mixture, plain, targets, counted) if all_types_labelled else 1
        scores = lean_on(mixture, scores, targets, counted, weight * enough_labels(counted))
    return hints._replace(scores=scores.clip(-SCORE_BOUND, SCORE_BOUND))


def _rivals(
    relations: Relations, views: Views, targets: np.ndarray, counted: np.ndarray, admission: Admission
) -> dict[str, list[np.ndarray]]:
    """The admitted scores [N, C], under the name of the hint that they may improve."""
    designs, seeds = relations.designs, views.seeds
    folds = Folds.split(targets, seeds, counted)

    def ridges(matrices: list[np.ndarray]) -> list[np.ndarray]:
        return [ridge(design, targets, counted, seeds) for design in matrices]

    def trees() -> list[np.ndarray]:
        columns = np.hstack([designs.columns, views.tree_columns[views.tree_masks[1]].T])
        labels = one_hot((targets - targets[counted].mean(0)).argmax(1), targets.shape[1]) * counted[:, None]
        picked = screen(Pool(columns, sp.csr_array((len(columns), 0))), labels, seeds)
        return [boosted_trees(picked.by_column, picked.allowed, folds, seeds)]

    near, far = (best_votes(relations.weightings, hops, targets, admission) for hops in (1, 2))
    tasks = {
        "links": lambda: regress_on_links(designs.links, views.designs.features, folds),
        "graph_trees": trees,
        "position": lambda: ridges(designs.positions),
        "neighbours": lambda: ridges(designs.neighbours),
        "graph_fourier": lambda: ridges(designs.summaries),
        "surroundings": lambda: [regress_on_votes(near, far, relations.unweighted, views, targets, folds)],
    }
    found = {
        name: [rival for rival in rivals if admission.margin(rival) > 0]
        for name, rivals in run_tasks(np, tasks).items()
    }
    return found | {"one_hop_labels": [vote.scores for vote in near], "two_hop_labels": [vote.scores for vote in far]}
