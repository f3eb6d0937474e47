"""Asks a guest to shut down, through VMware Tools. Nothing here powers a VM off."""

from pyVmomi import vim

from capv_affinity.vsphere.collector import collect
from capv_affinity.vsphere.errors import RefusedError, StaleError
from capv_affinity.vsphere.session import Session
from capv_affinity.vsphere.tasks import FINISHED, TASKS, entering_maintenance


def shut_down_guest(session: Session, vm_id: str, host_id: str) -> None:
    """Raise StaleError unless the VM runs on the host without a task, and the host is entering maintenance."""
    vm, host = session.object(vim.VirtualMachine, vm_id), session.object(vim.HostSystem, host_id)
    wanted = {
        vim.VirtualMachine: ["runtime.host", "runtime.powerState", "recentTask", "guest.toolsRunningStatus"],
        vim.HostSystem: ["recentTask"],
    }
    rows = collect(session, [vm, host], wanted)
    row = rows.get(vm_id)
    if row is None or row.values.get("runtime.powerState") != "poweredOn" or row.id_at("runtime.host") != host_id:
        raise StaleError("the VM has been moved or powered off")
    recent = {task for each in rows.values() for task in each.values.get("recentTask", ())}
    tasks = collect(session, recent, TASKS, may_be_gone=True)
    if any(tasks[task].values.get("info.state") not in FINISHED for task in row.ids("recentTask") & tasks.keys()):
        raise StaleError("a task is running on the VM")
    if host_id not in rows or not rows[host_id].ids("recentTask") & entering_maintenance(tasks.values()):
        raise StaleError("the host is no longer entering maintenance")
    try:
        session.call(vm.ShutdownGuest)
    except RefusedError:
        if row.values.get("guest.toolsRunningStatus") == "guestToolsNotRunning":
            raise RefusedError("VMware Tools is not running in the guest; start it, or shut the guest down") from None
        raise
