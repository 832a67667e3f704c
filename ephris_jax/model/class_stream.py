"""A small state for each (node, class) that turns hints into logits.

Its weights are shared by the classes, so it takes any number of them in one pass. In order, it

1. weighs the hints into first logits z (see `weighing.py`), and starts a state h[n, c] from them and the labels;
2. writes that state where the paper's network takes its labels, and later reads the network's final node states;
3. passes messages between the states of one class, h += Update(h, neighbours' h, the node's other classes);
4. ends with logits (z - mean over classes of z) * (1 + tanh gate(h)) + 2 shift(h).

The constant factors below bring each input to about unit size. Stored weights were trained with them.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ephris_jax.config import ModelConfig
from ephris_jax.model.layer import Layer, gelu, stacked
from ephris_jax.model.weighing import SHARE_GAIN, Weighing, class_mean, pool_classes
from ephris_jax.ops.arrays import MASKED
from ephris_jax.task import Task

_SLOT_WIDTH = 8
_MESSAGE_WIDTH = 16
_MESSAGE_BOUND = 8  # sums over many neighbours are squashed to within this
_PROBABILITY_FLOOR = 1e-3
_AGREEMENT_GAIN = 5
_LOG_DEGREE_CAP = 5
_SHIFT_GAIN = 2


class Beliefs(NamedTuple):
    state: jax.Array  # [N, C, class_width]
    logits: jax.Array  # [N, C] from the hints alone
    residuals: jax.Array  # [N, C] label minus probability, on the counted context
    present: jax.Array  # [C] bool: the context holds this class


def slots_of_classes(num_classes: int, config: ModelConfig) -> np.ndarray:
    """[C, slots] one-hot. Where there are more classes than slots, several share one."""
    return np.eye(config.class_slots, dtype=np.float32)[np.arange(num_classes) % config.class_slots]


class ClassStream(Layer):
    def setup(self) -> None:
        config, execution = self.config, self.execution
        self.weighing = Weighing(config, execution)
        self.start = self.dense(config.class_width)
        self.to_slots, self.from_slots = self.dense(_SLOT_WIDTH), self.dense(config.class_slots * _SLOT_WIDTH)
        self.to_cells, self.to_nodes = self.dense(config.width, gain=0.5), self.dense(config.node_width, gain=0.7)
        self.from_own_slot = self.dense(config.class_width, gain=0.3)
        self.from_nodes = self.dense(config.class_width, gain=0.3)
        self.layers = stacked(ClassLayer, execution, config.class_layers)(config, execution)
        self.final_norm, self.head = self.norm(), self.dense(2, gain=0.0)

    def begin(self, task: Task) -> tuple[Beliefs, jax.Array, jax.Array]:
        """The beliefs, and what they add to each node's tokens [N, d] and to its state [N, D]."""
        assert task.hints is not None
        labels, present = task.targets, task.targets.any(0)
        logits, evidence = self.weighing(task, present)
        probabilities = jax.nn.softmax(jnp.where(present, logits, MASKED))
        is_known = jnp.broadcast_to(task.context[:, None], labels.shape).astype(jnp.float32)
        residuals = labels - is_known * probabilities
        per_class = [
            SHARE_GAIN * probabilities,
            jnp.log(probabilities + _PROBABILITY_FLOOR) / SHARE_GAIN,
            SHARE_GAIN * labels,
            SHARE_GAIN * residuals,
            is_known,
        ]
        state = self.in_pieces(
            lambda self, *inputs: self.start(jnp.concatenate(inputs, -1).astype(self.execution.dtype)),
            jnp.stack(per_class, -1),
            evidence,
            size=self.execution.rows(evidence[0].size),
        )

        slots = self.occupied_slots(present)
        by_slot = jnp.einsum("nce,cs->nse", self.to_slots(state), slots / jnp.sqrt(jnp.maximum(slots.sum(0), 1)))
        by_slot = by_slot.reshape(len(state), -1)
        beliefs = Beliefs(state, logits, residuals * task.hints.counted[:, None], present)
        return beliefs, self.to_cells(by_slot), self.to_nodes(by_slot)

    def finish(self, beliefs: Beliefs, nodes: jax.Array, task: Task) -> tuple[jax.Array, jax.Array]:
        """Logits [N, C] and the last states [N, C, class_width], from the trunk's final node states [N or 1, D]."""
        by_slot = self.from_slots(nodes).reshape(len(nodes), self.config.class_slots, _SLOT_WIDTH)
        own_slot = jnp.einsum("nse,cs->nce", by_slot, self.occupied_slots(beliefs.present))
        state = beliefs.state + self.from_own_slot(own_slot) + self.from_nodes(nodes)[:, None]
        state, _ = self.layers(state, (task, beliefs))
        state = self.final_norm(state)
        shift, gate = jnp.unstack(self.head(state).astype(jnp.float32), axis=-1)
        centred = beliefs.logits - class_mean(beliefs.logits[..., None], beliefs.present)[..., 0]
        return centred * (1 + jnp.tanh(gate)) + _SHIFT_GAIN * shift, state

    @nn.nowrap
    def occupied_slots(self, present: jax.Array) -> jax.Array:
        return (slots_of_classes(len(present), self.config) * present[:, None]).astype(self.execution.dtype)


