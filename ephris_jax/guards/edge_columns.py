"""Edge columns that were filled in while the labels were, such as a chargeback flag on the known frauds' payments.

Each column is summed up for the nodes at either end, and then judged as a node column is.
"""

import dataclasses

import numpy as np
import scipy.sparse as sp

from ephris_jax.graph import Features, Graph, Labels, Target
from ephris_jax.guards import leaks, review
from ephris_jax.guards.sample import sample_rows
from ephris_jax.ops.arrays import extremes_by_group

_MOST_COLUMNS = 32  # of the edges, and of the nodes as witnesses
_NO_OWNER = -1


def misleading(graph: Graph, target: Target, labels: Labels, heeds_queries: bool) -> dict[int, str]:
    """Places among the edges' features, with the reason for leaving each out."""
    assert graph.edges.features is not None
    of_edges, own = graph.edges.features, graph.features
    if not of_edges.width or not of_edges.num_rows:
        return {}
    summaries = [_summaries(graph, column) for column in of_edges.table[:, :_MOST_COLUMNS].T]
    owners = np.repeat(np.arange(len(summaries)), [len(each) for each in summaries])
    table = np.column_stack([*(each for found in summaries for each in found), own.table[:, :_MOST_COLUMNS]])
    categorical = np.r_[of_edges.categorical[owners], own.categorical[:_MOST_COLUMNS]]
    words = np.tile(np.arange(of_edges.sparse.shape[1]), 2)
    features = dataclasses.replace(
        Features.from_matrix(table, categorical),
        sparse=_words_at_ends(graph, of_edges.sparse),
        sparse_names=of_edges.sparse_names[words],
        words=of_edges.words[words],
    )
    owners = np.r_[owners, np.full(table.shape[1] - len(owners), _NO_OWNER), of_edges.table.shape[1] + words]
    summed_up = graph.with_features(features)
    found = dict.fromkeys(leaks.copies_of_target(features, target)[0], "a copy of the label")
    if heeds_queries:
        found = review.set_while_labelling(summed_up, labels, sample_rows(summed_up, labels)).left_out | found
    return {int(owners[place]): reason for place, reason in found.items() if owners[place] != _NO_OWNER}


def _words_at_ends(graph: Graph, counts: sp.csr_array) -> sp.csr_array:
    """[N, 2V] ones: the words on the edges that a node starts, and on those that it ends."""
    entries, width = counts.tocoo(), counts.shape[1]
    places = graph.edges.ends[:, entries.row].ravel(), np.r_[entries.col, width + entries.col]
    # Booleans add as `or`.
    return sp.csr_array((np.tile(entries.data != 0, 2), places), (graph.num_nodes, 2 * width)).astype(np.float32)


def _summaries(graph: Graph, column: np.ndarray) -> list[np.ndarray]:
    """[N] each: the least and the greatest value on the edges that a node starts, and on those that it ends."""
    return [each for ends in graph.edges.ends for each in extremes_by_group(column, ends, graph.num_nodes)]
