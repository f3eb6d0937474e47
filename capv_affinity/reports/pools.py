"""Groups an audit's Machines into pools, and finds the domains that they share or that would end their quorum."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from capv_affinity.model.machine import Machine
from capv_affinity.placement.quorum import State, fatal_domains, is_at_risk, is_spread_by_failure_domains, majority
from capv_affinity.reports.domains import AuditedHost, Domain
from capv_affinity.reports.naming import shown_cluster
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME, ZONE
from capv_affinity.terminal.words import natural


class PoolMember(NamedTuple):
    machine: Machine
    state: State
    host: AuditedHost | None = None
    is_guess: bool = False
    """Whether the VM is only planned, and CAPV and vCenter will choose its host."""
    cause: str = ""
    """Why the member is down."""
    is_outsider: bool = False
    """Whether the member of a quorum is no vSphere VM, and so runs on none of the hosts."""

    def domain(self, key: str) -> Domain | None:
        return self.host.domains.get(key) if self.host else None


@dataclass(frozen=True, eq=False)
class Pool:
    namespace: str
    cluster: str
    role: str
    """One of "controlPlane", "etcd" and "workers"."""
    members: list[PoolMember]

    @cached_property
    def name(self) -> str:
        """The Kind/name of each owner of the pool's Machines."""
        return ", ".join(sorted({owner_name(member.machine) for member in self.members} - {NO_OWNER})) or NO_OWNER

    @property
    def shown_cluster(self) -> str:
        return shown_cluster(self.members[0].machine)

    @cached_property
    def needed(self) -> int:
        """The quorum size. It is 0 for workers, and for Rancher control-plane Machines without the etcd role."""
        return majority(len(self.members)) if self.members[0].machine.quorum else 0

    def count(self, state: State) -> int:
        return sum(member.state is state for member in self.members)

    @cached_property
    def to_spare(self) -> int:
        """How many more members may fail. A member in an unknown state counts as up, to avoid false alarms."""
        return len(self.members) - self.count(State.DOWN) - self.needed

    @property
    def is_lost(self) -> bool:
        return self.to_spare < 0

    @property
    def has_no_known_vm(self) -> bool:
        """Whether vCenter was searched for every member, and has the VM of none."""
        return all(member.is_outsider or member.machine.vm_lookup.problem for member in self.members)

    def shared(self, key: str) -> dict[Domain, list[PoolMember]]:
        groups = defaultdict(list)
        for member in self.members:
            if domain := member.domain(key):
                groups[domain].append(member)
        shared = (domain for domain, members in groups.items() if len(members) > 1)
        return {domain: groups[domain] for domain in sorted(shared, key=lambda domain: domain.order)}

    def fatal(self, key: str) -> list[Domain]:
        """Return the domains whose failure would end the quorum."""
        fatal = fatal_domains(self._running_in(key), len(self.members), self.count(State.DOWN)) if self.needed else ()
        return sorted(fatal, key=lambda domain: domain.order)

    def is_at_risk(self, key: str) -> bool:
        return bool(self.needed) and is_at_risk(self._running_in(key), len(self.members), self.count(State.DOWN))

    def rests_on_guesses(self, key: str) -> bool:
        """Return whether the quorum's safety against the failure of one such domain depends on a guessed host."""
        if not any(member.is_guess for member in self.members):
            return False
        domains = [member.machine.location.failure_domain for member in self.members]
        return not (key in (HOSTNAME, CLUSTERNAME, ZONE) and is_spread_by_failure_domains(domains))

    def _running_in(self, key: str) -> list[Domain]:
        return [domain for member in self.members if member.state is State.UP and (domain := member.domain(key))]


NO_OWNER = "(no owner)"


def owner_name(machine: Machine) -> str:
    return machine.identity.pool if machine.has_named_pool else NO_OWNER


def pools_of(members: Iterable[PoolMember]) -> list[Pool]:
    grouped: dict[tuple[str, str, str, str], list[PoolMember]] = defaultdict(list)
    for member in members:
        grouped[_pool_of(member.machine)].append(member)
    pools = (
        Pool(*key[:2], _role(grouped[key]), sorted(grouped[key], key=lambda member: natural(member.machine.name)))
        for key in sorted(grouped)
    )
    return sorted(pools, key=lambda pool: (pool.namespace, pool.cluster, pool.role))


def _pool_of(machine: Machine) -> tuple[str, str, str, str]:
    """Return the key of the Machine's pool. A Cluster has one control plane and one etcd, whatever their owners."""
    namespace, cluster, pool, _ = machine.identity
    if quorum := machine.quorum:
        return namespace, cluster, quorum, ""
    return namespace, cluster, "workers", pool if machine.has_named_pool else ""


def _role(members: list[PoolMember]) -> str:
    if all(member.machine.is_control_plane for member in members):
        return "controlPlane"
    return "etcd" if members[0].machine.quorum else "workers"
