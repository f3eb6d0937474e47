"""A move happens only where vCenter would allow it, and leaves every list and figure right."""

import pytest
from pyVmomi import vim, vmodl

GIB = 2**30


def pair(drs="disabled", **second):
    """A compute cluster whose second host is as described."""
    return {"name": "c1", "drs": drs, "hosts": [{"name": "esx-1"}, {"name": "esx-2", **second}]}


def other(drs="disabled"):
    return {"name": "c2", "drs": drs, "hosts": [{"name": "esx-3"}], "resourcePools": ["p"]}


def backing_of(vm):
    (disk,) = (device for device in vm.config.hardware.device if isinstance(device, vim.vm.device.VirtualDisk))
    return disk.backing


def objections(dc, vm, spec):
    (result,) = dc.wait(dc.content.vmProvisioningChecker.CheckRelocate(vm, spec))
    return [type(error) for error in result.error]


def test_a_move_updates_the_vm_both_hosts_and_both_pools(site):
    dc = site(pair(), other())
    vm = dc.clone("a", host="esx-2")

    dc.move(vm, "esx-3", pool="c2/p")

    assert (dc.host_of(vm), vm.summary.runtime.host.name, vm.resourcePool.name) == ("esx-3", "esx-3", "p")
    assert dc.host("esx-2").vm == dc.pool("c1").vm == []
    assert dc.host("esx-3").vm == dc.pool("c2/p").vm == [vm]
    (event,) = dc.events("VmRelocatedEvent")
    assert (event.sourceHost.name, event.host.name) == ("esx-2", "esx-3")


def test_a_host_and_a_pool_of_different_clusters_are_refused(site):
    dc = site(pair(), other())

    with pytest.raises(vmodl.fault.InvalidArgument, match="different compute resources"):
        dc.move(dc.clone("a"), "esx-3", pool="c1")


def test_a_host_of_another_cluster_needs_a_pool(site):
    dc = site(pair(), other())

    with pytest.raises(vmodl.fault.InvalidArgument, match="different compute resources"):
        dc.wait(dc.clone("a").Relocate(vim.vm.RelocateSpec(host=dc.host("esx-3"))))


def test_a_pool_without_a_host_is_refused_until_drs_is_on(site):
    dc = site(pair(), other())
    vm = dc.clone("a")

    with pytest.raises(vmodl.fault.InvalidArgument, match="DRS is off"):
        dc.move(vm, pool="c2")
    dc.apply(other("manual"))
    dc.move(vm, pool="c2")
    assert dc.host_of(vm) == "esx-3"


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        ({"state": "maintenance"}, vim.fault.InvalidHostState),
        ({"state": "standby"}, vim.fault.InvalidHostState),
        ({"state": "disconnected"}, vmodl.fault.HostNotConnected),
        ({"datastores": ["local"]}, vim.fault.DatastoreNotWritableOnHost),
        ({"networks": ["other"]}, vim.fault.CannotAccessNetwork),
    ],
    ids=str,
)
def test_a_host_that_cannot_hold_the_vm_is_refused_and_the_check_says_so(site, flaw, fault):
    dc = site(pair(**flaw))
    vm = dc.clone("a")

    assert objections(dc, vm, dc.relocation("esx-2")) == [fault]
    with pytest.raises(fault):
        dc.move(vm, "esx-2")
    assert dc.host_of(vm) == "esx-1"


def test_the_check_passes_a_good_move_and_does_not_make_it(site):
    dc = site()
    vm = dc.clone("a")

    assert objections(dc, vm, dc.relocation("esx-2")) == []
    assert dc.host_of(vm) == "esx-1"


def test_a_vm_on_a_disconnected_host_cannot_be_moved(site):
    dc = site()
    vm = dc.clone("a")
    dc.wait(dc.host("esx-1").Disconnect())

    assert vm.runtime.connectionState == "disconnected"
    with pytest.raises(vmodl.fault.HostNotConnected):
        dc.move(vm, "esx-2")


def test_a_move_can_put_a_card_on_a_network_of_the_new_host(site):
    dc = site(pair(networks=["other"]))
    vm = dc.clone("a")
    (card,) = (device for device in vm.config.hardware.device if isinstance(device, vim.vm.device.VirtualEthernetCard))
    card.backing = vim.vm.device.VirtualEthernetCard.NetworkBackingInfo(deviceName="other")

    dc.move(vm, "esx-2", deviceChange=[vim.vm.device.VirtualDeviceSpec(operation="edit", device=card)])

    assert [network.name for network in vm.network] == ["other"]


