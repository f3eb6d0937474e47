"""Remembers between steps which actions are in flight, and how they ended. It is safe to lose that in a restart."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from capv_affinity.api.objects import Unknown
from capv_affinity.model.actions import Action, Answer, Failure, InFlight, Move, NodeCall, ShutDown, VCenterAction
from capv_affinity.model.nodes import NodeReport
from capv_affinity.model.refusals import Refusal
from capv_affinity.model.sessions import Reading, SessionId

FIRST_RETRY = 1.0
LONGEST_RETRY = 60.0
FORGOTTEN_AFTER = 120.0
CONFLICTS_TOLERATED = 5
"""Conflicts are normal while a cache catches up, so this many in a row do not count as failures."""


class Cause(Enum):
    CONFLICT = auto()
    """A precondition did not hold, or the object was not found."""
    HOST = auto()
    """vCenter refused a move, and the destination host may be the cause."""
    OTHER = auto()


class Error(NamedTuple):
    message: str
    cause: Cause = Cause.OTHER


@dataclass
class Attempts:
    failures: dict[Hashable, Failure] = field(default_factory=dict)
    answers: dict[Hashable, Answer] = field(default_factory=dict)
    _started: dict[Hashable, Action] = field(default_factory=dict)
    _ended: dict[Hashable, float] = field(default_factory=dict)
    _conflicts: dict[Hashable, tuple[int, float]] = field(default_factory=dict)
    """For each action key, the number of consecutive conflicts and the time of the last one."""

    def start(self, action: Action) -> None:
        self._started[action.key] = action

    def end(
        self, action: Action, now: float, error: Error | None = None, report: NodeReport | None = None
    ) -> Failure | None:
        """Record that an action ended, and return its failure, if any. The cache must already show a Write's result."""
        key = action.key
        self._ended[key] = now
        previous = self.failures.pop(key, None)
        conflicts, _ = self._conflicts.pop(key, (0, now))
        earlier = self.answers.pop(key, None)
        if error is None:
            if isinstance(action, ShutDown | NodeCall):
                lasted = earlier.lasted + now - earlier.time if earlier else 0.0
                self.answers[key] = Answer(action, now, report, lasted)
            return None
        if error.cause is Cause.CONFLICT:
            self._conflicts[key] = conflicts + 1, now
            if conflicts < CONFLICTS_TOLERATED:
                return None
        count = previous.count + 1 if previous else 1
        if error.cause is Cause.HOST and isinstance(action, Move):  # `model.refusals` sets the back-off
            refusal = Refusal(action.host_name, action.host, "Move", error.message, now)
            self.failures[key] = Failure(refusal.obstacle.message, now + FIRST_RETRY, count, refusal)
        else:
            delay = min(FIRST_RETRY * 2 ** min(count - 1, 10), LONGEST_RETRY)
            self.failures[key] = Failure(f"cannot {action.purpose}: {error.message}", now + delay, count)
        return self.failures[key]

    def in_flight(self, readings: Mapping[SessionId, Reading | Unknown], now: float) -> InFlight:
        """Return the actions in flight. An action on vCenter, even a failed one, stays in flight until we have a
        reading that began after the action ended."""
        for key, ended in list(self._ended.items()):
            action = self._started[key]
            reading = readings.get(action.session) if isinstance(action, VCenterAction) else None
            if reading is None or (isinstance(reading, Reading) and reading.began > ended):
                del self._started[key], self._ended[key]
        self.failures = {
            key: failure
            for key, failure in self.failures.items()
            if key in self._started or now < failure.retry_at + FORGOTTEN_AFTER
        }
        self.answers = {key: answer for key, answer in self.answers.items() if now < answer.time + FORGOTTEN_AFTER}
        self._conflicts = {key: seen for key, seen in self._conflicts.items() if now < seen[1] + FORGOTTEN_AFTER}
        return dict(self._started)
