"""What `plan --drain` says about one VM on a host that is to be emptied."""

from enum import StrEnum
from typing import NamedTuple

from capv_affinity.api.objects import Json
from capv_affinity.inventory.model import Host
from capv_affinity.model.machine import Machine
from capv_affinity.placement.departures import Departure
from capv_affinity.placement.evacuation.ways import Choice
from capv_affinity.policy.disruption import Way

_UNTIL_IT_RETURNS = "It violates a term until a valid host is back"


class Outcome(StrEnum):
    MOVES = "moves"
    YIELDS = "yields"
    STOPS = "stops"
    REPLACED = "replaced"
    BLOCKED = "blocked"
    OFF = "off"


_OUTCOMES = {
    Way.MIGRATE: Outcome.MOVES,
    Way.SHUTDOWN: Outcome.STOPS,
    Way.REPLACE: Outcome.REPLACED,
    None: Outcome.BLOCKED,
}


class Step(NamedTuple):
    machine: Machine
    source: Host
    departure: Departure | None
    """Where DRS or a person could move the VM. This is None if the VM is powered off."""
    choice: Choice | None = None
    """The way of `evacuation` that we would use instead, if the Machine has the field and DRS will not move it."""
    is_left_to_drs: bool = False
    waits_for: str = ""
    """A member of its quorum that is down, if the way would take this member down too."""

    @property
    def outcome(self) -> Outcome:
        if self.waits_for:
            return Outcome.BLOCKED
        if self.choice:
            return Outcome.YIELDS if self.choice.yields else _OUTCOMES[self.choice.way]
        if self.departure is None:
            return Outcome.OFF
        if self.departure.host:
            return Outcome.MOVES
        return Outcome.YIELDS if self.departure.yields else Outcome.BLOCKED

    @property
    def way(self) -> Way | None:
        return self.choice.way if self.choice else None

    @property
    def target(self) -> Host | None:
        if self.choice:
            return self.choice.target.decision.host if self.choice.target else None
        if self.departure is None:
            return None
        return self.departure.unruled if self.departure.yields else self.departure.host

    @property
    def text(self) -> str:
        if self.waits_for and self.way:
            return f"{self.way.value} waits until {self.waits_for} of the same quorum is back"
        if self.choice:
            return ". ".join(filter(None, (self._of_the_way(self.choice), self.choice.why_blocked)))
        if self.departure is None:
            return "it can stay"
        by_drs = " by DRS" if self.is_left_to_drs and self.machine.effective_policy.disruption.ways else ""
        if self.departure.host:
            domain = self.machine.location.failure_domain
            leaving = f", outside its failure domain {domain}" if self.departure.leaves_failure_domain else ""
            return f"to {self.departure.host.name}{by_drs}{leaving}"
        if self.departure.yields and self.departure.unruled:
            rules = ", ".join(rule.name for rule in self.departure.rules)
            leaving = f", out of the rule {rules}" if rules else ""
            return f"to {self.departure.unruled.name}{by_drs}{leaving}. {_UNTIL_IT_RETURNS}"
        return self.departure.why_blocked(self.machine)

    def _of_the_way(self, choice: Choice) -> str:
        if choice.way is Way.SHUTDOWN:
            return f"by Shutdown, until {self.source.name} is back"
        if choice.target is None:
            return ""
        host, _, datastore = choice.target.decision
        if choice.way is Way.REPLACE:
            return f"by Replace, with a new Machine on {host.name}. Its local data is lost"
        text = f"to {host.name} by Migrate" + (f", with its disks to {datastore.name}" if datastore else "")
        return f"{text}. {_UNTIL_IT_RETURNS}" if choice.yields else text

    def to_json(self) -> Json:
        departure = self.departure if self.departure and not self.choice else Departure(None)
        reason = self.choice.why_blocked if self.choice else departure.reason
        return {
            "namespace": self.machine.identity.namespace,
            "machine": self.machine.name,
            "from": self.source.name,
            "outcome": self.outcome.value,
            "way": self.way.value if self.way else "DRS" if self.is_left_to_drs else None,
            "to": self.target and self.target.name,
            "leavesFailureDomain": departure.leaves_failure_domain,
            "reason": self.text if self.waits_for else reason or None,
            "rules": [rule.name for rule in departure.rules],
            "withYield": departure.unruled and departure.unruled.name,
        }
