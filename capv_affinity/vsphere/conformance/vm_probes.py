"""Probes that test cloning, moving and powering on VMs."""

import time
import uuid
from typing import Any

from pyVmomi import vim

from capv_affinity.inventory.model import Drs
from capv_affinity.vsphere.conformance.probe import expect
from capv_affinity.vsphere.conformance.scratch import PATIENCE, Scratch, SkippedError
from capv_affinity.vsphere.disks import DISKS, sort_disks
from capv_affinity.vsphere.errors import RefusedError
from capv_affinity.vsphere.moves import cold_move, live_move
from capv_affinity.vsphere.tasks import run_task


def clone_without_host(scratch: Scratch) -> None:
    """A clone that names a pool and no host lands behind that pool, with the instance UUID that it asks for."""
    wanted = str(uuid.uuid4())
    clone = scratch.clone(scratch.vm("source"), "clone", instanceUuid=wanted)
    row = scratch.look(clone, "resourcePool", "config.instanceUuid")
    expect(row.id_at("resourcePool") == scratch.place.pool, "it landed in another pool")
    expect(row.values.get("config.instanceUuid", "").lower() == wanted, "it got another instance UUID")


def stopped_move(scratch: Scratch) -> None:
    """A VM that is off moves to the host that is named, without a pool being named, and stays off."""
    source, target = scratch.two_hosts()
    vm = scratch.vm("a", source)
    cold_move(scratch.session, vm._moId, source, target, scratch.place.pool)
    _expect_at(scratch, vm, target, running=False)


def running_move(scratch: Scratch) -> None:
    """A running VM moves to the host that is named, and keeps running."""
    hosts = scratch.two_hosts()
    vm = scratch.vm("a")
    scratch.do(vm.PowerOnVM_Task)
    source, _ = scratch.whereabouts(vm)
    target = next(host for host in hosts if host != source)
    live_move(scratch.session, vm._moId, source, target, scratch.place.pool)
    _expect_at(scratch, vm, target, running=True)


def boot_in_place(scratch: Scratch) -> None:
    """Where DRS is off or manual, a VM powers on on the host that it is on."""
    if scratch.drs not in (Drs.DISABLED, Drs.MANUAL):
        raise SkippedError("needs a compute cluster whose DRS is off or manual")
    for number, host in enumerate(scratch.place.hosts[:2]):
        vm = scratch.vm(str(number), host)
        scratch.do(vm.PowerOnVM_Task)
        _expect_at(scratch, vm, host, running=True)


def guest_shutdown(scratch: Scratch) -> None:
    """A guest shutdown works only through VMware Tools. Without them it is refused, and the VM keeps running."""
    vm = scratch.vm("a")
    scratch.do(vm.PowerOnVM_Task)
    has_tools = "guestToolsRunning" in scratch.look(vm, "guest.toolsRunningStatus").values.values()
    try:
        scratch.session.call(vm.ShutdownGuest)
    except RefusedError:
        if has_tools:
            raise
        expect(scratch.whereabouts(vm)[1], "it was refused, but the VM is off")
        return
    expect(has_tools, "it was accepted although VMware Tools is not running")
    deadline = time.monotonic() + PATIENCE  # only a simulator has Tools in a VM with an empty disk
    while scratch.whereabouts(vm)[1]:
        scratch.check_stop()
        expect(time.monotonic() < deadline, "it was accepted, but the VM keeps running")
        time.sleep(0.1)


def linked_clone_to_host(scratch: Scratch) -> None:
    """A linked clone that changes host stays linked."""
    _move_linked_clone(scratch, None)


def linked_clone_to_datastore(scratch: Scratch) -> None:
    """A linked clone that changes datastore stays linked, where its host reaches the parent disk."""
    if scratch.place.second_datastore is None:
        raise SkippedError("needs --second-datastore")
    _move_linked_clone(scratch, scratch.place.second_datastore)


def volume_stays(scratch: Scratch) -> None:
    """When a VM's own disks change datastore, a disk from another folder stays, by its locator."""
    if scratch.place.second_datastore is None:
        raise SkippedError("needs --second-datastore")
    source, target = scratch.two_hosts()
    owner, vm = scratch.vm("owner-source", source), scratch.vm("a", source)
    (volume,), _ = sort_disks(scratch.look(owner, *DISKS))
    (own,), _ = sort_disks(scratch.look(vm, *DISKS))
    attached = vim.vm.device.VirtualDisk(
        key=-1, controllerKey=own.controllerKey, unitNumber=1, capacityInKB=volume.capacityInKB, backing=volume.backing
    )
    _change_devices(scratch, vm, "add", [attached])
    try:
        cold_move(scratch.session, vm._moId, source, target, scratch.place.pool, scratch.place.second_datastore)
        disks = sort_disks(scratch.look(vm, *DISKS))
        places = [[disk.backing.datastore._moId for disk in each] for each in disks]
        expect(places[1] == [scratch.place.datastore], "the attached disk has moved")
        expect(places[0] == [scratch.place.second_datastore], "its own disk has not moved")
    finally:
        _change_devices(scratch, vm, "remove", sort_disks(scratch.look(vm, *DISKS))[1])  # keep it from deletion


def _change_devices(scratch: Scratch, vm: Any, operation: str, devices: list[Any]) -> None:
    changes = [vim.vm.device.VirtualDeviceSpec(operation=operation, device=device) for device in devices]
    run_task(scratch.session, lambda: vm.ReconfigVM_Task(vim.vm.ConfigSpec(deviceChange=changes)), PATIENCE)


def _move_linked_clone(scratch: Scratch, datastore: str | None) -> None:
    source, target = scratch.two_hosts()
    clone = scratch.clone(scratch.vm("source"), "clone", linked=True, host=source)
    cold_move(scratch.session, clone._moId, source, target, scratch.place.pool, datastore)
    devices = scratch.look(clone, "config.hardware.device").values["config.hardware.device"]
    (disk,) = (device.backing for device in devices if isinstance(device, vim.vm.device.VirtualDisk))
    expect(disk.datastore._moId == (datastore or scratch.place.datastore), "its disk is on another datastore")
    expect(disk.parent and disk.parent.datastore._moId == scratch.place.datastore, "its parent disk was copied")


def _expect_at(scratch: Scratch, vm: Any, host: str, *, running: bool) -> None:
    actual, runs = scratch.whereabouts(vm)
    expect(actual == host, f"it is on {scratch.host_name(actual)}, not {scratch.host_name(host)}")
    expect(runs == running, f"it is {'running' if runs else 'off'}")
