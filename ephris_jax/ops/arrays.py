"""Array functions that take NumPy's arrays or JAX's, so that the encoder is written once for the host and the device.

On NumPy arrays they run at once, on just the real rows. On JAX arrays they can be traced, on padded ones.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, TypeVar

import jax
import numpy as np
import scipy.special

from ephris_jax.ops.threads import in_parallel

Array = Any  # NumPy's or JAX's
State = TypeVar("State")

MASKED = -1e9  # a logit that gets no weight; finite, so that a row with every entry masked gives no NaN


def namespace(array: Array) -> ModuleType:
    return array.__array_namespace__()


def floats(array: Array) -> Array:
    """As float32. NumPy would take a count or a mask to float64, and all that it touches with it."""
    return namespace(array).asarray(array, np.float32)


def one_hot(codes: Array, count: int) -> Array:
    """[..., count] float32. A code outside the range gives zeros."""
    return floats(codes[..., None] == np.arange(count, dtype=np.int32))


def softmax(logits: Array, axis: int) -> Array:
    weights = namespace(logits).exp(logits - logits.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def rsqrt(values: Array) -> Array:
    return 1 / namespace(values).sqrt(values)


def normal_quantile(shares: Array) -> Array:
    return (scipy.special if namespace(shares) is np else jax.scipy.special).ndtri(shares)


def unsort(ordered: Array, order: Array) -> Array:
    """Undoes `take_along_axis(array, order, axis=-1)`."""
    if namespace(ordered) is not np:
        return jax.numpy.put_along_axis(ordered, order, ordered, -1, inplace=False)
    original = np.empty_like(ordered)
    np.put_along_axis(original, order, ordered, -1)
    return original


def squared_lengths(rows: Array) -> Array:
    return namespace(rows).einsum("...d,...d->...", rows, rows)


def squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    distances = left @ (-2 * right.T)
    distances += squared_lengths(left)[:, None]
    distances += squared_lengths(right)
    return distances


def normalised(block: np.ndarray) -> np.ndarray:
    """[N, d] float32, centred, with a mean squared length of one."""
    block = floats(block - block.mean(0))
    return block * rsqrt(squared_lengths(block).mean() + 1e-8)


def codes_by_frequency(values: np.ndarray) -> np.ndarray:
    """0 for the commonest value, 1 for the next, and so on."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[codes]


def extremes_by_group(values: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[count] each: a group's least value and its greatest, or NaN where it has only gaps."""
    least, greatest = np.full((2, count), np.nan, values.dtype)
    np.fmin.at(least, groups, values)
    np.fmax.at(greatest, groups, values)
    return least, greatest


def unit_rows(rows: Array) -> Array:
    return rows * rsqrt(squared_lengths(rows) + 1e-12)[..., None]


def rows_of(mask: Array) -> Array:
    """An index that covers the rows of `mask`. A traced mask gives every row, so the others must weigh nothing."""
    return np.flatnonzero(mask) if namespace(mask) is np else slice(None)


def first_rows_of(mask: Array, keys: Array, most: int) -> Array:
    """As `rows_of`, but at most `most` rows: those with the lowest `keys`."""
    if len(mask) <= most:
        return rows_of(mask)
    rows = namespace(mask).lexsort((keys, ~mask))[:most]
    return rows[rows_of(mask[rows])]


def put_rows(array: Array, rows: Array, values: Array) -> Array:
    """A copy with `array[rows] = values`."""
    if namespace(array) is not np:
        return array.at[rows].set(values)
    array = array.copy()
    array[rows] = values
    return array


def runs(changes: Array) -> tuple[Array, Array]:
    """Where each entry's run of equal values starts and ends. `changes` [..., n - 1] marks the borders."""
    xp, last = namespace(changes), changes.shape[-1]
    position, untouched = xp.arange(last + 1, dtype=np.int32), [(0, 0)] * (changes.ndim - 1)
    starts = _running_max(xp.pad(changes, [*untouched, (1, 0)]) * position)
    ends_from_the_back = _running_max(xp.pad(changes[..., ::-1], [*untouched, (1, 0)]) * position)
    return starts, last - ends_from_the_back[..., ::-1]


def repeat(step: Callable[[State], State], state: State, times: int) -> State:
    if namespace(jax.tree.leaves(state)[0]) is not np:
        return jax.lax.fori_loop(0, times, lambda _, state: step(state), state)
    for _ in range(times):
        state = step(state)
    return state


def scan(step: Callable[[State, Any], tuple[State, Any]], state: State, inputs: Any) -> tuple[State, Any]:
    """As `jax.lax.scan`: one step for each slice along the first axis of `inputs`, with the outputs stacked."""
    leaves, structure = jax.tree.flatten(inputs)
    if any(namespace(leaf) is not np for leaf in jax.tree.leaves((state, inputs))):
        return jax.lax.scan(step, state, inputs)
    outputs = []
    for slices in zip(*leaves, strict=True):
        state, output = step(state, jax.tree.unflatten(structure, slices))
        outputs.append(output)
    return state, _stack(outputs)


def map_slices(function: Callable[..., Any], *arrays: Array) -> Any:
    """As `jax.vmap` over the first axis."""
    if namespace(arrays[0]) is not np:
        return jax.vmap(function)(*arrays)
    return _stack([function(*slices) for slices in zip(*arrays, strict=True)])


def map_matrices(function: Callable[[Array], Any], matrices: Sequence[Array]) -> Any:
    """Stacks the results for matrices of any widths. Traced ones are widened with zeros, to share one loop."""
    xp = namespace(matrices[0])
    if xp is np:
        return _stack(in_parallel(functools.partial(function, matrix) for matrix in matrices))
    width = max(matrix.shape[1] for matrix in matrices)
    return jax.lax.map(function, xp.stack([xp.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in matrices]))


def run_tasks(xp: ModuleType, tasks: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
    """Independent pieces of work, the longest first. On the host they share the cores; XLA schedules its own."""
    results = in_parallel(tasks.values()) if xp is np else [task() for task in tasks.values()]
    return dict(zip(tasks, results, strict=True))


def scramble(bits: Array) -> Array:
    """MurmurHash3's finaliser: a bijection of uint32 whose outputs look independent."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits ^ (bits >> 16)


def _running_max(values: Array) -> Array:
    if namespace(values) is np:
        return np.maximum.accumulate(values, -1)
    return jax.lax.cummax(values, values.ndim - 1)


def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
