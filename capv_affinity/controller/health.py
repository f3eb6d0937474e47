"""Whether the deciding thread is getting anywhere. A restart takes the webhook with it, so the verdict is slow."""

from capv_affinity.controller.clock import now

PATIENCE = 300.0
FIRST_RETRY = 0.5
LONGEST_RETRY = 30.0


class Health:
    def __init__(self) -> None:
        self._trying_since: float | None = None
        self._retry = FIRST_RETRY

    def step_began(self) -> None:
        self._trying_since = self._trying_since or now()

    def step_ended(self) -> None:
        self._trying_since, self._retry = None, FIRST_RETRY

    def step_failed(self) -> float:
        """How long to wait before the next."""
        delay, self._retry = self._retry, min(self._retry * 2, LONGEST_RETRY)
        return delay

    def trouble(self) -> str | None:
        since = self._trying_since
        if since is None or now() - since < PATIENCE:
            return None
        return f"no step has succeeded for {now() - since:.0f} s; the log says why"
