"""Row-wise work in pieces, so that its temporaries stay small."""

from collections.abc import Callable
from typing import Any

import jax


def map_chunks(function: Callable[..., Any], *arrays: Any, size: int | None, axis: int = 0) -> Any:
    """Equals `function(*arrays)` where that treats the slices along `axis` independently. None means whole."""
    length = jax.tree.leaves(arrays)[0].shape[axis]
    if size is None or length <= size:
        return function(*arrays)
    count = -(-length // max(size, 1))
    size = -(-length // count)
    function = jax.jit(function)  # traced once, for its shapes and for the loop

    def piece(start: jax.Array | int) -> Any:
        return function(*jax.tree.map(lambda array: jax.lax.dynamic_slice_in_dim(array, start, size, axis), arrays))

    def write(index: jax.Array, results: Any) -> Any:
        # Slices are clamped to the array, so the last piece overlaps the one before and needs no padding.
        start = index * size
        return jax.tree.map(
            lambda whole, part: jax.lax.dynamic_update_slice_in_dim(whole, part, start, axis), results, piece(start)
        )

    def allocate(part: jax.ShapeDtypeStruct) -> jax.Array:
        return jax.numpy.zeros((*part.shape[:axis], length, *part.shape[axis + 1 :]), part.dtype)

    return jax.lax.fori_loop(0, count, write, jax.tree.map(allocate, jax.eval_shape(piece, 0)))
