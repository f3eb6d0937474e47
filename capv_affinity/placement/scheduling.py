"""Turns Machines and one vCenter's inventory into the scheduler's problem, and its solution into a Schedule."""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.inventory.finder import finder_for
from capv_affinity.inventory.model import Datastore, Host, Inventory, Vm, Volumes
from capv_affinity.inventory.paths import NotFoundError
from capv_affinity.model.holds import Stage
from capv_affinity.model.location import Location, Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState, as_if
from capv_affinity.placement.candidates import Candidates, Target, find_candidates
from capv_affinity.placement.foreign_rules import hosts_ruled_out_for
from capv_affinity.placement.hosts import Hosts, zones_of_hosts
from capv_affinity.placement.places import Attachments, Needs
from capv_affinity.placement.stalls import Stalls
from capv_affinity.placement.surge import Surge
from capv_affinity.scheduler import model
from capv_affinity.scheduler.constraints import Constraints
from capv_affinity.scheduler.filters.host_filters import hosts_passing_host_filters
from capv_affinity.scheduler.review import MOST_PEERS, Review
from capv_affinity.scheduler.selectors import Labels
from capv_affinity.scheduler.solver import solve
from capv_affinity.scheduler.topology import MEMORY, ZONE


class Decision(NamedTuple):
    host: Host
    target: Target
    datastore: Datastore | None
    """The datastore to move the disks to, or None if they stay."""

    def is_met_by(self, vm: Vm) -> bool:
        return vm.host == self.host.id and self.datastore is None


class Prospect(NamedTuple):
    hosts: frozenset[str]
    disk: int
    datastores: Mapping[str, tuple[str, ...]]
    """For each host that cannot reach the clone, the datastores that its disks may move to."""


@dataclass
class Schedule:
    """The result of scheduling. `labels` and `memory` are keyed by host id, and the other fields by Machine key."""

    labels: Mapping[str, Labels]
    memory: dict[str, int]
    """The memory that is in use on each host, by our VMs and by unmanaged VMs."""
    decisions: dict[str, Decision] = field(default_factory=dict)
    obstacles: dict[str, Condition] = field(default_factory=dict)
    hosts: dict[str, str] = field(default_factory=dict)
    """The host id of every Machine that is already placed, or that has just been given a host."""
    shares: dict[str, str] = field(default_factory=dict)
    """The key of the outgoing Machine that a Machine shares a host or domain with."""
    problem: "SchedulingProblem | None" = field(default=None, compare=False)
    """The problem that this is the solution of."""
    violations: dict[str, list[str]] = field(default_factory=dict)
    misplaced: set[str] = field(default_factory=set)
    """The Machines that violate a term, and so would not get their host if new. `mode: Observe` does not count."""
    given_up: dict[str, list[str]] = field(default_factory=dict)
    unanchored: set[str] = field(default_factory=set)
    """The Machines whose affinity is satisfied only by a Machine that is itself still pending."""
    refused_everywhere: set[str] = field(default_factory=set)
    """The Machines that every valid host has refused. Their decision names a host to try again."""
    eligible: dict[str, frozenset[str]] = field(default_factory=dict)
    """The hosts that a governed Machine could use if there were no other VMs and no maintenance."""
    review: Review | None = field(default=None, compare=False)
    """The details for messages about the Machines that have a host."""
    observed: Review | None = field(default=None, compare=False)
    """Like `review`, but with the terms of `mode: Observe` and without pending Machines. None if there are none."""

    def partner_of(self, key: str) -> str:
        """Return the name, without the namespace, of the Machine that this Machine shares with, or ""."""
        return self.shares.get(key, "").partition("/")[2]


def naming(peers: Sequence[str], *, even_if_many: bool = False) -> str:
    """Return the end of a message that names these peers, given by key. A list of some of many peers changes often."""
    if not peers or (len(peers) > MOST_PEERS and not even_if_many):
        return ""
    listed = ", ".join(key.partition("/")[2] for key in peers[:MOST_PEERS])
    if len(peers) == 1:
        return f"; the peer is {listed}"
    return f"; the peers are {listed}{' and others' if len(peers) > MOST_PEERS else ''}"


