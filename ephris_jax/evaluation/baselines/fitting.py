"""Full-batch training with early stopping, as one compiled loop."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp

from ephris_jax.evaluation.baselines.inputs import Standardiser, feature_matrix
from ephris_jax.evaluation.baselines.layers import GraphModule, Matrix, Settings
from ephris_jax.evaluation.baselines.networks import ARCHITECTURES, UNDECAYED
from ephris_jax.evaluation.baselines.operators import SparseMatrix
from ephris_jax.graph import Amounts, Graph, Target
from ephris_jax.runtime.programs import LONG_RUN_OPTIONS

MAX_EPOCHS = 2500


class _Best(NamedTuple):
    epoch: Any
    score: Any
    loss: Any
    answers: jax.Array


class NetworkLearner:
    """One kind of network on one graph."""

    def __init__(self, name: str, graph: Graph) -> None:
        matrix = feature_matrix(graph.features)
        network, normalise = ARCHITECTURES[name]
        self._x = SparseMatrix.from_scipy(matrix) if sp.issparse(matrix) else jnp.asarray(matrix)
        self._operator = SparseMatrix.from_scipy(normalise(graph.adjacency))
        # The programs end with this learner: they are specific to a graph, and a long search would pile up thousands.
        self._fit = jax.jit(
            functools.partial(_fit, network), static_argnames="outputs", compiler_options=LONG_RUN_OPTIONS
        )

    def fit(self, choices: Mapping[str, Any], context: Target, validation: Any, seed: int) -> np.ndarray:
        """[N, C] log-probabilities, or [N, 1] amounts, at the best epoch."""
        # Threefry keys would add 0.3 s to the compilation of GCN on a CPU, and 0.8 s to that of GCNII.
        settings, key = Settings(**choices), jax.random.key(seed, impl="unsafe_rbg")
        train = functools.partial(self._fit, settings, key, self._x, self._operator)
        count = self._x.shape[0]
        if isinstance(context, Amounts):
            scale = Standardiser.of(context.values)
            scores = (scale(part.values_by_node(count)).astype(np.float32) for part in (context, validation))
            return scale.undo(train(*scores, outputs=1))
        codes = (part.codes_by_node(count).astype(np.int32) for part in (context, validation))
        return np.asarray(train(*codes, outputs=len(context.classes)))


def _fit(
    kind: type[GraphModule],
    settings: Settings,
    key: jax.Array,
    x: Matrix,
    operator: SparseMatrix,
    context: jax.Array,
    validation: jax.Array,
    outputs: int,
) -> jax.Array:
    """`context` and `validation` are [N] classes, with -1 elsewhere; or for one output amounts, with NaN."""
    loss = _squared_error if outputs == 1 else _log_loss
    params_key, dropout_key = jax.random.split(key)
    params = kind(settings, operator, outputs).init(params_key, x)["params"]
    decayed = {name: name not in UNDECAYED for name in params}
    optimiser = optax.chain(optax.add_decayed_weights(settings.decay, decayed), optax.adam(settings.rate))

    def predict(params: Any, epoch: int, **rngs: jax.Array) -> jax.Array:
        network = kind(dataclasses.replace(settings, epoch=epoch), operator, outputs)
        scores = cast(jax.Array, network.apply({"params": params}, x, rngs=rngs))
        return scores if outputs == 1 else jax.nn.log_softmax(scores)

    def run_epoch(state: Any) -> Any:
        epoch, params, moments, best = state
        epoch_key = jax.random.fold_in(dropout_key, epoch)
        gradient = jax.grad(lambda params: loss(context, predict(params, epoch, dropout=epoch_key)))(params)
        updates, moments = optimiser.update(gradient, moments, params)
        # Adam would scale the decay up to a full step, and erase the layers that have yet to join in.
        is_early = epoch < settings.local_epochs
        updates = jax.tree.map(lambda step, slope: jnp.where(is_early & (slope == 0), 0, step), updates, gradient)
        params = optax.apply_updates(params, updates)
        answers = predict(params, epoch)
        now = _Best(epoch, validation_score(validation, answers), loss(validation, answers), answers)
        # Few validation nodes tie often. A lower loss breaks the tie, but only a higher score renews the patience.
        higher = jnp.isfinite(now.loss) & (now.score > best.score)
        better = higher | ((now.score == best.score) & (now.loss < best.loss))
        now = now._replace(epoch=jnp.where(higher, epoch, best.epoch))
        return epoch + 1, params, moments, jax.tree.map(lambda new, old: jnp.where(better, new, old), now, best)

    def unfinished(state: Any) -> jax.Array:
        epoch, *_, best = state
        return (epoch < MAX_EPOCHS) & (epoch - jnp.maximum(best.epoch, settings.local_epochs) <= settings.patience)

    worst = jnp.float32(jnp.inf)
    nothing = _Best(jnp.int32(0), -worst, worst, jnp.full((len(context), outputs), jnp.nan))
    *_, best = jax.lax.while_loop(unfinished, run_epoch, (jnp.int32(0), params, optimiser.init(params), nothing))
    return best.answers


def _squared_error(amounts: jax.Array, answers: jax.Array) -> jax.Array:
    known = ~jnp.isnan(amounts)
    return (known * (answers[:, 0] - jnp.nan_to_num(amounts)) ** 2).sum() / known.sum()


def _log_loss(labels: jax.Array, log_proba: jax.Array) -> jax.Array:
    return -(jax.nn.one_hot(labels, log_proba.shape[1]) * log_proba).sum() / (labels >= 0).sum()


def validation_score(labels: jax.Array, answers: jax.Array) -> jax.Array:
    """Accuracy, or AUROC for two classes, over the nodes whose label is not -1: one program serves every split.

    For amounts it is minus the squared error, which rises as R squared does.
    """
    if answers.shape[1] == 1:
        return -_squared_error(labels, answers)
    if answers.shape[1] != 2:
        return (answers.argmax(axis=1) == labels).sum() / (labels >= 0).sum()
    odds = answers[:, 1] - answers[:, 0]
    negatives = jnp.sort(jnp.where(labels == 0, odds, jnp.inf))
    beaten = (jnp.searchsorted(negatives, odds, "left") + jnp.searchsorted(negatives, odds, "right")) / 2
    return (beaten * (labels == 1)).sum() / jnp.maximum((labels == 0).sum(), 1) / jnp.maximum((labels == 1).sum(), 1)