def test_disks_move_to_a_datastore_that_only_the_new_host_reaches(site):
    dc = site(pair(datastores=["local"]), datastores=[{"name": name, "free": "10Gi"} for name in ("shared", "local")])
    vm = dc.clone("a", linked=False)
    shared, local = dc.datastore("shared"), dc.datastore("local")

    dc.move(vm, "esx-2", datastore="local")

    assert (vm.datastore, local.vm, backing_of(vm).datastore) == ([local], [vm], local)
    assert vm not in shared.vm
    assert backing_of(vm).fileName.startswith("[local] ")
    assert vm.config.files.vmPathName == "[local] a/a.vmx"
    assert (shared.summary.freeSpace, local.summary.freeSpace) == (10 * GIB, 9 * GIB)

    dc.power_on(vm)
    dc.wait(vm.PowerOff())
    dc.wait(vm.Destroy())
    assert local.summary.freeSpace == 10 * GIB


def test_disks_do_not_move_to_a_datastore_without_room(site):
    dc = site(datastores=[{"name": "tiny", "free": "100Mi"}])

    with pytest.raises(vim.fault.NoDiskSpace):
        dc.move(dc.clone("a", linked=False), "esx-2", datastore="tiny")


@pytest.mark.parametrize(
    ("move_type", "stays_linked"),
    [(None, False), ("moveAllDiskBackingsAndAllowSharing", False), ("moveChildMostDiskBacking", True)],
)
def test_a_linked_clone_gets_a_copy_of_its_parent_unless_only_the_child_moves(site, move_type, stays_linked):
    dc = site(datastores=[{"name": "fast", "free": "10Gi"}])
    vm = dc.clone("a")

    dc.move(vm, "esx-2", datastore="fast", diskMoveType=move_type)

    assert (backing_of(vm).parent is not None) == stays_linked
    assert (dc.datastore("fast").summary.freeSpace > 9 * GIB) == stays_linked
    assert (dc.datastore("shared") in vm.datastore) == stays_linked


def test_a_linked_clone_stays_linked_when_only_its_host_changes(site):
    dc = site()
    vm = dc.clone("a")
    dc.move(vm, "esx-2")

    assert backing_of(vm).parent is not None


def test_a_linked_clone_cannot_leave_its_parent_out_of_reach(site):
    dc = site(pair(datastores=["local"]))

    with pytest.raises(vim.fault.InvalidDatastore, match="cannot reach datastore shared"):
        dc.move(dc.clone("a"), "esx-2", datastore="local", diskMoveType="moveChildMostDiskBacking")


def test_a_live_move_against_a_mandatory_rule_is_refused_and_a_cold_one_is_not(site):
    dc = site(pair("fullyAutomated"))
    a, b = dc.clone("a"), dc.clone("b", host="esx-2")
    dc.add_rule("r", [a, b])
    dc.power_on(a, b)

    with pytest.raises(vim.fault.RuleViolation):
        dc.move(b, "esx-1")
    dc.wait(b.PowerOff())
    dc.move(b, "esx-1")
    assert dc.host_of(b) == "esx-1"


def test_a_live_move_may_break_a_rule_that_is_not_mandatory(site):
    dc = site(pair("fullyAutomated"))
    a, b = dc.clone("a"), dc.clone("b", host="esx-2")
    dc.add_rule("r", [a, b], mandatory=False)
    dc.power_on(a, b)

    dc.move(b, "esx-1")

    assert [event.host.name for event in dc.events("VmMigratedEvent", vm=b)] == ["esx-1"]


def test_a_live_move_to_a_host_with_too_few_cpus_is_refused(site):
    dc = site(pair(cpus=4))
    vm = dc.clone("a", numCPUs=8)
    dc.power_on(vm)

    with pytest.raises(vim.fault.NotEnoughLogicalCpus):
        dc.move(vm, "esx-2")


def test_a_running_move_shows_in_recent_task_and_keeps_other_tasks_off_the_vm(site, vcsim):
    dc = site()
    vm = dc.clone("a")
    vcsim.inject("RelocateVM_Task", hold=600, times=1)

    task = vm.Relocate(dc.relocation("esx-2"))

    assert [(each, each.info.state) for each in vm.recentTask] == [(task, "running")]
    for second in (vm.PowerOn(), vm.Destroy(), vm.Relocate(dc.relocation("esx-3"))):
        with pytest.raises(vim.fault.TaskInProgress):
            dc.wait(second)
    with pytest.raises(vim.fault.TaskInProgress):
        vm.CreateSnapshot("s", None, False, False)
    assert dc.host_of(vm) == "esx-1"

    vcsim.clear_faults()
    dc.wait(task)
    dc.power_on(vm)
    assert dc.host_of(vm) == "esx-2"


def test_a_move_fails_when_its_host_is_lost_while_it_runs(site, vcsim):
    dc = site()
    vm = dc.clone("a")
    vcsim.inject("RelocateVM_Task", hold=600)
    task = vm.Relocate(dc.relocation("esx-2"))

    dc.wait(dc.host("esx-2").Disconnect())
    vcsim.clear_faults()

    with pytest.raises(vmodl.fault.HostNotConnected):
        dc.wait(task)
