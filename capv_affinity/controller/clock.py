"""The controller's one clock."""

import time

_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Unix time that never steps back, so it can both order a read after a write and stamp a condition."""
    return _EPOCH + time.monotonic()
