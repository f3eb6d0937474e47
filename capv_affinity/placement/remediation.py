"""What `maintenance`, `evacuation` and `repair` can request for a VM, and the context that they decide in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from capv_affinity.api.conditions import Condition
from capv_affinity.inventory.model import Drs, Inventory
from capv_affinity.model.actions import Action, Write
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.placement.departures import PASSTHROUGH
from capv_affinity.placement.partitions import Partition, partitions_of
from capv_affinity.placement.relocation import Relocations
from capv_affinity.placement.scheduling import Decision, Schedule


@dataclass(frozen=True)
class Remediation:
    """The next thing to do about a running VM, and what its Placement should say meanwhile."""

    note: Condition | None = None
    write: Write | None = None
    """A write to make once the VM's rules are up to date."""
    action: Action | None = None
    """An action that does not depend on the VM's rules."""
    destination: Decision | None = None
    """The host to migrate the VM to."""
    out_of_rules: bool = False
    wake_at: float | None = None
    rereads: bool = False
    """Whether vCenter should be read again soon, because the VM is about to change."""
    is_moving: bool = False
    """Whether the VM has yielded and is about to change host, so that its new peers have to wait for it."""
    rebalancing: str = ""
    """What `rebalance` is doing or waiting for. The Placement's Balanced condition says it."""
    is_being_rebalanced: bool = False
    """If true, the VM's rules follow it to its new host. Otherwise DRS would move it back."""
    will_rebalance: bool = False
    """Whether moving the VM would improve its pool, though the move may have to wait."""
    waits_for_room: bool = True
    """This is false if no change in the load of any host could change the remediation."""


@dataclass(frozen=True)
class RemediationContext:
    """The Machines of one vCenter login, together with the hosts that the scheduler has found for them."""

    snapshot: Snapshot
    schedule: Schedule
    _relocations: dict[Partition, Relocations] = field(default_factory=dict)

    @property
    def inventory(self) -> Inventory:
        return self.snapshot.inventory

    @property
    def states(self) -> Sequence[MachineState]:
        return self.snapshot.states

    @cached_property
    def released(self) -> list[MachineState]:
        return [state for state in self.snapshot.everyone if state.is_released and state.host in self.inventory.hosts]

    @cached_property
    def placed(self) -> list[MachineState]:
        """The released Machines, and the unreleased Machines on the hosts that were chosen for them."""
        promised = (state for state in self.snapshot.everyone if not state.is_released)
        return [*self.released, *(m.on(host) for m in promised if (host := self.schedule.hosts.get(m.machine.key)))]

    def peers_of(self, state: MachineState) -> list[MachineState]:
        """Return all Machines that a term could link to this Machine, including itself."""
        return self._by_partition[self._partitions[state.machine]]

    def relocations_for(self, state: MachineState) -> Relocations:
        """Return the planner for a Machine's partition. For speed, other VMs count only as load where possible."""
        partition = self._partitions[state.machine]
        if partition not in self._relocations:
            machines = dict.fromkeys(each.machine for each in (*self._by_partition[partition], *self._not_plain_load))
            states = [self._placed[machine] for machine in machines if machine in self._placed]
            self._relocations[partition] = Relocations(self.inventory, self.snapshot.zones, states)
        return self._relocations[partition]

    @cached_property
    def _placed(self) -> dict[Machine, MachineState]:
        return {state.machine: state for state in self.placed}

    @cached_property
    def _not_plain_load(self) -> list[MachineState]:
        return [state for state in self.snapshot.everyone if not state.is_plain_load and state.machine in self._placed]

    @cached_property
    def _partitions(self) -> dict[Machine, Partition]:
        return partitions_of([state.machine for state in self.snapshot.everyone])

    @cached_property
    def _by_partition(self) -> dict[Partition, list[MachineState]]:
        states = defaultdict(list)
        for state in self.snapshot.everyone:
            states[self._partitions[state.machine]].append(state)
        return states

    def is_violating(self, state: MachineState) -> bool:
        key = state.machine.key
        return key in self.schedule.violations and key in self.relocations_for(state).violating

    def is_certain(self, state: MachineState) -> bool:
        return state.is_released and state.vm is not None and not is_in_doubt(state, self.schedule)


def is_in_doubt(state: MachineState, schedule: Schedule) -> bool:
    """Return whether a released VM cannot be evaluated, because of an invalid edit or a failed read. Such a VM may be
    running, so we leave the VM and its rules unchanged."""
    unlocated = state.vm is not None and state.vm.host is None
    obstacle = state.machine.declared.obstacle or schedule.obstacles.get(state.machine.key)
    return state.is_released and (obstacle is not None or unlocated)


def why_immovable(state: MachineState, inventory: Inventory) -> str:
    """Return why the VM must not be migrated, or "". Administrators use a DRS override to forbid live migration."""
    vm = state.vm
    if vm is None or vm.host is None or not vm.powered_on or state.machine.vm_object is None:
        return "the VM is not running"
    if state.has_passthrough:
        return PASSTHROUGH
    override = inventory.compute_cluster_of(vm.host).drs_overrides.get(vm.id, Drs.FULLY_AUTOMATED)
    return "" if override is Drs.FULLY_AUTOMATED else f"the VM's DRS override ({override}) forbids migrating it"
