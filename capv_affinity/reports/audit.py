"""Gathers an audit: the pools and their quorums, what each failure costs, and how much room is left."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import yaml

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import Json
from capv_affinity.inventory.model import Host, HostState
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.placement.evaluation import evaluate
from capv_affinity.placement.failover import Restart
from capv_affinity.placement.headroom import Headroom, headroom
from capv_affinity.placement.quorum import State, is_member, state_of_outsider, state_on
from capv_affinity.placement.warnings import pool_name
from capv_affinity.plan.drain import once_applied
from capv_affinity.plan.report import Report
from capv_affinity.reports.domains import AuditedHost, Domain
from capv_affinity.reports.failures import Failure, failures_in
from capv_affinity.reports.pools import Pool, PoolMember, pools_of
from capv_affinity.reports.vcenter import Source, VCenter
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME, ZONE
from capv_affinity.terminal.words import some_of


class Problem(NamedTuple):
    machine: Machine
    text: str


class Scope(NamedTuple):
    """What the user asked about."""

    keys: tuple[str, ...] = ()
    """The topology keys to fail, in addition to those that are always included."""
    clusters: frozenset[tuple[str, str]] = frozenset()
    """The namespace and name of each Cluster to report on. If this is empty, all are reported."""
    noun: str = "Machine"
    """What the report calls a machine: the kind of its Kubernetes object."""

    def includes(self, machine: Machine) -> bool:
        return not self.clusters or machine.identity[:2] in self.clusters


EVERYTHING = Scope()


class Suggestion(NamedTuple):
    """Objects that the user could apply to remove a risk, and a few sentences about them."""

    text: str
    objects: list[Json]

    @property
    def manifest(self) -> str:
        return yaml.safe_dump_all(self.objects, sort_keys=False)


@dataclass(frozen=True)
class Audit:
    keys: list[str]
    """The topology keys whose domains were failed, starting with the host. Some host has each of them."""
    hosts: list[AuditedHost]
    pools: list[Pool]
    failures: list[Failure]
    headroom: list[Headroom]
    problems: list[Problem]
    """The Machines that violate a declaration, have an invalid one, wait for a host, or could not be found."""
    warnings: list[str]
    noun: str = EVERYTHING.noun
    suggestion: Suggestion | None = None

    @property
    def quorums(self) -> list[Pool]:
        return [pool for pool in self.pools if pool.needed]

    @property
    def down_hosts(self) -> list[AuditedHost]:
        return [host for host in self.hosts if host.is_down]

    @property
    def down_members(self) -> list[PoolMember]:
        return [member for pool in self.pools for member in pool.members if member.state is State.DOWN]

    def name_of(self, domain: Domain) -> str:
        """Return the domain's name, or its server and path if another domain of its key has the same name."""
        return f"{domain.server}{domain.path}" if domain in self._ambiguous else domain.name

    @cached_property
    def _ambiguous(self) -> set[Domain]:
        ambiguous = set()
        for key in self.keys:
            domains = {host.domains[key] for host in self.hosts if key in host.domains}
            uses = Counter(domain.name for domain in domains)
            ambiguous |= {domain for domain in domains if uses[domain.name] > 1}
        return ambiguous


def make_audit(
    snapshots: Iterable[Snapshot],
    unread: Sequence[Problem],
    warnings: Iterable[str],
    scope: Scope = EVERYTHING,
    outsiders: Iterable[Machine] = (),
) -> Audit:
    """Audit a running fleet. `unread` lists the Machines whose vCenter was not read. `outsiders` are no VMs."""
    sources = [Source(evaluate(snapshot), snapshot.inventory, snapshot.states) for snapshot in snapshots]
    problems, warnings = list(unread), list(warnings)
    for evaluation, _, states, _ in sources:
        warnings += (finding.message for finding in evaluation.maintenance_warnings())
        for state in states:
            if (problem := evaluation.problem_of(state)) and _is_worth_reporting(problem, state):
                problems.append(Problem(state.machine, problem.message))
    unknown = [machine for machine, _ in unread if machine.is_provisioned and not machine.is_deleting]
    hostless = [PoolMember(machine, State.UNKNOWN) for machine in unknown]
    for machine in outsiders:
        if now := state_of_outsider(machine):
            cause = "it is no vSphere VM, and is not Ready" if now is State.DOWN else ""
            hostless.append(PoolMember(machine, now, cause=cause, is_outsider=True))
    return _audit(sources, hostless, problems, warnings, scope, every_host=False)


