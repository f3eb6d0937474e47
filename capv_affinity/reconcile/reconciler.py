"""The core of the controller's loop: everything that it remembers between steps, without threads, a clock or I/O.

The controller, the simulation and the unit tests all drive this class in the same way:

1. Call `step` with the cached objects and the latest readings of vCenter.
2. Call `start` for each action of the outcome, and carry the action out.
3. Call `finish` when an action has ended.
4. Watch the kinds in `kinds`, and read the vCenters in `accesses`.

A restart may lose all of this memory. That costs time, but is always safe.
"""

from collections.abc import Mapping
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Unknown
from capv_affinity.inventory.model import Details
from capv_affinity.model.actions import Action, Failure, InFlight
from capv_affinity.model.nodes import NodeReport
from capv_affinity.model.provider import Provider
from capv_affinity.model.sessions import Access, Reading, SessionId
from capv_affinity.model.snapshot import Options
from capv_affinity.reconcile.attempts import Attempts, Error
from capv_affinity.reconcile.batcher import Batcher
from capv_affinity.reconcile.deadlines import HoldTimer
from capv_affinity.reconcile.dirty_tracker import DirtyTracker
from capv_affinity.reconcile.inputs import Inputs
from capv_affinity.reconcile.isolation import Errors
from capv_affinity.reconcile.quorum_health import QuorumHealth, QuorumKey
from capv_affinity.reconcile.step import Outcome


class StepResult(NamedTuple):
    """The outcome of one step, with the inputs that it was decided from."""

    inputs: Inputs
    in_flight: InFlight
    outcome: Outcome
    errors: Errors
    """The Clusters that the step had to leave out, and the exception that each raised."""
    was_partial: bool
    """Whether some Clusters were at rest when the step began, so that it could skip them."""


class Reconciler:
    def __init__(self, provider: Provider, options: Options) -> None:
        self.provider, self.options = provider, options
        self.kinds: set[names.Kind] = set()
        """The kinds of objects that the next step needs."""
        self.accesses: set[Access] = set()
        """The vCenter logins that the next step needs."""
        self.details: set[tuple[Access, Details]] = set()
        """The extra data, such as tags, that has to be read through some of those logins."""
        self.quorums: Mapping[QuorumKey, QuorumHealth] = {}
        """The health of every quorum in scope. It is replaced as a whole, so any thread may read it."""
        self._attempts = Attempts()
        self._batcher = Batcher(provider)
        self._hold_timer = HoldTimer(provider)
        self._dirty_tracker = DirtyTracker()
        self._seen_off: dict[str, float] = {}

    def step(
        self,
        objects: Objects,
        sessions: Mapping[Access, SessionId | Unknown],
        readings: Mapping[SessionId, Reading | Unknown],
        now: float,
    ) -> StepResult:
        """Run one step. Call `finish` for the actions that have ended before you take `objects` and `readings`, so that
        every action is either still in flight or visible in them."""
        in_flight = self._attempts.in_flight(readings, now)
        windows = self._batcher.windows(objects, now) if self.options.batches else {}
        deadlines = self._hold_timer.deadlines(objects, now)
        memory = self._attempts.failures, windows, deadlines, self.options, self._seen_off, self._attempts.answers
        inputs = Inputs(self.provider, objects, sessions, readings, *memory)
        was_partial = bool(self._dirty_tracker.resting)
        outcome = self._dirty_tracker.step(inputs, in_flight, now)
        errors = self._dirty_tracker.errors
        self._seen_off = {key: self._seen_off.get(key, now) for key in outcome.powered_off}

        if outcome.accesses is None:  # The step has not seen every Machine, so it cannot tell what is no longer needed.
            self.kinds = self.kinds | outcome.kinds
        else:
            self.kinds, self.accesses = outcome.kinds, outcome.accesses
            # A Cluster that was left out requests no details. Keep the old ones, so it is retried with the same data.
            self.details = outcome.details | (self.details if errors else set())
        self.quorums = self._unchecked_quorums(outcome) | outcome.quorums
        return StepResult(inputs, in_flight, outcome, errors, was_partial)

    def step_failed(self) -> None:
        """Record that a step raised an exception, so that what the last one found is no longer reported as current."""
        self.quorums = {key: health.outdated() for key, health in self.quorums.items()}

    def _unchecked_quorums(self, outcome: Outcome) -> dict[QuorumKey, QuorumHealth]:
        """Return the known quorums whose Machines the step could not read. They are neither healthy nor gone."""
        left_out, saw_nothing = outcome.left_out, outcome.accesses is None
        if not (left_out or saw_nothing):
            return {}
        return {
            key: health.outdated()
            for key, health in self.quorums.items()
            if saw_nothing or (key.namespace, key.cluster) in left_out or (key.namespace, None) in left_out
        }

    def start(self, action: Action) -> None:
        self._attempts.start(action)

    def finish(
        self, action: Action, now: float, error: Error | None = None, report: NodeReport | None = None
    ) -> Failure | None:
        """Record that an action ended, and return its failure, if any. The cache must already show a Write's result.
        A NodeCall that has succeeded comes with its `report`."""
        return self._attempts.end(action, now, error, report)