def schedule(
    inventory: Inventory, zones: Zones, placed: Sequence[MachineState], pending: Sequence[MachineState]
) -> Schedule:
    result = SchedulingProblem(inventory, zones, placed, pending).schedule()
    if refused := {each.machine.key for each in pending if each.ruled_out and each.machine.key not in result.decisions}:
        result = SchedulingProblem(inventory, zones, placed, _without_refusals(pending, refused, result)).schedule()
        result.refused_everywhere = refused & result.decisions.keys()
    if any(state.machine.effective_policy.reported is not state.machine.constraints for state in placed):
        observed = as_if(placed, lambda policy: replace(policy, constraints=policy.reported))
        reported = SchedulingProblem(inventory, zones, observed, ()).schedule()
        result.violations, result.observed = reported.violations, reported.review
    return result


def _without_refusals(pending: Sequence[MachineState], refused: Set[str], result: Schedule) -> list[MachineState]:
    """Return `pending`, with the `refused` Machines free to retry any valid host that no other Machine needs."""
    taken = {decision.host.id for decision in result.decisions.values()}
    states = []
    for state in pending:
        if state.machine.key in refused:
            states.append(replace(state, host=None if state.host in taken else state.host, ruled_out=frozenset()))
        else:
            states.append(replace(state, host=result.hosts.get(state.machine.key, state.host)))
    return states


