"""Finds quorums, and the failures that would break them. The reports, statuses and metrics all use this module."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from typing import TypeVar

from capv_affinity.inventory.model import Host
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.scheduler.constraints import Peers

Domain = TypeVar("Domain", bound=Hashable)


class State(StrEnum):
    UP = "up"
    DOWN = "down"
    """The VM is powered off, or its host is down or disconnected. A member that is no VM is not ready."""
    UNKNOWN = "unknown"
    """vCenter could not be read, or does not show the VM on any host."""


def is_member(state: MachineState) -> bool:
    """Return whether a Machine counts in its pool. One that has never booted, or is being deleted, does not."""
    return (state.has_booted or state.machine.is_provisioned) and not state.machine.is_deleting


def state_on(state: MachineState, host: Host | None) -> State:
    """Return a member's state. `host` is where vCenter shows its VM."""
    if host is None:
        return State.UNKNOWN
    return State.UP if state.is_running and host.state.is_serving else State.DOWN


def state_of_outsider(machine: Machine) -> State | None:
    """Return the state of a machine that is no vSphere VM, or None if it is no member of a quorum."""
    if not machine.quorum or machine.is_deleting:
        return None
    return State.UP if machine.is_ready else State.DOWN


def quorums(machines: Iterable[Machine]) -> list[list[Machine]]:
    """Return the members of each quorum. It may span pools: Rancher makes a MachineDeployment for each etcd pool."""
    members: dict[tuple[Peers, str], list[Machine]] = defaultdict(list)
    roles: dict[Hashable, str] = {}  # Replicas share their labels, so the role is worked out once per pool.
    for machine in machines:
        if (role := roles.get(machine.effective_policy)) is None:
            role = roles[machine.effective_policy] = machine.quorum
        if role and not machine.is_deleting:
            members[machine.identity.own_cluster, role].append(machine)
    return [members[key] for key in sorted(members)]


def majority(members: int) -> int:
    return members // 2 + 1


def why_too_small(member: Machine, members: int) -> str:
    """Return why a quorum can never lose a member, or "". One that is only short of its owner's replicas will grow."""
    size = max(members, (member.owner and member.owner.replicas) or 0)
    return f"a quorum of {size} cannot lose a member" if size - 1 < majority(size) else ""


def fatal_domains(running: Iterable[Domain], members: int, down: int = 0) -> dict[Domain, int]:
    """Count the members in each domain whose failure would break the quorum. `running` has each member's domain."""
    return {domain: count for domain, count in Counter(running).items() if members - down - count < majority(members)}


def is_at_risk(running: Sequence[Hashable], members: int, down: int = 0) -> bool:
    """Return whether a quorum is lost, or one domain's failure would end it. Fewer than three members survive no
    failure wherever they run, so they are at risk only if they share a domain. Unknown members count as up."""
    fatal = fatal_domains(running, members, down)
    return members - down < majority(members) or any(members > 2 or count > 1 for count in fatal.values())


def is_spread_by_failure_domains(domains: Sequence[str | None]) -> bool:
    """Return whether the members' failure domains alone let a quorum survive one failure, whoever picks the hosts."""
    return all(domains) and not fatal_domains(domains, len(domains))
