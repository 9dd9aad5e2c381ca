"""Pausing Python's cycle collector, which has nothing to do with the store's garbage collection."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_cycle_collector() -> Iterator[None]:
    """Pause it for a block that loads a long history, whose records it would traverse repeatedly.

    Blocks may overlap in several threads: only one that found it enabled changes it. Otherwise a
    block could disable it just after another has enabled it, and leave it disabled.
    """
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
