"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

from sandboxlib import SandboxError

T = TypeVar("T")


class TimedOutError(SandboxError):
    pass


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    *,
    timeout: float = 120,
    interval: float = 0.1,
    tolerate: tuple[type[Exception], ...] = (),
) -> T:
    """The first true value that `probe` returns. An error of a tolerated type means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if value := probe():
                return value
            last = ""
        except tolerate as error:
            last = f": {error}"
        if time.monotonic() >= deadline:
            raise TimedOutError(f"waited {timeout:g} s for {what}{last}")
        time.sleep(interval)
