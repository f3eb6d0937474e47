"""The only memory between steps: what is under way, and what has failed. A restart may forget both."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from capv_affinity.api.objects import Unknown
from capv_affinity.reconcile.actions import Action, InFlight, Write
from capv_affinity.reconcile.world import Failure, Reading, SessionId

FIRST_RETRY = 1.0
LONGEST_RETRY = 60.0
FORGOTTEN_AFTER = 120.0


@dataclass
class Attempts:
    failures: dict[Hashable, Failure] = field(default_factory=dict)
    _started: dict[Hashable, Action] = field(default_factory=dict)
    _ended: dict[Hashable, float] = field(default_factory=dict)

    def start(self, action: Action) -> None:
        self._started[action.key] = action

    def end(self, action: Action, now: float, error: str | None = None) -> None:
        """For a `Write`, the cache must already show what came of it."""
        self._ended[action.key] = now
        previous = self.failures.pop(action.key, None)
        if error is not None:
            count = previous.count + 1 if previous else 1
            delay = min(FIRST_RETRY * 2 ** min(count - 1, 10), LONGEST_RETRY)
            self.failures[action.key] = Failure(error, now + delay, count)

    def in_flight(self, readings: Mapping[SessionId, Reading | Unknown], now: float) -> InFlight:
        """An action on vCenter, failed or not, counts until a reading that began after it had ended."""
        for key, ended in list(self._ended.items()):
            action = self._started[key]
            reading = None if isinstance(action, Write) else readings.get(action.session)
            if reading is None or (isinstance(reading, Reading) and reading.began > ended):
                del self._started[key], self._ended[key]
        self.failures = {
            key: failure
            for key, failure in self.failures.items()
            if key in self._started or now < failure.retry_at + FORGOTTEN_AFTER
        }
        return dict(self._started)
