"""Combines the hints by a Bayesian logistic regression on the context, whose prior and extra inputs are learned.

The evidence e[n, c] holds node n's hints for class c, learned functions of them, and the class's log share. The logits
are z[n, c] = w . e[n, c], where w maximises

    sum over the counted context of log softmax(z[n])[label of n]  -  1/2 sum_k precision_k (w_k - mean_k)^2.

A small network reads how well each hint agrees with the labels, and gives that mean and precision. The constant
factors below bring each of its inputs to about unit size. Stored weights were trained with them.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from ephris_jax.model.layer import Layer, gelu
from ephris_jax.ops.arrays import MASKED
from ephris_jax.ops.chunks import sum_chunks
from ephris_jax.ops.linalg import exact_products
from ephris_jax.task import Task

SHARE_GAIN = 3  # for shares and correlations, which lie within 1

_LEARNED_HINTS = 16
_SCORE_BOUND, _SPREAD_FLOOR = 6, 0.03
# Sizes enter as logarithms of their ratio to these, capped near the largest met in training.
_TYPICAL_CONTEXT, _TYPICAL_PER_CLASS, _TYPICAL_CLASSES = 100, 20, 4
_LOG_SIZE_CAP, _LOG_COVERAGE_FLOOR = 3, -6
_MIDDLE_LOG_PRECISION, _LOG_PRECISION_REACH = 3, 6
_NEWTON_STEPS = 2
_SOFTENING = 0.05
_HESSIAN_DAMPING = 1e-4


class Weighing(Layer):
    @nn.compact
    def __call__(self, task: Task, present: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Logits [N, C], and the evidence [N, C, *] that they weigh. `present` [C] marks the context's classes."""
        hints, hidden = task.hints, 2 * self.config.class_width
        assert hints is not None
        scores, labels = hints.scores * present[:, None], task.targets * hints.counted[:, None]
        counts, total = labels.sum(0), hints.counted.sum()
        spread = jnp.sqrt((scores**2 * task.node_mask[:, None, None]).sum((0, 1)) / task.node_mask.sum())
        class_agreement, agreement = _correlations(scores, labels, hints.counted)

        about_hints = SHARE_GAIN * jnp.concatenate([agreement, agreement - agreement.max(), spread])
        about_task = jnp.concatenate([about_hints, _log_sizes(total, present.sum(), task.node_mask.sum())])
        summary = gelu(self.dense(2 * hidden, name="summary_in")(about_task))
        summary = gelu(self.dense(2 * hidden, name="summary_out")(summary))

        log_share = jnp.log((counts + 0.5) / total * present.sum())[:, None] * present[:, None]
        scarcity = jax.lax.rsqrt(counts + 1)[:, None]
        about_class = jnp.concatenate([SHARE_GAIN * class_agreement, log_share, SHARE_GAIN * scarcity], 1)
        per_class = self.dense(hidden, gain=0.5, name="from_class")(about_class)
        per_class += self.dense(hidden, gain=0.5, name="from_summary")(summary)
        trust = 2 * nn.sigmoid(self.dense(scores.shape[-1], gain=0.3, name="trust")(gelu(per_class)))
        scores = jnp.clip(scores / (spread + _SPREAD_FLOOR), -_SCORE_BOUND, _SCORE_BOUND)

        learned = LearnedHints(self.config, self.execution, name="learned").in_pieces(
            lambda layer, scores, statistics: layer(scores * trust, statistics, per_class, present),
            scores,
            hints.node_statistics,
            size=self.execution.rows(len(present) * hidden),
        )
        evidence = jnp.concatenate([scores, learned, jnp.broadcast_to(log_share, (*labels.shape, 1))], -1)
        mean = self.dense(evidence.shape[-1], gain=0.1, bias=0.15, name="prior_mean")(summary).astype(jnp.float32)
        unbounded = self.dense(evidence.shape[-1], gain=0.1, name="prior_precision")(summary).astype(jnp.float32)
        precision = jnp.exp(_MIDDLE_LOG_PRECISION + _LOG_PRECISION_REACH * jnp.tanh(unbounded / 3))
        return _regress(evidence, labels, present, mean, precision, self.execution.rows(evidence[0].size)), evidence


