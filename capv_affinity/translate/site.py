"""Sets Machines against one vCenter's inventory, and asks the scheduler."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from capv_affinity.api.objects import dig, name_of, uid_of
from capv_affinity.inventory.finder import NotFoundError, finder_for
from capv_affinity.inventory.model import Host, Inventory, Vm
from capv_affinity.scheduler import model, topology
from capv_affinity.scheduler.solver import solve
from capv_affinity.translate.candidates import Candidates, Needs, Target, find_candidates
from capv_affinity.translate.hardware import Hardware
from capv_affinity.translate.machines import Machine
from capv_affinity.translate.obstacle import Obstacle, Reason


class Entry(NamedTuple):
    machine: Machine
    vm: Vm | None
    host: str | None
    """By id: where a placed Machine is, or the earlier decision for a pending one."""


class Decision(NamedTuple):
    host: Host
    target: Target


@dataclass
class Schedule:
    """By Machine key."""

    decisions: dict[str, Decision] = field(default_factory=dict)
    obstacles: dict[str, Obstacle] = field(default_factory=dict)
    violations: dict[str, list[str]] = field(default_factory=dict)


def find_vm(inventory: Inventory, machine: Machine) -> Vm | None:
    """A Machine's VM, looked for as CAPV does."""
    if vm := inventory.vms_by_instance_uuid.get(uid_of(machine.vsphere_vm)):
        return vm
    provider_id = dig(machine.vsphere_machine, "spec", "providerID") or ""
    if bios_uuid := dig(machine.vsphere_vm, "spec", "biosUUID") or provider_id.removeprefix("vsphere://"):
        return inventory.vms_by_bios_uuid.get(bios_uuid.lower())
    if machine.vsphere_vm is None or name_of(machine.vsphere_vm) not in inventory.vms_by_name:
        return None
    try:
        return finder_for(inventory, machine.location.datacenter).vm(
            machine.location.folder, name_of(machine.vsphere_vm)
        )
    except NotFoundError:
        return None


def schedule(inventory: Inventory, placed: Sequence[Entry], pending: Sequence[Entry]) -> Schedule:
    site = _Site(inventory, ours={entry.vm.id for entry in (*placed, *pending) if entry.vm})
    result = Schedule()
    waiting, candidates = [], {}
    for entry in sorted(pending, key=lambda entry: entry.machine.priority):
        found = site.candidates(entry)
        if isinstance(found, Obstacle):
            result.obstacles[entry.machine.key] = found
        else:
            candidates[entry.machine.key] = found
            waiting.append(site.vm(entry, found.eligibility))

    solution = solve(site.topology, [site.vm(entry, _NOWHERE) for entry in placed], waiting)
    for key, index in solution.hosts.items():
        host = site.hosts[index]
        result.decisions[key] = Decision(host, candidates[key].targets[host.id])
    for key, unplaced in solution.unplaced.items():
        result.obstacles[key] = Obstacle(Reason.UNSCHEDULABLE, unplaced.reason)
    result.violations = solution.violations
    return result


_NOWHERE = model.Eligibility()


class _Site:
    def __init__(self, inventory: Inventory, ours: set[str]) -> None:
        self.inventory = inventory
        self.hosts = sorted(inventory.hosts.values(), key=lambda host: (host.name, host.id))
        self.position = {host.id: index for index, host in enumerate(self.hosts)}
        load = _load(vm for vm in inventory.vms.values() if vm.powered_on and vm.id not in ours)
        self.topology = topology.Topology([self._host(host, load[host.id]) for host in self.hosts])
        self._candidates: dict[Needs, Candidates | Obstacle] = {}
        self._shapes: dict[Hashable, model.Shape] = {}

    def candidates(self, entry: Entry) -> Candidates | Obstacle:
        machine, vm, _ = entry
        disks = vm.datastores if vm and vm.datastores else None
        needs = Needs(machine.choices, machine.location, machine.roams, machine.hardware, disks)
        if needs not in self._candidates:
            try:
                self._candidates[needs] = find_candidates(self.inventory, self.position, needs)
            except NotFoundError as error:
                self._candidates[needs] = Obstacle(Reason.INVALID_LOCATION, str(error))
        return self._candidates[needs]

    def vm(self, entry: Entry, eligibility: model.Eligibility) -> model.Vm:
        machine = entry.machine
        identity, constraints, hardware = machine.identity, machine.constraints, machine.hardware
        key = (*identity[:3], frozenset(identity.labels.items()), constraints, hardware, id(eligibility))
        if key not in self._shapes:
            self._shapes[key] = model.Shape(identity, constraints, eligibility, hardware.resources())
        return model.Vm(machine.key, self._shapes[key], self.position.get(entry.host or ""))

    def _host(self, host: Host, load: Counter[str]) -> topology.Host:
        compute_cluster = self.inventory.compute_clusters[host.compute_cluster]
        return topology.Host(
            name=host.name,
            labels={topology.HOSTNAME: host.name, topology.CLUSTERNAME: compute_cluster.name},
            identities={topology.HOSTNAME: host.id, topology.CLUSTERNAME: compute_cluster.id},
            size=Hardware(host.cpus, host.memory_mib, host.cpu_mhz, host.memory_mib, host.pci_devices).resources(),
            load=load,
        )


def _load(vms: Iterable[Vm]) -> dict[str | None, Counter[str]]:
    load: dict[str | None, Counter[str]] = defaultdict(Counter)
    for vm in vms:
        load[vm.host].update(Hardware(vm.cpus, vm.memory_mib, vm.reserved_mhz, vm.reserved_mib).resources())
    return load