class SchedulingProblem:
    """The scheduler's problem for one vCenter."""

    def __init__(
        self, inventory: Inventory, zones: Zones, placed: Sequence[MachineState], pending: Sequence[MachineState]
    ) -> None:
        states = (*placed, *pending)
        servers = {state.machine.location.server for state in states if ZONE in state.machine.effective_policy.keys}
        zone_of, self._unresolved_zones = zones_of_hosts(inventory, zones if servers else (), servers)
        self.hosts = Hosts(inventory, {state.vm.id for state in states if state.vm}, zone_of)
        self._result = Schedule(
            self.hosts.labels, {host.id: self.hosts.load_of(host.id).get(MEMORY, 0) for host in self.hosts.all}
        )
        self._found: dict[Needs, Candidates | Condition] = {}
        self._candidates: dict[str, Candidates] = {}
        self._templates: dict[tuple[str, str], Vm | None] = {}
        self._shapes: dict[Hashable, tuple[model.Shape, frozenset[str]]] = {}
        self._eligible: dict[Hashable, frozenset[str]] = {}

        space = {
            id: datastore.free_mib for id, datastore in inventory.datastores.items() if datastore.free_mib is not None
        }
        for state in pending:
            if state.moving_to_datastore in space:
                space[state.moving_to_datastore] -= self._disk(state)
        self.topology = self.hosts.to_topology(space)
        self._surge = surge = Surge(self.hosts, self.topology, placed)
        self._waiting = {state.machine.key: state.machine for state in pending}
        self.placed, self.pending = [], []
        for state in placed:
            if isinstance(known := self._look_up(state, pending=False), Condition):
                self._result.obstacles[state.machine.key] = known
            self.placed.append(self._vm(state, known, surge.excused(state)))
        for state in sorted(pending, key=lambda state: state.machine.priority):
            if isinstance(found := self._look_up(state, pending=True), Condition):
                self._result.obstacles[state.machine.key] = found
            else:
                self.pending.append(self._vm(state, found, surge.offered_to(state)))

    @property
    def obstacles(self) -> Mapping[str, Condition]:
        """Why Machines were left out of `pending`, or cannot be checked, by Machine key."""
        return self._result.obstacles

    def location_on(self, key: str, host: str) -> Location:
        """Return the location in which a pending Machine has to be cloned to run on one of its eligible hosts."""
        return self._candidates[key].targets[host].location

    def has_local_disks(self, key: str) -> bool:
        """Return whether a Machine has, or will have, a disk on a datastore that only its own host reaches."""
        result, hosts = self._result, self.hosts.inventory.hosts
        if (own := hosts.get(result.hosts.get(key, ""))) is None or len(hosts) == 1:
            return False

        def is_local(datastore: Datastore) -> bool:
            others = (host for host in hosts.values() if host is not own)
            return datastore.is_reached_by(own) and not any(map(datastore.is_reached_by, others))

        if (decision := result.decisions.get(key)) and decision.datastore:
            return is_local(decision.datastore)
        storages = self._candidates[key].storages
        choices = [each for storage in storages for each in storage.choices if each.is_reached_by(own)]
        fixed = (each for storage in storages for each in (*storage.disks, *storage.volumes))
        return any(map(is_local, fixed)) or (bool(choices) and all(map(is_local, choices)))

    def schedule(self) -> Schedule:
        result, hosts = self._result, self.hosts.all
        solution = solve(self.topology, self.placed, self.pending)
        result.hosts = {key: hosts[index].id for key, _, index, _ in self.placed if index is not None}
        for key, index in solution.hosts.items():
            host = hosts[index]
            datastore = self.hosts.inventory.datastores.get(solution.datastores.get(key, ""))
            result.decisions[key] = Decision(host, self._candidates[key].targets[host.id], datastore)
            result.hosts[key] = host.id
        for name, shape, _, _ in (*self.placed, *self.pending):
            if name in result.hosts:
                result.memory[result.hosts[name]] += shape.uses.get(MEMORY, 0)
        stalls = Stalls(self._surge, self.topology, self.placed, self.pending, solution.hosts)
        for key, unplaced in solution.unplaced.items():
            advice = stalls.advice_for(self._waiting[key])
            result.obstacles[key] = Condition(Reason.UNSCHEDULABLE, unplaced.reason + naming(unplaced.peers) + advice)
        result.shares = {vm.name: vm.shares_with[0] for vm in self.placed if vm.shares_with} | solution.shares
        standings = {key: found for key, found in solution.standings.items() if key not in result.obstacles}
        result.violations = {key: found.violations for key, found in standings.items() if found.violations}
        result.given_up = {key: found.given_up for key, found in standings.items() if found.given_up}
        result.misplaced = solution.misplaced - result.obstacles.keys()
        result.unanchored, result.review = solution.unanchored, solution.review
        return replace(result, problem=self)

    def prospect(self, machine: Machine) -> Prospect:
        """Return where a new Machine like this one could run if there were no other VMs and no maintenance."""
        state = MachineState(machine, None, Stage.UNCLONED, None)
        if not isinstance(found := self._look_up(state, pending=True), Candidates):
            return Prospect(frozenset(), 0, {})
        datastores = {id: target.datastores for id, target in found.targets.items() if target.datastores}
        return Prospect(self._eligible_hosts(found, machine.constraints), self._disk(state), datastores)

    def _look_up(self, state: MachineState, *, pending: bool) -> Candidates | Condition | None:
        machine, vm, inventory = state.machine, state.vm, self.hosts.inventory
        if machine.uses_tags and not inventory.has_tags:
            return _tags_unknown(inventory)
        if not pending and not machine.governed:
            return None
        if vm and (unknown := self._zone_unknown(machine)):
            return unknown
        requested, policies = inventory.requested_policies, machine.details.storage_policies
        if pending and policies and requested is not None and not policies <= requested:
            return Condition(Reason.VCENTER_UNAVAILABLE, "its storage policy has not been read yet", passing=True)
        policy, source = machine.effective_policy, vm or self._template(machine)
        needs = Needs(
            machine.reach,
            machine.hardware,
            policy.compute_clusters,
            policy.datastores,
            policy.keys,
            hardware_version=max(machine.hardware.version, source.hardware_version if source else 0),
            disks_stay=state.disks_stay,
        )
        if vm:
            disks = frozenset([state.moving_to_datastore]) if state.moving_to_datastore else vm.datastores or None
            ruled_out = tuple(hosts_ruled_out_for(vm, self.hosts)) if pending else ()
            attachments = Attachments.of(vm, inventory, has_booted=state.has_booted)
            needs = needs._replace(
                disks=disks, volumes=_volumes_of(vm).datastores, ruled_out=ruled_out, attachments=attachments
            )
        if pending and state.ruled_out:
            refusals = model.FilterReason("refused this VM", self.hosts.mask(state.ruled_out))
            needs = needs._replace(ruled_out=(*needs.ruled_out, refusals))
        if state.host_limits:
            limits = (model.FilterReason(reason, ~self.hosts.mask(hosts)) for reason, hosts in state.host_limits)
            needs = needs._replace(ruled_out=(*limits, *needs.ruled_out))
        if (found := self._found.get(needs)) is None:
            try:
                found = find_candidates(self.hosts, needs)
            except NotFoundError as error:
                found = Condition(Reason.INVALID_LOCATION, str(error))
            self._found[needs] = found
        return found

    def _zone_unknown(self, machine: Machine) -> Condition | None:
        """Return an obstacle if the Machine has a zone term, but its failure domain's names resolve to no hosts."""
        domain = machine.location.failure_domain
        if ZONE in machine.effective_policy.keys and (cause := self._unresolved_zones.get(domain)):
            return Condition(Reason.INVALID_LOCATION, f"failure domain {domain}: {cause}")
        return None

    def _vm(self, state: MachineState, found: Candidates | Condition | None, partners: tuple[str, ...]) -> model.Vm:
        machine = state.machine
        candidates = found if isinstance(found, Candidates) else _NOWHERE
        disk = self._disk(state) if candidates.eligibility.datastores else 0
        going = machine.is_deleting, machine.key in self._surge.outdated
        hardware = machine.hardware.as_found(state.vm)
        key = machine.effective_policy, hardware, candidates, disk, going
        if key not in self._shapes:
            uses, constraints = hardware.resources(), machine.constraints
            shape = model.Shape(machine.identity, constraints, candidates.eligibility, uses, disk, *going)
            self._shapes[key] = shape, self._eligible_hosts(candidates, constraints)
        shape, self._result.eligible[machine.key] = self._shapes[key]
        self._candidates[machine.key] = candidates
        return model.Vm(machine.key, shape, self.hosts.position.get(state.host or ""), partners)

    def _eligible_hosts(self, candidates: Candidates, constraints: Constraints) -> frozenset[str]:
        allowed = hosts_passing_host_filters(constraints, self.topology)
        if (candidates, allowed) not in self._eligible:
            position = self.hosts.position
            self._eligible[candidates, allowed] = frozenset(
                id for id in candidates.targets if allowed >> position[id] & 1
            )
        return self._eligible[candidates, allowed]

    def _disk(self, state: MachineState) -> int:
        """Return the MiB that the disks may grow to. A linked clone moved away from its parent becomes a full copy."""
        hardware, template, vm = state.machine.hardware, self._template(state.machine), state.vm
        system = max(hardware.disk_mib, template.disk_mib if template else 0)
        return max(system + hardware.data_disks_mib, vm.disk_mib - _volumes_of(vm).size_mib if vm else 0)

    def _template(self, machine: Machine) -> Vm | None:
        """Return the VM's template, or None. A missing one blocks nothing here: CAPV reports it when it clones."""
        datacenter, name = key = machine.location.datacenter, machine.hardware.template
        if key not in self._templates:
            try:
                self._templates[key] = finder_for(self.hosts.inventory, datacenter).template(name)
            except NotFoundError:
                self._templates[key] = None
        return self._templates[key]


def _volumes_of(vm: Vm) -> Volumes:
    """Return the attached volumes. Until its disks are read, any disk of a running VM may be one. A clone has none."""
    return vm.volumes or Volumes(vm.datastores if vm.powered_on else frozenset())


_NOWHERE = Candidates(model.Eligibility(), {})


def _tags_unknown(inventory: Inventory) -> Condition:
    message = f"cannot read vSphere tags: {inventory.tag_error}"
    return Condition(Reason.VCENTER_UNAVAILABLE, message, passing=not inventory.tag_error)