class LearnedHints(Layer):
    """Nonlinear functions of a node's hints. Like them, they do not see the node's label."""

    @nn.compact
    def __call__(self, scores: jax.Array, statistics: jax.Array, per_class: jax.Array, present: jax.Array) -> jax.Array:
        width = per_class.shape[-1]
        from_node = self.dense(width, gain=0.5, name="from_node")(statistics)[:, None]
        hidden = gelu(self.dense(width, gain=0.7, name="from_scores")(scores) + from_node + per_class)
        from_classes = self.dense(width, gain=0.5, name="from_classes")(pool_classes(hidden, present))
        hidden = gelu(self.dense(width, name="hidden")(hidden) + from_classes)
        return self.dense(_LEARNED_HINTS, gain=0.3, name="output")(hidden)


def class_mean(state: jax.Array, present: jax.Array) -> jax.Array:
    """[N, C, d] to [N, 1, d]."""
    return jnp.where(present[:, None], state, 0).sum(1, keepdims=True) / present.sum().astype(state.dtype)


def pool_classes(state: jax.Array, present: jax.Array) -> jax.Array:
    """[N, C, d] to the mean and the maximum over the classes, [N, 1, 2d]."""
    highest = jnp.where(present[:, None], state, MASKED).max(1, keepdims=True)
    return jnp.concatenate([class_mean(state, present), highest], -1)


def _correlations(scores: jax.Array, labels: jax.Array, counted: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Of each hint with the labels, on the counted context: for each class [C, K], and over all of them [K]."""
    centred = (labels - labels.sum(0) / counted.sum()) * counted[:, None]
    products, squares = (scores * centred[..., None]).sum(0), (scores**2 * counted[:, None, None]).sum(0)
    variances = (centred**2).sum(0)[:, None]
    per_class = products * jax.lax.rsqrt(squares * variances + 1e-6)
    return per_class, products.sum(0) * jax.lax.rsqrt(squares.sum(0) * variances.sum() + 1e-6)


def _log_sizes(labelled: jax.Array, classes: jax.Array, nodes: jax.Array) -> jax.Array:
    ratios = labelled / _TYPICAL_CONTEXT, labelled / classes / _TYPICAL_PER_CLASS, classes / _TYPICAL_CLASSES
    coverage = jnp.log(labelled / nodes).clip(_LOG_COVERAGE_FLOOR) / 2 + 1
    return jnp.append(jnp.log(jnp.stack(ratios)).clip(max=_LOG_SIZE_CAP) / 2, coverage)


def _regress(
    evidence: jax.Array,
    labels: jax.Array,
    present: jax.Array,
    mean: jax.Array,
    precision: jax.Array,
    rows_per_piece: int | None,
) -> jax.Array:
    """The logits after a few Newton steps on the weights, from the mean of their prior."""
    weights = mean
    with exact_products():
        for _ in range(_NEWTON_STEPS):
            derivatives = functools.partial(_likelihood_derivatives, weights, present)
            gradient, hessian = sum_chunks(derivatives, evidence, labels, size=rows_per_piece)
            hessian += jnp.diag(precision + _HESSIAN_DAMPING * jnp.diag(hessian))
            weights += jax.scipy.linalg.solve(hessian, gradient - precision * (weights - mean), assume_a="pos")
    return (evidence * weights).sum(-1)


def _likelihood_derivatives(
    weights: jax.Array, present: jax.Array, evidence: jax.Array, labels: jax.Array
) -> tuple[jax.Array, jax.Array]:
    counted = labels.sum(1, keepdims=True)
    probabilities = jax.nn.softmax(jnp.where(present, (evidence * weights).sum(-1), MASKED))
    gradient = (evidence * (labels - counted * probabilities)[..., None]).sum((0, 1))
    # Curvature from softened probabilities keeps a step short where the start is sure and wrong.
    softened = (1 - _SOFTENING) * probabilities + _SOFTENING * present / present.sum()
    softened = jax.lax.stop_gradient(softened)[..., None]
    centred = (evidence - (softened * evidence).sum(1, keepdims=True)) * jnp.sqrt(softened * counted[..., None])
    return gradient, jnp.einsum("nci,ncj->ij", centred, centred)