class ClassLayer(Layer):
    """Each class's state reads the same class at the neighbours, and the other classes at the node."""

    def setup(self) -> None:
        hidden = 2 * self.config.class_width
        self.state_norm, self.message = self.norm(), self.dense(_MESSAGE_WIDTH)
        self.from_state, self.from_neighbours = self.dense(hidden, gain=0.7), self.dense(hidden, gain=0.7)
        self.from_classes, self.from_agreement = self.dense(hidden, gain=0.4), self.dense(hidden, gain=0.4)
        self.from_degree = self.dense(hidden, gain=0.3)
        self.gate, self.update = self.dense(hidden, gain=0.5, bias=1.0), self.dense(self.config.class_width, gain=0.4)

    def __call__(self, state: jax.Array, shared: tuple[Task, Beliefs]) -> tuple[jax.Array, None]:
        task, beliefs = shared
        degree = jnp.maximum(task.neighbours.degree, 1)[:, None, None]
        received = self.receive(state, task, degree)
        agreement = self.from_agreement(_AGREEMENT_GAIN * _correlation_with_errors(received, task, beliefs))

        def update(self: ClassLayer, state: jax.Array, received: jax.Array, degree: jax.Array) -> jax.Array:
            normed = self.state_norm(state)
            degree_features = jnp.concatenate([jnp.log(degree).clip(max=_LOG_DEGREE_CAP) / 2 - 1, 2 / degree], -1)
            per_node = self.from_classes(pool_classes(normed, beliefs.present)) + agreement
            per_node += self.from_degree(degree_features)
            hidden = gelu(self.from_state(normed) + self.from_neighbours(received) + per_node)
            return state + self.update(hidden * self.gate(jnp.concatenate([normed, received.astype(state.dtype)], -1)))

        return self.in_pieces(update, state, received, degree, size=self.execution.rows(state[0].size * 2)), None

    def receive(self, state: jax.Array, task: Task, degree: jax.Array) -> jax.Array:
        """[N, C, message width]. Even channels are the neighbours' mean, D^-1 A m; odd ones are D^-1/2 A D^-1/2 m."""
        is_symmetric = np.arange(_MESSAGE_WIDTH) % 2 == 1

        def send(self: ClassLayer, state: jax.Array, degree: jax.Array) -> jax.Array:
            return self.message(self.state_norm(state)) * jnp.where(is_symmetric, jax.lax.rsqrt(degree), 1).astype(
                state.dtype
            )

        messages = self.in_pieces(send, state, degree, size=self.execution.rows(state[0].size * 2))
        received = task.neighbours.sum(messages, rows_per_piece=self.execution.rows(messages[0].size * 8))
        received *= jnp.where(is_symmetric, jax.lax.rsqrt(degree), 1 / degree)
        return received * jax.lax.rsqrt(1 + received**2 / _MESSAGE_BOUND**2)


def _correlation_with_errors(received: jax.Array, task: Task, beliefs: Beliefs) -> jax.Array:
    """[message width]: how far each channel explains the errors that the hints make on the context."""
    assert task.hints is not None
    residuals, counted = beliefs.residuals[..., None], task.hints.counted[:, None, None] & beliefs.present[:, None]
    contrast = received - class_mean(received, beliefs.present)
    norms = (contrast**2 * counted).sum((0, 1)) * (residuals**2).sum()
    return (contrast * residuals).sum((0, 1)) * jax.lax.rsqrt(norms + 1e-3)
