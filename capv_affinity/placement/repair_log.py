"""A Cluster's latest repairs and rebalancing moves.

They are kept in an annotation, so a cool-down survives a restart or a Cluster move. An earlier release stops repairing
if an entry has a key that it does not know. So that a roll-back is safe, add no key.
"""

import json
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import Json
from capv_affinity.api.times import moment_of, read_past_moment, timestamp
from capv_affinity.model.actions import Write, annotate
from capv_affinity.model.machine import Cluster, Machine

WINDOW = 120.0
"""Seconds within which a repair that has been announced has to begin."""
MEMORY = 86_400.0
MAX_REPEATS = 3
"""The most repeats within MEMORY seconds. Beyond that, something keeps undoing the repair, and more would not help."""
_MAX_ENTRIES = 100
_REBALANCED_FROM = " rebalanced from "


class Attempt(NamedTuple):
    machine: str
    subject: str
    """The name that repeats are counted under: the Machine's, or its pool's if the Machine was itself a replacement.
    For a rebalancing move, " rebalanced from " and the id of the VM's host follow."""
    began: str
    ended: str = ""
    error: str = ""

    @property
    def rebalanced_from(self) -> str:
        """The id of the host that the VM is to leave, or "" for a repair."""
        return self.subject.partition(_REBALANCED_FROM)[2]

    @property
    def doing(self) -> str:
        return "rebalanced" if self.rebalanced_from else "repaired"

    @classmethod
    def parse(cls, entry: Json, now: float) -> "Attempt":
        """Parse one entry of the log. Raises TypeError or ValueError if it is invalid."""
        attempt = cls(**entry)
        if not all(isinstance(value, str) for value in attempt):
            raise TypeError("every field is text")
        read_past_moment(attempt.began, now)
        read_past_moment(attempt.ended or attempt.began, now)
        return attempt


def why_no_log(machine: Machine) -> str:
    """Return why `RepairLog.of` has found no log, and what to do about it."""
    cluster = machine.cluster
    if cluster and cluster.is_missing:
        return f"{cluster.handle.ref}, which keeps the log of repairs, does not exist; create it"
    name = cluster.log_name if cluster else f"the Cluster's annotation {names.REPAIRS}"
    return f"{name} cannot be read; remove it"


class RepairLog(NamedTuple):
    cluster: Cluster
    attempts: tuple[Attempt, ...]

    @classmethod
    def of(cls, cluster: Cluster | None, now: float) -> "RepairLog | None":
        """Read a Cluster's log. Return None if there is no Cluster, or if its annotation is invalid."""
        if cluster is None or cluster.is_missing:
            return None
        try:
            attempts = tuple(Attempt.parse(each, now) for each in json.loads(cluster.repair_log))
        except (ValueError, TypeError, RecursionError):
            return None
        return cls(cluster, attempts)

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def last_ended(self) -> float:
        """The time at which the last repair ended. If it was never closed, it ends WINDOW seconds after it began."""
        if self.last is None:
            return float("-inf")
        return moment_of(self.last.ended) if self.last.ended else moment_of(self.last.began) + WINDOW

    def is_open_for(self, machine: str, now: float, *, in_motion: bool) -> bool:
        last = self.last
        return last is not None and last.machine == machine and not last.ended and (in_motion or now < self.last_ended)

    def recent(self, now: float) -> list[Attempt]:
        return [attempt for attempt in self.attempts if moment_of(attempt.began) + MEMORY > now]

    def is_rebalancing(self, machine: Machine) -> bool:
        """Return whether the last entry is a rebalancing move of this Machine that has not been closed."""
        last = self.last
        return last is not None and last.machine == machine.name and bool(last.rebalanced_from) and not last.ended

    def repeats(self, machine: Machine, now: float) -> list[Attempt]:
        subjects = machine.name, machine.identity.pool
        return [each for each in self.recent(now) if each.subject.partition(_REBALANCED_FROM)[0] in subjects]

    def subject_for(self, machine: Machine, now: float, *, replaces: bool) -> str:
        recent = self.recent(now)
        is_replacement = replaces and bool(recent) and machine.created >= moment_of(recent[0].began)
        return machine.identity.pool if is_replacement else machine.name

    def begin(self, machine: str, subject: str, now: float, *, rebalanced_from: str = "") -> Write:
        why = "announce a rebalancing move" if rebalanced_from else "announce a repair"
        subject += _REBALANCED_FROM + rebalanced_from if rebalanced_from else ""
        return self._write(why, *self.recent(now), Attempt(machine, subject, timestamp(now)))

    def end(self, now: float, error: str = "") -> Write:
        *earlier, last = self.attempts
        why = "close a rebalancing move" if last.rebalanced_from else "close a repair"
        return self._write(why, *earlier, last._replace(ended=timestamp(now), error=error[:300]))

    def _write(self, why: str, *attempts: Attempt) -> Write:
        entries = [{field: value for field, value in attempt._asdict().items() if value} for attempt in attempts]
        return annotate(why, self.cluster.handle, names.REPAIRS, json.dumps(entries[-_MAX_ENTRIES:]))
