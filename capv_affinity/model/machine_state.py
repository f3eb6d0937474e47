"""A Machine together with its VM in vCenter and its Placement. This is what the evaluation works on."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from capv_affinity.inventory.model import Vm
from capv_affinity.model.actions import Move, move_key
from capv_affinity.model.evacuation import EvacuationRecord
from capv_affinity.model.holds import Holds, Stage
from capv_affinity.model.machine import Machine
from capv_affinity.model.refusals import NO_REFUSALS, Refusals
from capv_affinity.policy.disruption import Way
from capv_affinity.policy.effective_policy import EffectivePolicy


class StoredDecision(NamedTuple):
    """The spec of a Machine's Placement. A field that is not set is empty."""

    host: str = ""
    last_seen_host: str = ""
    datastore: str = ""
    shares_with: str = ""


class HostLimit(NamedTuple):
    """Restricts a VM to some hosts for a single run of the scheduler."""

    reason: str
    """Why all other hosts are ruled out, worded as for a `FilterReason`."""
    hosts: frozenset[str]


@dataclass(frozen=True, eq=False)
class MachineState:
    """The observed state of a Machine. Hosts and datastores are given by id. What-if runs use a modified copy."""

    machine: Machine
    vm: Vm | None
    stage: Stage
    host: str | None
    """The current or last known host of a released VM. For other VMs, the earlier choice, which is kept if valid."""
    stored: StoredDecision | None = None
    """This is None if the Machine has no Placement."""
    stored_host: str | None = None
    """The host that is stored on the Placement, or that a write in flight is storing there."""
    shares_with: str | None = None
    """The key of the outgoing Machine that the stored decision shares with: "" if none, None without a decision."""
    moving: Move | None = None
    refusals: Refusals = NO_REFUSALS
    ruled_out: frozenset[str] = frozenset()
    """The hosts that have refused the VM so recently that they are still excluded."""
    host_limits: tuple[HostLimit, ...] = ()
    disks_stay: bool = False
    """This is set when we ask where DRS could move the VM, because DRS does not move disks."""
    evacuation: EvacuationRecord | None = None
    """The Machine's record or, if it has none, the one that a write in flight is storing."""

    @property
    def holds(self) -> Holds:
        assert self.machine.holds is not None, "a Machine without holds is always released"
        return self.machine.holds

    @property
    def paused(self) -> bool:
        return self.machine.cluster is not None and self.machine.cluster.is_paused

    @property
    def is_released(self) -> bool:
        return self.stage is Stage.RELEASED

    @property
    def is_running(self) -> bool:
        return self.vm is not None and self.vm.powered_on

    @property
    def has_booted(self) -> bool:
        """Whether the VM has ever run, even if it is powered off or deleted now."""
        return self.is_running or self.machine.has_booted

    @property
    def may_be_held_again(self) -> bool:
        """Whether we placed and released the VM, and it is idle and has never run."""
        machine = self.machine
        if self.has_booted or (self.vm and self.vm.busy) or not machine.is_managed or machine.is_deleting:
            return False
        return machine.holds is not None and machine.holds.status.may_hold_again

    @property
    def is_plain_load(self) -> bool:
        """Whether the inventory shows all the host resources that the VM uses. Devices may not have been read yet."""
        runs = self.is_released and self.vm is not None and self.vm.powered_on and self.vm.memory_mib > 0
        return runs and not self.machine.hardware.pci_devices

    @property
    def has_passthrough(self) -> bool:
        """Whether the VM has a passthrough PCI device, which rules out vMotion. A vGPU does not."""
        return bool(self.machine.hardware.pci_devices or (self.vm and self.vm.pci_devices))

    @property
    def is_in_motion(self) -> bool:
        return self.moving is not None or (self.vm is not None and self.vm.busy)

    @property
    def may_be_evacuating_live(self) -> bool:
        """Whether `evacuation` may be migrating the VM. A migration that an earlier leader started shows only as a task
        on the VM, and goes on if the maintenance is cancelled."""
        return self.is_running and self.is_in_motion and Way.MIGRATE in self.machine.effective_policy.disruption.ways

    @property
    def moving_to_datastore(self) -> str | None:
        """The datastore that the disks of a held VM are being copied to."""
        return self.moving.datastore if self.moving and not self.moving.live else None

    @property
    def move_key(self) -> Hashable:
        return move_key(self.machine.vm_object) if self.machine.vm_object else None

    def on(self, host: str | None) -> "MachineState":
        return self if host == self.host else replace(self, host=host)


def as_if(states: Iterable[MachineState], change: Callable[[EffectivePolicy], EffectivePolicy]) -> list[MachineState]:
    """Return copies of the states with `change` applied to each Machine's effective policy."""
    change = cache(change)
    return [
        replace(state, machine=replace(state.machine, effective_policy=change(state.machine.effective_policy)))
        for state in states
    ]
