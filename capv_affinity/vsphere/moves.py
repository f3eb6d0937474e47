"""Moves a VM that has not booted yet."""

from pyVmomi import vim

from capv_affinity.vsphere.collector import collect
from capv_affinity.vsphere.errors import StaleError
from capv_affinity.vsphere.session import Session
from capv_affinity.vsphere.tasks import FINISHED, run_task

PATIENCE = 600.0


def cold_move(session: Session, vm_id: str, source: str, host: str, pool: str) -> None:
    """The same call would migrate a running VM, so it is made only if the VM is still off, idle and on `source`."""
    vm = session.object(vim.VirtualMachine, vm_id)
    row = collect(session, [vm], {vim.VirtualMachine: ["runtime.host", "runtime.powerState", "recentTask"]}).get(vm_id)
    if row is None or row.values.get("runtime.powerState") != "poweredOff" or row.id_at("runtime.host") != source:
        raise StaleError("the VM has been moved or powered on")
    tasks = collect(session, row.values.get("recentTask", ()), {vim.Task: ["info.state"]})
    if any(task.values.get("info.state") not in FINISHED for task in tasks.values()):
        raise StaleError("a task is running on the VM")

    # Without DRS, vCenter wants both the host and the pool. No datastore is named, so the disks stay where they are.
    spec = vim.vm.RelocateSpec(host=session.object(vim.HostSystem, host), pool=session.object(vim.ResourcePool, pool))
    run_task(session, lambda: vm.RelocateVM_Task(spec), PATIENCE)
