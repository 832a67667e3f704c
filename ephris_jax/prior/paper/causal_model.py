"""The structural causal model: a random DAG of vector variables, and the columns and labels read off it."""

import jax
import jax.numpy as jnp
from flax import struct

from ephris_jax.prior.dice import Dice, choose, normal_quantile
from ephris_jax.prior.paper.dynamics import Dynamics, degree_thirds, draw_dynamics, propagate_once
from ephris_jax.prior.paper.functions import Function, draw_functions, evaluate
from ephris_jax.prior.paper.neighbours import Neighbours
from ephris_jax.prior.paper.scaling import unit_rows, z_score

MAX_VARIABLES = 12
MAX_WIDTH = 8
_CODES = 67  # a prime above the number of levels, so that multiplying by any stride relabels them one to one


@struct.dataclass
class CausalModel:
    """Variables are in topological order, and padded to V = MAX_VARIABLES of width d = MAX_WIDTH."""

    num_variables: jax.Array
    parents: jax.Array  # [V, V] bool, a row for each child
    latent_scales: jax.Array  # [V, d] falling, with squares that sum to one; zero past the variable's width
    functions: Function
    dynamics: Dynamics
    noise_scales: jax.Array  # [V]
    target: jax.Array  # the variable that holds the label
    visibility: jax.Array  # [V] how often each variable is read by a column


def draw_causal_model(dice: Dice, nodes: int, rules: tuple[str, ...]) -> CausalModel:
    each = (MAX_VARIABLES,)
    index = jnp.arange(MAX_VARIABLES)
    num_variables = dice.log_integer(2, MAX_VARIABLES)
    real = index < num_variables
    parents = jnp.tril(dice.coin(dice.uniform(0, 0.5), (MAX_VARIABLES, MAX_VARIABLES)), -1)
    parents |= dice.integer(0, index - 1, each)[:, None] == index
    is_root = (index == 0) | (dice.coin(0.2, each) & (index < num_variables - 1))
    parents &= (real & ~is_root)[:, None]
    latent_mask = real[:, None] & (jnp.arange(MAX_WIDTH) < dice.integer(2, MAX_WIDTH, (MAX_VARIABLES, 1)))
    # A few leading columns carry most of a variable, so that a narrow table can say something about the label.
    spectrum = jnp.arange(1.0, MAX_WIDTH + 1) ** -dice.uniform(0, 2, (MAX_VARIABLES, 1))
    latent_scales = unit_rows(latent_mask * spectrum)

    # A target with no link, or whose links no column reads, would give a task with nothing to learn.
    linked = parents | parents.T
    target = choose(linked.any(1).astype(jnp.float32), dice.uniform())
    visibility = real * jnp.exp(dice.normal(each)) * (1 + 3 * linked[target]) * ((index != target) | dice.coin())
    return CausalModel(
        num_variables=num_variables,
        parents=parents,
        latent_scales=latent_scales,
        functions=draw_functions(dice, (parents[:, :, None] * latent_scales).reshape(MAX_VARIABLES, -1), MAX_WIDTH),
        dynamics=draw_dynamics(dice, MAX_VARIABLES, nodes, rules),
        noise_scales=dice.log_uniform(0.01, 0.3, each),
        target=target,
        visibility=visibility,
    )


