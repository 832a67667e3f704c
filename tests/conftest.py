import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _compile_quickly(tmp_path_factory):
    """The tests' graphs are small, so compiling is most of their time. Workers and child processes share one cache."""
    root = tmp_path_factory.getbasetemp()
    cache = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "compiled"
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache)

    import jax

    jax.config.update("jax_compilation_cache_dir", str(cache))


@pytest.fixture(scope="module", autouse=True)
def _unload_programs():
    """Hundreds of loaded programs would use up the process's memory mappings."""
    import jax

    yield
    jax.clear_caches()


# Read when JAX and BLAS start, so they cannot wait for a fixture.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
