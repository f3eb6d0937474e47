"""Lists the vCenter privileges that our writes need, and on which objects. Reads need only the Read-only role."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from capv_affinity.inventory.finder import Finder
from capv_affinity.inventory.model import ComputeCluster, Drs, Entity, Inventory, Pool, Vm
from capv_affinity.inventory.paths import NotFoundError
from capv_affinity.model.location import Location
from capv_affinity.model.machine import Machine
from capv_affinity.placement import candidates, places
from capv_affinity.placement.hosts import Hosts
from capv_affinity.policy.disruption import Repair, Way
from capv_affinity.reconcile.observation import find_vm


class Privilege(StrEnum):
    COLD_MIGRATE = "Resource.ColdMigrate"
    ASSIGN_TO_POOL = "Resource.AssignVMToPool"
    EDIT_CLUSTER = "Host.Inventory.EditCluster"
    HOT_MIGRATE = "Resource.HotMigrate"
    ALLOCATE_SPACE = "Datastore.AllocateSpace"
    MIGRATE_ENCRYPTED = "Cryptographer.Migrate"
    POWER_OFF = "VirtualMachine.Interact.PowerOff"

    @property
    def purpose(self) -> str:
        return {
            self.COLD_MIGRATE: "move a VM to its host",
            self.ASSIGN_TO_POOL: "move a VM to another compute cluster",
            self.EDIT_CLUSTER: "write DRS rules, where DRS is on",
            self.HOT_MIGRATE: "move a running VM, for Migrate in repair, rebalance or evacuation, and for Yield",
            self.ALLOCATE_SPACE: "move disks, where a declaration lists datastores",
            self.MIGRATE_ENCRYPTED: "move an encrypted VM",
            self.POWER_OFF: "shut a guest down, for evacuation: [Shutdown]",
        }[self]


@dataclass
class Needs:
    targets: dict[Privilege, dict[str, Entity]] = field(default_factory=lambda: defaultdict(dict))
    in_use: set[tuple[Privilege, str]] = field(default_factory=set)
    """The (privilege, object id) pairs that are needed now. The other pairs are needed only by unused features."""
    unresolved: dict[str, bool] = field(default_factory=dict)
    """Maps a message about an object that cannot be found or read to whether the object is needed now."""

    def add(self, privilege: Privilege, target: Entity, in_use: bool) -> None:
        self.targets[privilege][target.id] = target
        if in_use:
            self.in_use.add((privilege, target.id))

    def miss(self, what: str, in_use: bool) -> None:
        text = f"{what}; if it exists, the user lacks the Read-only role on it"
        self.unresolved[text] = in_use or self.unresolved.get(text, False)


class _Use(NamedTuple):
    """The operations that the controller would perform on a set of VMs."""

    now: bool
    """Whether the controller already places these VMs, or is about to."""
    migrates: bool = False
    changes_pool: bool = False
    encrypted: bool = False
    shuts_down: bool = False


def needs_of(inventory: Inventory, machines: Sequence[Machine], planned: Location | None, *, adopting: bool) -> Needs:
    needs = Needs()
    if machines:
        _for_machines(needs, inventory, machines, adopting)
    else:
        try:
            _for_location(needs, inventory, planned or Location(), planned is not None)
        except NotFoundError as error:
            needs.miss(str(error), True)
    return needs


def _for_machines(needs: Needs, inventory: Inventory, machines: Sequence[Machine], adopting: bool) -> None:
    """Add the privileges that are needed in every location where the scheduler could put these Machines."""
    hosts, seen = Hosts(inventory, set(), {}), set()
    for machine in machines:
        effective_policy, in_use = machine.effective_policy, machine.is_managed or adopting
        disruption = effective_policy.disruption
        migrates = disruption.yields or Repair.MIGRATE in (disruption.repair, disruption.rebalance)
        migrates = migrates or Way.MIGRATE in disruption.ways
        vm = find_vm(inventory, machine)
        use = _Use(in_use, migrates, in_use and machine.reach.crosses_clusters, _is_encrypted(inventory, machine, vm))
        use = use._replace(shuts_down=machine.automation is not None and Way.SHUTDOWN in disruption.ways)
        if machine.holds is None:
            if vm and vm.host:
                _for_running_vm(needs, inventory.compute_cluster_of(vm.host), vm, use)
            continue
        if vm:
            _for_vms(needs, vm, use)
        wanted = places.Needs(
            machine.reach, machine.hardware, effective_policy.compute_clusters, effective_policy.datastores, frozenset()
        )
        if (wanted, use) in seen:
            continue
        seen.add((wanted, use))
        try:
            targets = candidates.find_candidates(hosts, wanted).targets.values()
            for location in {target.location for target in targets}:
                _for_vms(needs, Finder(inventory, location.datacenter).folder(location.folder), use)
        except NotFoundError as error:
            needs.miss(str(error), in_use)
            continue
        for pool in {target.pool for target in targets}:
            _for_pool(needs, inventory, inventory.pools[pool], use)
        for datastore in {id for target in targets for id in target.datastores}:
            needs.add(Privilege.ALLOCATE_SPACE, inventory.datastores[datastore], in_use)


def _for_running_vm(needs: Needs, cluster: ComputeCluster, vm: Vm, use: _Use) -> None:
    """Add the privileges for a VM that boots without us, and so is moved only if a declaration asks for migrations."""
    _for_vms(needs, vm, use._replace(now=use.migrates, changes_pool=use.changes_pool and use.migrates))
    _for_rules(needs, cluster, use.now)


def _for_location(needs: Needs, inventory: Inventory, location: Location, in_use: bool) -> None:
    """Add the privileges that are needed in `location`. An unset datacenter or pool means all of them."""
    for name in [location.datacenter] if location.datacenter else [dc.path for dc in inventory.datacenters.values()]:
        finder = Finder(inventory, name)
        _for_vms(needs, finder.folder(location.folder), _Use(in_use))
        roots = {cluster.path for cluster in finder.compute_clusters()}
        every_root = [pool for pool in inventory.pools.values() if posixpath.dirname(pool.path) in roots]
        for pool in finder.pools(location.pool) if location.pool else every_root:
            _for_pool(needs, inventory, pool, _Use(in_use))


def _is_encrypted(inventory: Inventory, machine: Machine, vm: Vm | None) -> bool:
    """Return whether the VM is or will be encrypted, as it is with an encrypted template or a virtual TPM."""
    if vm is None:
        with suppress(NotFoundError):
            vm = Finder(inventory, machine.location.datacenter).template(machine.hardware.template)
    return machine.hardware.encrypted or bool(vm and vm.encrypted)


def _for_vms(needs: Needs, target: Entity, use: _Use) -> None:
    needs.add(Privilege.COLD_MIGRATE, target, use.now)
    needs.add(Privilege.HOT_MIGRATE, target, use.migrates)
    needs.add(Privilege.ASSIGN_TO_POOL, target, use.changes_pool)
    if use.shuts_down:
        needs.add(Privilege.POWER_OFF, target, True)
    if use.encrypted:
        needs.add(Privilege.MIGRATE_ENCRYPTED, target, use.now)


def _for_pool(needs: Needs, inventory: Inventory, pool: Pool, use: _Use) -> None:
    needs.add(Privilege.ASSIGN_TO_POOL, pool, use.changes_pool)
    _for_rules(needs, inventory.compute_clusters[pool.compute_cluster], use.now)


def _for_rules(needs: Needs, cluster: ComputeCluster, in_use: bool) -> None:
    if not cluster.readable:
        needs.miss(f"the configuration of {cluster.path} cannot be read", in_use)
    if not cluster.standalone:
        needs.add(Privilege.EDIT_CLUSTER, cluster, in_use and cluster.drs is not Drs.DISABLED)
