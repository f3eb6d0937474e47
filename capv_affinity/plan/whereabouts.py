"""Which Machines have a VM already."""

from collections import Counter
from dataclasses import dataclass, field, replace

from capv_affinity.api.holds import boot_is_held
from capv_affinity.api.objects import dig
from capv_affinity.inventory.finder import NotFoundError, finder_for
from capv_affinity.inventory.model import Inventory, Vm
from capv_affinity.plan.fleet import Fleet
from capv_affinity.translate.machines import Machine
from capv_affinity.translate.site import Entry, find_vm


@dataclass
class Whereabouts:
    placed: list[Entry] = field(default_factory=list)
    pending: list[Entry] = field(default_factory=list)
    stuck: list[Machine] = field(default_factory=list)
    """They have no VM, and will get none: each has an obstacle, or is being deleted."""
    warnings: set[str] = field(default_factory=set)


def locate(fleet: Fleet, inventory: Inventory) -> Whereabouts:
    result = Whereabouts()
    namesakes = Counter(machine.name for machine in fleet.machines)
    for machine in fleet.machines:
        vm = None
        if inventory.vms:
            vm = find_vm(inventory, machine) if _has_uuid(machine) else None
            found = [vm] if vm else _named(inventory, machine, machine.key) or _named(inventory, machine, machine.name)
            if vm or (len(found) == 1 and (namesakes[machine.name] == 1 or found[0].name == machine.key)):
                vm = found[0]
            elif found:
                result.warnings.add(
                    f"cannot tell which VM named {machine.name} is which Machine's, so they only take room; "
                    "write each as namespace/name"
                )
        if vm and vm.host and (vm.powered_on or not boot_is_held(machine.vsphere_vm)):
            if machine.key in fleet.without_template and vm.memory_mib:
                machine = replace(machine, hardware=machine.hardware._replace(cpus=vm.cpus, memory_mib=vm.memory_mib))
            result.placed.append(Entry(machine, vm, vm.host))
        elif machine.obstacle or machine.is_deleting:
            result.stuck.append(machine)
        else:
            result.pending.append(Entry(machine, vm, None))
    if lost := [entry.machine.key for entry in result.pending if not entry.vm and _provider_id(entry.machine)]:
        others = f", nor those of {len(lost) - 1} more" if lost[1:] else ""
        result.warnings.add(f"the VM of Machine {lost[0]} is not in the inventory{others}; planned as new")
    return result


def _provider_id(machine: Machine) -> str:
    return dig(machine.vsphere_machine, "spec", "providerID") or ""


def _has_uuid(machine: Machine) -> bool:
    return bool(machine.vsphere_vm or _provider_id(machine))


def _named(inventory: Inventory, machine: Machine, name: str) -> list[Vm]:
    """A VM that is written by hand is taken at its word. One that came from a vCenter may be a stranger."""
    return [vm for vm in inventory.vms_by_name.get(name, ()) if not vm.bios_uuid or _may_be(inventory, machine, vm)]


def _may_be(inventory: Inventory, machine: Machine, vm: Vm) -> bool:
    if _provider_id(machine):  # it names another UUID
        return False
    try:
        clusters = finder_for(inventory, machine.location.datacenter).compute_clusters()
    except NotFoundError:
        return False
    return any(cluster.datacenter == vm.datacenter for cluster in clusters)