def draw_variables(dice: Dice, model: CausalModel, neighbours: Neighbours, node_mask: jax.Array) -> jax.Array:
    """[N, V, d]: each variable is a function of its parents, perhaps propagated, then normalised and noised."""
    nodes = len(node_mask)
    causes, noises = dice.normal((2, MAX_VARIABLES, nodes, MAX_WIDTH))
    thirds = degree_thirds(neighbours, node_mask)

    # One flat loop takes a round at a time. Under vmap it runs for the busiest graph's total of rounds, where nested
    # loops would run the most rounds of any graph for every variable.
    def advance(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        index, turn, variables, values, active = state
        function, dynamics = jax.tree.map(lambda stacked: stacked[index], (model.functions, model.dynamics))
        caused = jnp.where(model.parents[index].any(), evaluate(function, variables.reshape(nodes, -1)), causes[index])
        scales = model.latent_scales[index]
        # Centring keeps the cosines of the dynamics from all being near one.
        values = jnp.where(turn == 0, z_score(caused, node_mask) * scales, values)
        active = jnp.where(turn == 0, dynamics.seeds, active)
        moved, active = propagate_once(dynamics, neighbours, thirds, values, active)
        values = jnp.where(turn < dynamics.rounds, moved, values)
        # The clip keeps a chain of quadratics from leaving one outlier and a constant.
        finished = jnp.clip(z_score(values, node_mask), -6, 6) + model.noise_scales[index] * noises[index]
        writes = (jnp.arange(MAX_VARIABLES) == index)[:, None] & (scales > 0)
        done = turn + 1 >= dynamics.rounds
        return index + done, (turn + 1) * ~done, jnp.where(writes, finished[:, None], variables), values, active

    empty = jnp.zeros((nodes, MAX_VARIABLES, MAX_WIDTH))
    start: tuple[jax.Array, ...] = (jnp.int32(0), jnp.int32(0), empty, causes[0], node_mask)
    return jax.lax.while_loop(lambda state: state[0] < model.num_variables, advance, start)[2]


def read_columns(dice: Dice, model: CausalModel, variables: jax.Array, node_mask: jax.Array, count: int) -> jax.Array:
    """[N, count]: each column is a noisy direction of one variable, then perhaps skewed or cut into categories."""
    nodes = len(node_mask)
    draws = dice.uniform(shape=(MAX_WIDTH + 7, count))
    for_source, for_noise, for_kind, for_levels, for_balance, for_stride, for_shift = draws[MAX_WIDTH:]
    source = choose(model.visibility, for_source)
    # Cubes favour one latent column, as a table's columns do.
    directions = unit_rows(normal_quantile(draws[:MAX_WIDTH].T) ** 3 * model.latent_scales[source])
    readout = jax.nn.one_hot(source, MAX_VARIABLES)[:, :, None] * directions[:, None, :]
    columns = variables.reshape(nodes, -1) @ readout.reshape(count, -1).T
    columns += dice.log_uniform(0.01, 1) * for_noise * dice.normal((nodes, count))
    columns = z_score(columns, node_mask)

    levels = jnp.floor(2 * 8 ** (for_levels**2))
    level = jnp.minimum(jnp.floor(levels * jax.nn.sigmoid(1.7 * columns + 4 * for_balance - 2)), levels - 1)
    shuffled = (level * jnp.ceil(for_stride * (_CODES - 1)) + jnp.floor(for_shift * _CODES)) % _CODES
    categories = jnp.where(dice.coin(), shuffled, level)
    numbers = jnp.where(for_levels < 0.25, jnp.exp(jnp.minimum(columns, 6) * (0.3 + for_balance)), columns)
    return jnp.where(for_kind < dice.uniform(-0.3, 1.1), categories, numbers)


def read_labels(
    dice: Dice, model: CausalModel, variables: jax.Array, num_classes: jax.Array, max_classes: int
) -> jax.Array:
    """[N]: the nearest centre, or a draw from a softmax of nearness. Node c is the centre of class c, and is in it."""
    values = variables[:, model.target] * model.latent_scales[model.target]
    index = jnp.arange(len(values))
    classes = jnp.arange(max_classes)
    nearness = -jnp.square(values[:, None] - values[classes]).sum(-1)
    temperature = dice.coin() * dice.log_uniform(0.02, 0.5)
    gumbel = -jnp.log(-jnp.log(dice.uniform(shape=nearness.shape)))
    labels = jnp.where(classes < num_classes, nearness + temperature * gumbel, -jnp.inf).argmax(1)
    return jnp.where(index < num_classes, index, labels)
