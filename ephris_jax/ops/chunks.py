"""Row-wise work in pieces, so that its temporaries stay small."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def map_chunks(function: Callable[..., Any], *arrays: jax.Array, size: int | None, axis: int = 0) -> Any:
    """Equals `function(*arrays)` where that treats the slices along `axis` independently. None means whole."""
    length = arrays[0].shape[axis]
    if size is None or length <= size:
        return function(*arrays)
    count = -(-length // max(size, 1))
    size = -(-length // count)
    function = jax.jit(function)  # traced once, for its shapes and for the loop

    # Slices are clamped to the array, so the last piece overlaps the one before and needs no padding.
    def read(array: jax.Array, index: jax.Array | int) -> jax.Array:
        return jax.lax.dynamic_slice_in_dim(array, index * size, size, axis)

    def write(whole: jax.Array, part: jax.Array, index: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_slice_in_dim(whole, part, index * size, axis)

    def fill(index: jax.Array, results: Any) -> Any:
        parts = function(*(read(array, index) for array in arrays))
        return jax.tree.map(lambda whole, part: write(whole, part, index), results, parts)

    def overwrite(index: jax.Array, first: jax.Array) -> jax.Array:
        old = read(first, index)
        done = jax.lax.broadcasted_iota(int, old.shape, axis) < (index + 1) * size - length
        return write(first, jnp.where(done, old, function(old, *(read(array, index) for array in arrays[1:]))), index)

    results = jax.tree.map(
        lambda part: jnp.zeros((*part.shape[:axis], length, *part.shape[axis + 1 :]), part.dtype),
        jax.eval_shape(lambda: function(*(read(array, 0) for array in arrays))),
    )
    # A result like the first input takes its place, so the largest arrays are held once.
    if isinstance(results, jax.Array) and (results.shape, results.dtype) == (arrays[0].shape, arrays[0].dtype):
        return jax.lax.fori_loop(0, count, overwrite, arrays[0])
    return jax.lax.fori_loop(0, count, fill, results)


def sum_chunks(function: Callable[..., Any], *arrays: jax.Array, size: int | None) -> Any:
    """Equals `function(*arrays)` where that is a sum over the rows, to which a row of zeros adds nothing."""
    length = len(arrays[0])
    if size is None or length <= size:
        return function(*arrays)

    def part(index: jax.Array | int) -> Any:
        rows = index * size + jnp.arange(size)
        return function(*(jnp.take(array, rows, 0, mode="fill", fill_value=0) for array in arrays))

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(part, 0))
    return jax.lax.fori_loop(0, -(-length // size), lambda index, sums: jax.tree.map(jnp.add, sums, part(index)), zeros)
