"""Keeps compiled programs between runs, and shapes few enough for that to pay."""

import jax
import platformdirs


def enable_cache() -> None:
    """Uses the user's cache folder, unless JAX was already given another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(platformdirs.user_cache_path("ephris_jax") / "xla"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def padded_size(size: int, steps: int, least: int = 1) -> int:
    """The next size on a ladder with `steps` rungs to each doubling."""
    size = max(size, least)
    rung = max((1 << (size - 1).bit_length()) // (2 * steps), 1)
    return -(-size // rung) * rung
