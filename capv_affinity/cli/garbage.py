"""A command that reads files and ends has no use for the garbage collector."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """What is imported and read stays in use to the end, so the collector would only go over it again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # with the next line, this files all objects as old without looking at them
        gc.unfreeze()
        gc.enable()
        atexit.unregister(gc.freeze)
        atexit.register(gc.freeze)  # Python collects once more as it exits
