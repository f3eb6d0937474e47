"""The implementation of `Provider` for Nodes. It has no holds, because a Node exists only once its VM runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.conditions import Reason
from capv_affinity.api.objects import Json, Objects, Unknown, dig, name_of, uid_of
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.hardware import Hardware
from capv_affinity.model.location import Location
from capv_affinity.model.machine import Machine, VmLookup
from capv_affinity.model.peers import with_terms_of_peers
from capv_affinity.model.provider import Dependencies, Found, Provider, VCenters
from capv_affinity.model.sessions import Access
from capv_affinity.policy.policies import Policy
from capv_affinity.providers.nodes import node_names, support
from capv_affinity.providers.nodes.clues import Clues
from capv_affinity.providers.nodes.other_controller import governed_elsewhere
from capv_affinity.providers.nodes.policy_warnings import policy_warnings
from capv_affinity.providers.nodes.reader import Installation, read_machines
from capv_affinity.providers.nodes.search import Result, Search, Wanted


class NodeProvider(Provider):
    machine_kind = names.NODE
    kinds = (names.NODE, node_names.CONFIG_MAP)
    home_kinds = (names.PLACEMENT, node_names.CONFIG_MAP)
    rule_mark = node_names.RULE_MARK
    searches_vcenters = True
    may_write_status = False

    def __init__(
        self,
        namespace: str,
        logins: Callable[[], Sequence[Access] | Unknown],
        *,
        pool_label: str = "",
        cluster: str = "local",
    ) -> None:
        """`logins` returns one login for each vCenter, and must do no I/O. `cluster` is only a name to display."""
        self.home, self._logins = namespace, logins
        self._installation = Installation(namespace, cluster, pool_label)

    def read_machines(self, objects: Objects, *, observing: bool) -> list[Machine]:
        return with_terms_of_peers(read_machines(objects, self._installation, observing=observing))

    def find_machines(self, objects: Objects, vcenters: VCenters, *, observing: bool) -> Found:
        nodes, machines = objects.all(names.NODE), read_machines(objects, self._installation, observing=observing)
        inventories, unread = self._readings(vcenters)
        wanted = [
            Wanted(Clues.of(node), machine.is_ready, self._last_server(node, objects))
            for node, machine in zip(nodes, machines, strict=True)
        ]
        is_passive = observing or not any(machine.is_managed for machine in machines)
        results = Search(inventories, unread, observing=is_passive).for_all(wanted)
        if remark := governed_elsewhere(nodes, results, inventories):
            passive = read_machines(objects, self._installation, observing=observing, stands_back=True)
            machines = [replace(machine, remark=remark) for machine in passive]
        found, left_alone = [], {}
        for machine, node, result in zip(machines, wanted, results, strict=True):
            if result.not_a_vm:
                left_alone[machine] = result.not_a_vm
            else:
                found.append(_located(machine, result, inventories, node.last_server))
        found = with_terms_of_peers(found)  # The terms of a Node that is left alone bind no other Node.
        return Found(found, left_alone, list(policy_warnings(objects, found)))

    def read_policy(self, obj: Json) -> Policy:
        return support.read_policy(obj)

    def cluster_name(self, machine: Json) -> str:
        return self._installation.cluster

    def accesses(self, objects: Objects) -> Iterable[Access | Unknown]:
        logins = self._logins()
        return [logins] if isinstance(logins, Unknown) else logins

    def dependencies(self, machine: Json, objects: Objects) -> Dependencies:
        return Dependencies(shared=[self._installation.repair_log])

    def _readings(self, vcenters: VCenters) -> tuple[dict[Access, Inventory], list[Unknown]]:
        logins = self._logins() or Unknown("the credentials name no vCenter")
        if isinstance(logins, Unknown):
            return {}, [logins]
        inventories: dict[Access, Inventory] = {}
        unread = []
        for access in sorted(logins, key=lambda access: access.server):
            if isinstance(reading := vcenters(access), Unknown):
                unread.append(reading)
            elif reading not in inventories.values():  # Two logins may share a session.
                inventories[access] = reading
        return inventories, unread

    def _last_server(self, node: Json, objects: Objects) -> str:
        placement = objects.get(names.PLACEMENT, self.home, name_of(node))
        owners = [owner.get("uid") for owner in dig(placement, "metadata", "ownerReferences") or ()]
        return (uid_of(node) in owners and dig(placement, "spec", "server")) or ""


def _located(machine: Machine, result: Result, inventories: Mapping[Access, Inventory], last_server: str) -> Machine:
    """Return the Machine in its vCenter. Without a certain VM, it stays with the vCenter that has its rules."""
    problem, accesses = result.problem, [match.access for match in result.matches]
    if problem and not accesses and problem.reason is Reason.VCENTER_UNAVAILABLE:
        return replace(machine, access=problem)
    access = max(accesses or inventories, key=lambda access: access.server == last_server)
    location, vms = Location(access.server), [match.vm for match in result.matches if match.access == access]
    machine = replace(machine, access=access, reach=machine.reach._replace(location=location, choices=(location,)))
    if problem:
        return replace(machine, vm_lookup=VmLookup(problem=problem, candidates=frozenset(vm.id for vm in vms)))
    (vm,) = vms
    hardware = Hardware(vm.cpus, vm.memory_mib, vm.reserved_mhz, vm.reserved_mib, vm.pci_devices)
    return replace(machine, vm_lookup=VmLookup(id=vm.id), hardware=hardware)
