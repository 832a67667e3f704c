"""Closed-form class scores that go in beside the labels. Each is linear in the nodes and edges.

A context node's scores never read its own label, beyond a choice of penalty or of tree count for the whole graph.
The network can therefore tell, on the context, how good each hint is.
"""

from ephris_jax.encoding.copies import count_once
from ephris_jax.encoding.hints import kernel
from ephris_jax.encoding.hints.folds import NUM_FOLDS, Folds
from ephris_jax.encoding.hints.logistic import logistic
from ephris_jax.encoding.hints.propagation import count_labels, link_regression, page_rank
from ephris_jax.encoding.hints.ridge import leverage, likelihood_weights, ridge, weighted_ridge
from ephris_jax.encoding.hints.trees import Candidates, boosted_trees
from ephris_jax.encoding.hints.views import Designs, Views, build_views
from ephris_jax.ops.arrays import Array, floats, map_matrices, map_slices, namespace, run_tasks
from ephris_jax.ops.neighbours import Neighbours
from ephris_jax.task import Hints

__all__ = ["HINT_NAMES", "NUM_NODE_STATISTICS", "SCORE_BOUND", "Views", "build_views", "compute_hints"]

HINT_NAMES = (
    *Designs._fields,
    *("one_hop_labels", "two_hop_labels", "page_rank", "links"),
    *("logistic", "surroundings", "expected_neighbours"),
    *("trees", "graph_trees"),
)
NUM_NODE_STATISTICS = 8

SCORE_BOUND, _STATISTIC_BOUND = 2, 4
_ONE_HOP_SMOOTHING, _TWO_HOP_SMOOTHING = 1.0, 0.2  # imagined labels, added to those that a node's shares divide by
_LABEL_WEIGHT, _STRUCTURE_WEIGHT, _FEATURE_WEIGHT = 2, 0.2, 0.7  # of the blocks in the surroundings' design
_OWN_PENALTY, _SURROUNDINGS_PENALTY, _EXPECTED_PENALTY = 0.05, 0.5, 1.0
_KERNEL_SMOOTHED_COLUMNS = 64  # smoothing leaves little in the later ones
_HALF_WEIGHT_LABELS = 2  # a node with this many labelled neighbours weighs half, in `expected_neighbours`


def compute_hints(
    views: Views, neighbours: Neighbours, targets: Array, distinct: Array, screened: Candidates | None = None
) -> Hints:
    """`targets` [N, C] is one-hot on the context, and zero elsewhere.

    `distinct` [N] is the context without its near copies, and `screened` holds more columns for the trees.
    """
    xp, context = namespace(targets), targets.any(1)
    counted = distinct & count_once(views.fingerprints, targets, distinct, neighbours.degree, views.seeds)
    # A copy has edges of its own, so its label still travels along them.
    all_folds, counted_folds = (Folds.split(targets, views.seeds, usable) for usable in (context, counted))

    by_column, allowed = _tree_candidates(views, screened)
    found = run_tasks(
        xp,
        {
            "kernel": lambda: _kernel_hint(views, targets, counted),
            "ridge": lambda: map_matrices(lambda design: ridge(design, targets, counted, views.seeds), views.designs),
            "trees": lambda: map_slices(lambda own: boosted_trees(by_column, own, counted_folds, views.seeds), allowed),
            "in folds": lambda: _regress_in_folds(views, neighbours, targets, all_folds, counted_folds),
            "links": lambda: link_regression(neighbours, views.designs.features, views.node_mask, counted_folds),
            "page rank": lambda: page_rank(neighbours, all_folds),
            "leverage": lambda: [
                leverage(design, counted) for design in (views.designs.features, views.designs.fourier)
            ],
        },
    )
    linear = Designs(*found["ridge"])
    one_hop, two_hops = count_labels(neighbours, targets)
    others_shares = (targets.sum(0) - targets) / floats(context.sum() - context).clip(1)[:, None]
    scores = [
        # Fourier features find a rule on a column or two, and a kernel a smooth one on many. The labels choose.
        *linear._replace(fourier=_blend([linear.fourier, *found["kernel"]], targets, counted)),
        _excess_share(one_hop, others_shares, _ONE_HOP_SMOOTHING),
        _excess_share(two_hops, others_shares, _TWO_HOP_SMOOTHING),
        found["page rank"],
        found["links"],
        *found["in folds"],
        *found["trees"],
    ]
    statistics = _node_statistics(views, neighbours, found["leverage"], one_hop.sum(1), two_hops.sum(1), counted)
    real = views.node_mask[:, None]
    return Hints(
        xp.stack(scores, -1).clip(-SCORE_BOUND, SCORE_BOUND) * real[..., None],
        statistics.clip(-_STATISTIC_BOUND, _STATISTIC_BOUND) * real,
        counted,
    )


