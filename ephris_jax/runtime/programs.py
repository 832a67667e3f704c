"""Compiled programs and XLA's options. Prediction keeps its programs on disk, so a later process need not trace.

Only `configure_training_process` changes a global setting, and only the `train` command calls it.
"""

import functools
import hashlib
import importlib.metadata
import math
import os
import pickle
import platform
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs
from jax._src.config import persistent_cache_min_compile_time_secs
from jax.experimental import serialize_executable
from jaxlib.lapack import prepare_lapack_call

from ephris_jax.runtime import jax_cache
from ephris_jax.runtime.program_store import ProgramStore

_OPTIONS: dict[str, Any] = {
    "xla_gpu_enable_dynamic_slice_fusion": False,  # it can hand cuBLAS a product that it rejects (JAX 0.11.2)
}
LONG_RUN_OPTIONS = _OPTIONS | {
    "xla_cpu_enable_concurrency_optimized_scheduler": False,  # it doubles the peak memory
    "xla_cpu_prefer_vector_width": 512,  # where the processor has such vectors
}
# These nearly halve the compilation on a CPU. A small program runs as fast; a large one is far slower.
_SMALL_PROGRAM_OPTIONS = LONG_RUN_OPTIONS | {
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
    "xla_backend_optimization_level": 1,
}
_MOST_ROWS_OF_A_SMALL_PROGRAM, _MOST_NUMBERS_OF_A_SMALL_PROGRAM = 8192, 1 << 23
_TRAINING_OPTIONS = _OPTIONS | {
    "xla_gpu_enable_triton_gemm": False,  # autotuning takes minutes for each shape
}
RUN_ONCE_OPTIONS = {"xla_backend_optimization_level": 0}

# A CPU program takes about 1,000 memory mappings, and Linux ends a process at 65,530.
_MOST_LOADED_PROGRAMS = 24
_SHORTEST_CACHED_COMPILATION = 0.2  # seconds
_TRACED_SOURCE = ("config.py", "task.py", "ops/*.py", "model/*.py", "encoding/**/*.py")

_building = threading.Lock()  # threads that need the same program wait for one build


def run_compiled(function: Callable[..., Any], *arrays: Any, device: jax.Device, **static: Hashable) -> Any:
    """Like a jitted call. The `repr` of each static argument must tell it from any that traces differently."""
    arrays = jax.device_put(arrays, device)
    leaves, structure = jax.tree.flatten(arrays)
    shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=leaf.sharding) for leaf in leaves)
    with _building:
        program = _program(function, structure, shapes, device, **static)
    return program(*arrays)


def compiler_options(device: jax.Device, arguments: Any) -> dict[str, Any]:
    """For a prediction's program, from the shapes of its arguments."""
    shapes = [leaf.shape for leaf in jax.tree.leaves(arguments)]
    longest, numbers = max(max(shape, default=0) for shape in shapes), sum(map(math.prod, shapes))
    is_small = longest <= _MOST_ROWS_OF_A_SMALL_PROGRAM and numbers <= _MOST_NUMBERS_OF_A_SMALL_PROGRAM
    return _SMALL_PROGRAM_OPTIONS if is_small and device.platform == "cpu" else LONG_RUN_OPTIONS


def configure_training_process() -> None:
    """`pmap` takes no options of its own. Call this before JAX starts; the user's own XLA_FLAGS still win."""
    defaults = " ".join(f"--{name}={str(value).lower()}" for name, value in _TRAINING_OPTIONS.items())
    os.environ["XLA_FLAGS"] = f"{defaults} {os.environ.get('XLA_FLAGS', '')}"
    enable_compilation_cache()


def enable_compilation_cache() -> None:
    """JAX's own cache, for a command whose programs do not go through `run_compiled`."""
    if not jax.config.values["jax_compilation_cache_dir"]:  # a folder of the user's may hold other programs' entries
        jax_cache.tidy(Path(_cache_folder()))
    jax.config.update("jax_compilation_cache_dir", _cache_folder())
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _SHORTEST_CACHED_COMPILATION)


@functools.lru_cache(_MOST_LOADED_PROGRAMS)
def _program(
    function: Callable[..., Any], structure: Any, shapes: tuple[Any, ...], device: jax.Device, **static: Hashable
) -> jax.stages.Compiled:
    options = compiler_options(device, shapes)
    name = f"{function.__module__}.{function.__qualname__}"
    signature = repr((name, structure, shapes, static, options, device.device_kind, device.client.platform_version))
    key = hashlib.sha256((signature + _toolchain() + os.environ.get("XLA_FLAGS", "")).encode()).hexdigest()
    store = ProgramStore(_cache_folder())
    if stored := store.read(key):
        # JAX links LAPACK when it first lowers a call of it. A stored program that calls it before then crashes.
        prepare_lapack_call("potrf_ffi", np.dtype(np.float32))
        executable, argument_tree, result_tree = pickle.loads(stored)
        return serialize_executable.deserialize_and_load(
            executable, argument_tree, result_tree, device.client, [device]
        )
    # JAX keeps a program for as long as its function lives, so each build gets a function of its own.
    fresh = functools.wraps(function)(lambda *arrays: function(*arrays, **static))
    # It stays out of JAX's own cache: a CPU program that came from there is serialised without its kernels.
    with persistent_cache_min_compile_time_secs(math.inf):
        program = jax.jit(fresh).lower(*structure.unflatten(shapes)).compile(options)
    store.write(key, pickle.dumps(serialize_executable.serialize(program)))
    return program


def _cache_folder() -> str:
    return jax.config.values["jax_compilation_cache_dir"] or str(platformdirs.user_cache_path("ephris_jax") / "xla")


@functools.cache
def _toolchain() -> str:
    """All else that decides the machine code: our source, the libraries and the processor."""
    package = Path(__file__).parents[1]
    source = [path.read_bytes() for pattern in _TRACED_SOURCE for path in sorted(package.glob(pattern))]
    versions = [importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "jraph")]
    processor = platform.machine(), np.show_config("dicts")["SIMD Extensions"]
    return repr((hashlib.sha256(b"".join(source)).hexdigest(), versions, processor))
