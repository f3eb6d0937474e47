"""A guest stops some time after it is asked to, or not at all, and the journal tells that from a power-off."""

import pytest
from pyVmomi import vim, vmodl

from sandboxlib.admin import PowerChange, Write
from sandboxlib.vcsim import ControlError
from sandboxlib.waiting import wait_for


def running(dc, name="a", **config):
    vm = dc.clone(name, **config)
    dc.power_on(vm)
    return vm


def stopped(vm):
    wait_for("the VM to be off", lambda: vm.runtime.powerState == "poweredOff", timeout=30, interval=0.02)


def outlast_a_shutdown(dc):
    """A guest that is asked later has stopped, so one that was asked before has had its time."""
    witness = running(dc, "witness", host="esx-2")
    witness.ShutdownGuest()
    stopped(witness)


def test_the_journal_tells_a_guest_shutdown_from_a_power_off(site):
    dc = site()
    vm = dc.as_user(dc.clone("a"))
    dc.power_on(vm)
    first_boot = vm.runtime.bootTime
    assert vm.guest.toolsRunningStatus == "guestToolsRunning"

    assert vm.ShutdownGuest() is None
    stopped(vm)
    assert (vm.runtime.bootTime, vm.guest.toolsRunningStatus) == (None, "guestToolsNotRunning")
    dc.power_on(vm)
    assert vm.runtime.bootTime > first_boot
    dc.wait(vm.PowerOff())

    changes = "powerOn", "guestShutdown", "powerOn", "powerOff"
    assert dc.admin.power_changes() == [PowerChange("a", "esx-1", change, dc.user) for change in changes]
    assert Write("ShutdownGuest", "a", dc.user) in dc.admin.writes()
    assert len(dc.events("VmGuestShutdownEvent")) == 1


def test_a_guest_that_never_stops_keeps_its_host_out_of_maintenance_until_it_does(site):
    dc = site()
    vm = running(dc)
    dc.admin.set_guest("a", "neverStops")
    dc.admin.enter_maintenance("esx-1")

    vm.ShutdownGuest()
    outlast_a_shutdown(dc)
    assert (vm.runtime.powerState, dc.admin.host_state("esx-1")) == ("poweredOn", "enteringMaintenance")

    dc.admin.set_guest("a", "normal")
    wait_for("maintenance", lambda: dc.admin.host_state("esx-1") == "maintenance", timeout=30)
    assert (vm.runtime.powerState, dc.host_of(vm)) == ("poweredOff", "esx-1")


def test_a_vm_does_not_start_again_while_its_host_is_entering_maintenance(site):
    dc = site()
    vm, _ = running(dc), running(dc, "b")
    dc.admin.enter_maintenance("esx-1")
    vm.ShutdownGuest()
    stopped(vm)

    with pytest.raises(vim.fault.InvalidHostState):
        dc.power_on(vm)

    dc.admin.cancel_maintenance("esx-1")
    dc.power_on(vm)


def test_a_request_to_stop_does_not_outlive_the_boot(site):
    dc = site()
    vm = running(dc)
    dc.admin.set_guest("a", "neverStops")
    vm.ShutdownGuest()
    dc.wait(vm.PowerOff())
    dc.power_on(vm)

    dc.admin.set_guest("a", "normal")
    outlast_a_shutdown(dc)

    assert vm.runtime.powerState == "poweredOn"


def test_a_vm_that_is_off_cannot_be_shut_down(site):
    with pytest.raises(vim.fault.InvalidPowerState):
        site().clone("a").ShutdownGuest()


def test_a_guest_without_tools_cannot_be_shut_down(site):
    dc = site()
    vm = running(dc)
    dc.admin.set_guest("a", "withoutTools")

    with pytest.raises(vim.fault.ToolsUnavailable):
        vm.ShutdownGuest()
    assert vm.guest.toolsRunningStatus == "guestToolsNotRunning"


def test_a_busy_vm_cannot_be_shut_down(site, vcsim):
    dc = site()
    vm = dc.as_user(running(dc))
    vcsim.inject("ReconfigVM_Task", hold=60, user=dc.user)
    vm.Reconfigure(vim.vm.ConfigSpec(annotation="busy"))

    with pytest.raises(vim.fault.TaskInProgress):
        vm.ShutdownGuest()


def test_a_vm_on_a_failed_host_cannot_be_shut_down(site):
    dc = site()
    vm = running(dc)
    dc.admin.fail_host("esx-1", restart=False)

    with pytest.raises(vmodl.fault.HostNotConnected):
        vm.ShutdownGuest()


def test_a_shutdown_needs_the_privilege_to_power_off(site, vcsim):
    dc = site()
    vm = dc.as_user(running(dc))
    vcsim.withhold(dc.user, ["VirtualMachine.Interact.PowerOff"])

    with pytest.raises(vim.fault.NoPermission) as refused:
        vm.ShutdownGuest()
    assert refused.value.privilegeId == "VirtualMachine.Interact.PowerOff"


def test_an_unknown_kind_of_guest_is_refused(site):
    dc = site()
    dc.clone("a")

    with pytest.raises(ControlError, match="neverStops"):
        dc.admin.set_guest("a", "slow")


def test_a_vm_with_a_passthrough_device_moves_only_while_it_is_off(site):
    gpu = {"vendorId": 4318, "deviceId": 7864}
    dc = site({"name": "c1", "hosts": [{"name": f"esx-{n}", "pciDevices": [gpu]} for n in (1, 2)]})
    passthrough = vim.vm.device.VirtualPCIPassthrough
    backing = passthrough.DynamicBackingInfo(allowedDevice=[passthrough.AllowedDevice(**gpu)])
    change = vim.vm.device.VirtualDeviceSpec(operation="add", device=passthrough(key=-2, backing=backing))
    vm = running(dc, deviceChange=[change])

    with pytest.raises(vim.fault.DisallowedMigrationDeviceAttached):
        dc.move(vm, "esx-2")

    dc.wait(vm.PowerOff())
    dc.move(vm, "esx-2")
    assert dc.host_of(vm) == "esx-2"
