"""The inputs of one step: the cached objects, the readings of vCenter, and what the controller remembers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import cast

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import Objects, Unknown
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.actions import Answer, Failure
from capv_affinity.model.machine import Machine
from capv_affinity.model.provider import Provider
from capv_affinity.model.sessions import Access, Reading, SessionId
from capv_affinity.model.snapshot import Options


def required_kinds(provider: Provider) -> tuple[names.Kind, ...]:
    """Return the kinds that must be known before anything is decided. Other owner kinds are watched once seen."""
    return names.NAMESPACE, *provider.kinds, names.POLICY, names.GLOBAL_POLICY, names.PLACEMENT


@dataclass(frozen=True)
class Inputs:
    provider: Provider
    objects: Objects
    sessions: Mapping[Access, SessionId | Unknown]
    readings: Mapping[SessionId, Reading | Unknown]
    """The latest reading of each session. A session outlives its last Cluster so that its rules can be removed."""
    failures: Mapping[Hashable, Failure]
    windows: Mapping[str, float]
    deadlines: Mapping[str, float]
    """The time at which to release each waiting Machine if it has only preferences, by `Holds.wait_key`."""
    options: Options
    seen_off: Mapping[str, float] = field(default_factory=dict)
    """When a step first saw each VM that has booted as powered off, by Machine key."""
    answers: Mapping[Hashable, Answer] = field(default_factory=dict)

    def session_of(self, machine: Machine) -> SessionId | Condition:
        """Return the session that has read a Machine's vCenter, or the reason why there is none."""
        if isinstance(access := machine.access, Condition):
            return access
        if isinstance(inventory := self.inventory_of(access), Unknown):
            return Condition.unknown(Reason.VCENTER_UNAVAILABLE, inventory)
        return cast(SessionId, self.sessions[access])

    def inventory_of(self, access: Access) -> Inventory | Unknown:
        unread = Unknown(f"vCenter {access.server} has not been read yet", pending=True)
        session = self.sessions.get(access, unread)
        reading = session if isinstance(session, Unknown) else self.readings.get(session, unread)
        return reading.inventory if isinstance(reading, Reading) else reading