def audit_of_plan(report: Report, warnings: Iterable[str], scope: Scope = EVERYTHING) -> Audit:
    """Audit the fleet as it will be once a plan is applied."""
    evaluation = report.evaluation
    states = [_as_booted(state) for state in once_applied(evaluation.snapshot.states, evaluation.schedule)]
    problems = [Problem(row.machine, row.reason) for row in report.rows if row.reason and row.is_trouble]
    guessed = frozenset(row.machine.key for row in report.rows if row.is_guess)
    source = Source(evaluation, report.inventory_with_rules(), states, guessed)
    others = {
        subject
        for machine in (row.machine for row in report.rows if not scope.includes(row.machine))
        for subject in (pool_name(machine), f"Machine {machine.key}", "Cluster {}/{}".format(*machine.identity[:2]))
    }
    about_others = {finding.message for finding in report.findings if finding.subject in others}
    return _audit(
        [source],
        [],
        problems,
        [text for text in warnings if text not in about_others],
        scope,
        every_host=not scope.clusters,
    )


def _as_booted(state: MachineState) -> MachineState:
    """Count an existing VM that is off as a member that is down. Files rarely say whether a Machine has ever booted."""
    return state if state.has_booted else replace(state, machine=replace(state.machine, has_booted=True))


def _audit(
    sources: Sequence[Source],
    hostless: Sequence[PoolMember],
    problems: Sequence[Problem],
    warnings: Sequence[str],
    scope: Scope,
    *,
    every_host: bool,
) -> Audit:
    """Without `every_host`, only the compute clusters that have a Machine of the scope are included."""
    by_server = defaultdict(list)
    for source in sources:
        by_server[source.evaluation.snapshot.session.server].append(source)
    vcenters = [VCenter(server, by_server[server]) for server in sorted(by_server)]

    members = [*hostless, *(member for vcenter in vcenters for member in _members(vcenter))]
    members = [member for member in members if scope.includes(member.machine)]
    pools, used = pools_of(members), {member.domain(CLUSTERNAME) for member in members}
    hosts = {
        vcenter: _in_order(host for host in vcenter.hosts.values() if every_host or host.domains[CLUSTERNAME] in used)
        for vcenter in vcenters
    }
    all_hosts = _in_order(host for found in hosts.values() for host in found)
    keys = _keys(members, all_hosts, scope)
    failures = (failure for vcenter in vcenters for failure in failures_in(vcenter, hosts[vcenter], keys, pools))
    problems = [each for each in problems if scope.includes(each.machine) and not each.machine.is_deleting]
    doubts = (text for vcenter in vcenters for text in _doubts(vcenter, scope))
    return Audit(
        keys,
        all_hosts,
        pools,
        sorted(failures, key=lambda failure: (keys.index(failure.key), failure.domain.order)),
        sorted(_headroom(vcenters, scope), key=lambda each: each.machine.identity[:3]),
        sorted(problems, key=lambda each: each.machine.key),
        sorted({*warnings, *_unlabelled(members, keys, scope), *_slot_policies(hosts), *doubts}),
        scope.noun,
    )


def _in_order(hosts: Iterable[AuditedHost]) -> list[AuditedHost]:
    return sorted(hosts, key=lambda host: host.domain.order)


