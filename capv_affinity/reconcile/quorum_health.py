"""The health of each Cluster's quorums, for the metrics. It uses the same definitions as `audit`."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from capv_affinity.api.objects import Ref
from capv_affinity.inventory.model import Host
from capv_affinity.model.evacuation import Step
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.quorum import (
    State,
    fatal_domains,
    is_at_risk,
    is_member,
    majority,
    state_of_outsider,
    state_on,
)


class QuorumKey(NamedTuple):
    namespace: str
    cluster: str
    quorum: str
    """Either "controlPlane" or "etcd"."""


class QuorumHealth(NamedTuple):
    """One quorum's member counts and verdicts. A verdict is None if it depends on members whose state is unknown."""

    members: int
    desired: int
    """The number of replicas that the members' owners ask for, or `members` if no owner says."""
    up: int = 0
    down: int = 0
    is_at_risk: bool | None = None
    survives_host_failure: bool | None = None
    shut_down: int = 0
    """The members that are down because we have shut them down for their host's maintenance."""

    @property
    def unknown(self) -> int:
        return self.members - self.up - self.down

    def outdated(self) -> "QuorumHealth":
        """Return what can still be said of a quorum that could not be checked again."""
        return QuorumHealth(self.members, self.desired)


@dataclass
class _Members:
    total: int = 0
    down: int = 0
    shut_down: int = 0
    running: list[Hashable] = field(default_factory=list)
    """The host of each VM that is up."""
    outsiders: list[State] = field(default_factory=list)
    """The state of each member that is no vSphere VM. They are part of `total` and `down` too."""
    replicas: dict[Ref, int] = field(default_factory=dict)

    def health(self) -> QuorumHealth:
        total, down, running = self.total, self.down, self.running
        up = len(running) + self.outsiders.count(State.UP)
        is_known = up + down == total and len(self.outsiders) < total
        at_risk = is_at_risk(running, total, down)
        survives = total - down > majority(total) and not fatal_domains(running, total, down)
        return QuorumHealth(
            members=total,
            desired=sum(self.replicas.values()) if self.replicas else total,
            up=up,
            down=down,
            shut_down=self.shut_down,
            # Bad news holds whatever the unknown members do, but good news does not.
            is_at_risk=at_risk if is_known or at_risk else None,
            survives_host_failure=survives if is_known or not survives else None,
        )


class QuorumTally:
    """Counts the members of one partition's quorums. The members of one quorum may be on several vCenters."""

    def __init__(self) -> None:
        self._quorums: dict[QuorumKey, _Members] = defaultdict(_Members)

    def count(self, state: MachineState, server: str, host: Host | None) -> None:
        """Count a control-plane or etcd Machine. `host` is where the vCenter `server` shows its VM."""
        machine = state.machine
        members = self._quorums[QuorumKey(machine.identity.namespace, machine.identity.cluster, machine.quorum)]
        if machine.owner and machine.owner.replicas is not None:
            members.replicas[machine.owner.handle.ref] = machine.owner.replicas
        if is_member(state):
            found = state_on(state, host)
            members.total += 1
            members.down += found is State.DOWN
            if found is State.DOWN and machine.evacuation:
                members.shut_down += machine.evacuation.step in (Step.SHUTTING_DOWN, Step.STARTING)
            if host and found is State.UP:
                members.running.append((server, host.id))

    def count_outsider(self, machine: Machine) -> None:
        """Count a machine that is no vSphere VM, if it is a member. The failure of a host does not take it down."""
        if state := state_of_outsider(machine):
            members = self._quorums[QuorumKey(machine.identity.namespace, machine.identity.cluster, machine.quorum)]
            members.total += 1
            members.down += state is State.DOWN
            members.outsiders.append(state)

    @cached_property
    def health(self) -> dict[QuorumKey, QuorumHealth]:
        """The quorums that have a member. It is computed once, so read it only after all Machines are counted."""
        return {key: members.health() for key, members in self._quorums.items() if members.total}
