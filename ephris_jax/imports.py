"""Importing JAX makes a great many objects and no garbage. Collecting meanwhile adds a tenth to the wait."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # what the host program froze stays so
            # Together these make the new objects old, or the next two collections would visit each of them.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