def _members(vcenter: VCenter) -> Iterator[PoolMember]:
    failed = (host.id for host in vcenter.hosts.values() if host.is_down)
    stranded = {restart.vm.id: restart for restart in vcenter.restarts_after(*failed)}
    for source in vcenter.sources:
        for state in filter(is_member, source.states):
            host = vcenter.inventory.hosts.get(state.vm.host or "") if state.vm else None
            now, is_guess = state_on(state, host), state.machine.key in source.guessed
            cause = _why_down(host, stranded.get(state.vm.id)) if now is State.DOWN and host and state.vm else ""
            if cause and (record := state.machine.evacuation) and record.keeps_the_vm_off and not state.is_running:
                cause = f"shut down by an evacuation, for the maintenance of {record.host or 'its host'}"
            yield PoolMember(state.machine, now, vcenter.hosts[host.id] if host else None, is_guess, cause)


def _why_down(host: Host, restart: Restart | None) -> str:
    if restart is None:
        return "powered off" if host.state.is_serving else f"powered off, and its host is {host.state.value}"
    if restart.host:
        return f"its host is {host.state.value}. If the host has failed, HA could restart it on {restart.host.name}"
    return f"its host is {host.state.value}, and HA cannot restart it: {restart.reason}"


def _doubts(vcenter: VCenter, scope: Scope) -> Iterator[str]:
    """Warn of the Machines that the pools leave out, or count as up, although their host is in trouble."""
    for state in (state for source in vcenter.sources for state in source.states if scope.includes(state.machine)):
        host = vcenter.hosts.get(state.vm.host or "") if state.vm else None
        if host and host.is_down and state.machine.is_deleting and state.machine.holds:
            yield (
                f"{state.machine.title} cannot be deleted while its host {host.domain.name} is "
                'disconnected; see the runbook "A host that never comes back"'
            )
        elif host and host.state is HostState.UNREADABLE:
            yield f"host {host.domain.name} could not be read in full, and its running {scope.noun}s count as up"


def _keys(members: Sequence[PoolMember], hosts: Sequence[AuditedHost], scope: Scope) -> list[str]:
    declared = set[str]().union(*{member.machine.effective_policy.reported_keys for member in members})
    declared.update(*{member.machine.declared.node_label_keys for member in members})
    known = {HOSTNAME, CLUSTERNAME}.union(*(host.domains for host in hosts))
    return [
        key for key in dict.fromkeys((HOSTNAME, CLUSTERNAME, ZONE, *sorted({*declared, *scope.keys}))) if key in known
    ]


def _headroom(vcenters: Sequence[VCenter], scope: Scope) -> Iterator[Headroom]:
    for vcenter in vcenters:
        for source in vcenter.sources:
            yield from headroom(
                source.evaluation, scope.includes, vcenter.inventory, vcenter.vm_ids, vcenter.restarts_after
            )


def _unlabelled(members: Sequence[PoolMember], keys: Sequence[str], scope: Scope) -> Iterator[str]:
    """Warn of hosts that escape the failures of a key that the user asked about."""
    hosts = {member.host for member in members if member.host}
    for key in scope.keys:
        if key in keys and (names := [host.domain.name for host in hosts if key not in host.domains]):
            yield f"no {domain_noun(key)} failure includes {some_of(names, 4)}. A host needs one value for {key}"


def _slot_policies(hosts: dict[VCenter, list[AuditedHost]]) -> Iterator[str]:
    for vcenter, found in hosts.items():
        for cluster in (vcenter.inventory.compute_cluster_of(host.id) for host in found):
            if cluster.ha.uses_slots:
                yield f"compute cluster {cluster.name}: HA's slot policy may admit fewer VMs than the headroom shows"


def _is_worth_reporting(problem: Condition, state: MachineState) -> bool:
    """Return False for what is normal for a new Machine or hidden from the user, as a problem fails a CI pipeline."""
    machine = state.machine
    if problem.reason is Reason.VM_NOT_FOUND:
        return state.has_booted or machine.is_provisioned
    if problem is machine.obstacle and not machine.declared.is_invalid:
        return machine.is_managed and not (state.vm and state.vm.host)
    return machine.is_managed or problem.reason is not Reason.POWER_ON_FAILED