def _kernel_hint(views: Views, targets: Array, counted: Array) -> list[Array]:
    """None for a large graph."""
    if len(targets) > kernel.MOST_NODES:
        return []
    blocks = views.designs.features, _FEATURE_WEIGHT * views.designs.two_hops[:, :_KERNEL_SMOOTHED_COLUMNS]
    return [kernel.kernel_ridge(namespace(targets).concatenate(blocks, 1), targets, counted, views.seeds)]


def _blend(rivals: list[Array], targets: Array, counted: Array) -> Array:
    xp, weight = namespace(targets), floats(counted)
    errors = ((xp.stack(rivals) - (targets - weight @ targets / weight.sum())) ** 2).sum(-1) @ weight
    return xp.tensordot(likelihood_weights(errors, weight.sum()), xp.stack(rivals), 1)


def _tree_candidates(views: Views, screened: Candidates | None) -> Candidates:
    """For both tree hints: the one on a node's own columns, and the one that adds its surroundings."""
    xp = namespace(views.tree_columns)
    allowed = xp.broadcast_to(views.tree_masks[:, None], (2, NUM_FOLDS, len(views.tree_columns)))
    if screened is None:
        return Candidates(views.tree_columns, allowed)
    allowed = xp.concatenate([allowed, xp.stack([screened.allowed] * 2)], -1)
    return Candidates(xp.concatenate([views.tree_columns, screened.by_column]), allowed)


def _excess_share(counts: Array, shares: Array, smoothing: float) -> Array:
    """How far each class's share of `counts` [N, C] lies above its share of the whole context."""
    total = counts.sum(1, keepdims=True).clip(0)
    return (counts - total * shares) / (total + smoothing)


def _regress_in_folds(
    views: Views, neighbours: Neighbours, targets: Array, every: Folds, counted: Folds
) -> list[Array]:
    """A node's label from its features, and from all that surrounds it; its neighbours' labels from its features.

    A node's label is an input of its neighbours' rows, so each fold counts the labels afresh.
    """
    xp = namespace(targets)
    label_free = [
        _STRUCTURE_WEIGHT * views.structure,
        _FEATURE_WEIGHT * views.leading,
        _FEATURE_WEIGHT * views.smoothed,
    ]

    def fit(one_hop: Array, two_hops: Array, training: Array) -> tuple[Array, ...]:
        sums, count = one_hop[:, :-1], one_hop[:, -1]
        near = sums / (count[:, None] + _ONE_HOP_SMOOTHING)
        far = two_hops[:, :-1] / (two_hops[:, -1:].clip(0) + _TWO_HOP_SMOOTHING)
        surroundings = xp.concatenate([_LABEL_WEIGHT * near, _LABEL_WEIGHT * far, *label_free], 1)
        weight = count / (count + _HALF_WEIGHT_LABELS)
        return (
            logistic(views.leading, targets, training, _OWN_PENALTY),
            logistic(surroundings, targets, training, _SURROUNDINGS_PENALTY),
            weighted_ridge(views.leading, sums / count.clip(1)[:, None], weight, _EXPECTED_PENALTY),
        )

    by_fold = [
        array.swapaxes(0, 1) for array in (*count_labels(neighbours, every.targets_and_counts()), counted.training)
    ]
    return [every.out_of_fold(scores.swapaxes(0, 1)) for scores in map_slices(fit, *by_fold)]


def _node_statistics(
    views: Views,
    neighbours: Neighbours,
    leverages: list[Array],
    one_hop_labels: Array,
    two_hop_labels: Array,
    counted: Array,
) -> Array:
    """[N, 8]. Each is shifted and scaled to about unit size, and capped near the largest met in training."""
    xp = namespace(counted)
    log_degree = xp.log1p(neighbours.degree)

    def beyond_context(values: Array) -> Array:
        return values - (values * counted).sum() / floats(counted.sum())

    statistics = {
        "degree": log_degree.clip(max=5.5) / 1.5 - 1,
        "degree, against the context's": beyond_context(log_degree),
        "labelled neighbours": xp.log1p(one_hop_labels).clip(max=5) - 1,
        "their share": 2 * one_hop_labels / neighbours.degree.clip(1),
        "labels at two hops": xp.log(two_hop_labels.clip(0, 10) + 0.05) / 2,
        "unusual features": beyond_context(xp.log(leverages[0] + 1e-4)),
        "unusual columns": beyond_context(xp.log(leverages[1] + 1e-4)),
        "clustering": views.structure[:, -1] / 2,
    }
    return xp.stack(list(statistics.values()), -1)
