"""Moves a VM. One call serves a running VM and a stopped one alike, so each move first checks which it has."""

from typing import Any

from pyVmomi import vim

from capv_affinity.vsphere.collector import collect, ids
from capv_affinity.vsphere.errors import StaleError
from capv_affinity.vsphere.session import Session
from capv_affinity.vsphere.tasks import FINISHED, run_task

PATIENCE = 600.0


def cold_move(session: Session, vm_id: str, source: str, host: str, pool: str, datastore: str | None = None) -> None:
    """Only if the VM is still off, idle and on `source`."""
    _move(session, vm_id, "poweredOff", source, host, pool, datastore)


def live_move(session: Session, vm_id: str, source: str, host: str, pool: str, datastore: str | None = None) -> None:
    """Only if the VM is still running, idle and on `source`."""
    _move(session, vm_id, "poweredOn", source, host, pool, datastore)


def _move(session: Session, vm_id: str, power: str, source: str, host: str, pool: str, datastore: str | None) -> None:
    vm = session.object(vim.VirtualMachine, vm_id)
    row = collect(session, [vm], {vim.VirtualMachine: ["runtime.host", "runtime.powerState", "recentTask"]}).get(vm_id)
    if row is None or row.values.get("runtime.powerState") != power or row.id_at("runtime.host") != source:
        raise StaleError("the VM has been moved, or powered on or off")
    tasks = collect(session, row.values.get("recentTask", ()), {vim.Task: ["info.state"]}, may_be_gone=True)
    if any(task.values.get("info.state") not in FINISHED for task in tasks.values()):
        raise StaleError("a task is running on the VM")

    # Without DRS, vCenter wants both the host and the pool.
    spec = vim.vm.RelocateSpec(host=session.object(vim.HostSystem, host), pool=session.object(vim.ResourcePool, pool))
    if datastore:
        spec.datastore = session.object(vim.Datastore, datastore)
        spec.diskMoveType = _disk_move_type(session, vm, spec.host)
    run_task(session, lambda: vm.RelocateVM_Task(spec), PATIENCE)


def _disk_move_type(session: Session, vm: Any, host: Any) -> str:
    """A linked clone stays linked where the host reaches its parents. By default they would be copied."""
    wanted = {vim.VirtualMachine: ["config.hardware.device"], vim.HostSystem: ["datastore"]}
    rows = collect(session, [vm, host], wanted)
    parents = []
    for device in rows[vm._moId].values.get("config.hardware.device", ()):
        backing = device.backing if isinstance(device, vim.vm.device.VirtualDisk) else None
        while backing := getattr(backing, "parent", None):
            parents.append(backing.datastore)
    if parents and None not in parents and ids(parents) <= rows[host._moId].ids("datastore"):
        return "moveChildMostDiskBacking"
    return "moveAllDiskBackingsAndDisallowSharing"
