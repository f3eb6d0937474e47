"""A clone is the VM that was asked for, behind the pool that was named."""

import uuid

import pytest
from pyVmomi import vim, vmodl

GIB = 2**30
TWO_CLUSTERS = (
    {"name": "c1", "hosts": [{"name": "esx-1"}]},
    {"name": "c2", "hosts": [{"name": "esx-2"}, {"name": "esx-3"}], "resourcePools": ["a/b"]},
)


def disk_of(vm):
    (disk,) = (device for device in vm.config.hardware.device if isinstance(device, vim.vm.device.VirtualDisk))
    return disk


def test_clones_without_a_host_stack_up_on_the_first_host_behind_their_pool(site):
    dc = site(*TWO_CLUSTERS)
    vms = [dc.clone(name, "c2/a/b") for name in "abc"]

    assert [dc.host_of(vm) for vm in vms] == ["esx-2"] * 3
    assert dc.host("esx-2").vm == dc.pool("c2/a/b").vm == vms


@pytest.mark.parametrize(
    "flaw",
    [
        {"state": "maintenance"},
        {"state": "disconnected"},
        {"state": "standby"},
        {"datastores": ["x"]},
        {"networks": []},
    ],
    ids=str,
)
def test_a_clone_passes_over_a_host_that_cannot_hold_it(site, flaw):
    dc = site({"name": "c1", "hosts": [{"name": "esx-1", **flaw}, {"name": "esx-2"}]})

    assert dc.host_of(dc.clone("a")) == "esx-2"


def test_a_clone_fails_when_no_host_is_compatible(site):
    dc = site({"name": "c1", "hosts": [{"name": "esx-1", "state": "maintenance"}]})

    with pytest.raises(vim.fault.NoCompatibleHost, match="esx-1 is in maintenance"):
        dc.clone("a")


def test_a_clone_to_a_host_outside_its_pool_is_refused(site):
    with pytest.raises(vmodl.fault.InvalidArgument, match="different compute resources"):
        site(*TWO_CLUSTERS).clone("a", "c1", host="esx-2")


def test_a_clone_has_the_identity_size_reservations_and_extra_config_asked_for(site):
    dc, wanted = site(), str(uuid.uuid4())
    vm = dc.clone(
        "a",
        instanceUuid=wanted,
        numCPUs=6,
        memoryMB=8192,
        cpuAllocation=vim.ResourceAllocationInfo(reservation=1000),
        memoryAllocation=vim.ResourceAllocationInfo(reservation=4096),
        extraConfig=[vim.option.OptionValue(key="guestinfo.userdata", value="hello")],
    )

    config = vm.config
    assert dc.content.searchIndex.FindByUuid(None, wanted, True, True) == vm
    assert (config.hardware.numCPU, config.hardware.memoryMB) == (6, 8192)
    assert (config.cpuAllocation.reservation, config.memoryAllocation.reservation) == (1000, 4096)
    assert {option.key: option.value for option in config.extraConfig}["guestinfo.userdata"] == "hello"
    assert (vm.summary.runtime.powerState, config.template) == ("poweredOff", False)


def test_vms_of_one_name_in_two_datacenters_have_different_bios_uuids(site):
    assert site().clone("a").config.uuid != site().clone("a").config.uuid


def test_a_name_that_is_taken_is_refused(site):
    dc = site()
    dc.clone("a")

    with pytest.raises(vim.fault.DuplicateName):
        dc.clone("a")


def test_a_linked_clone_shares_the_templates_disk_and_takes_little_room(site):
    dc = site(datastores=[{"name": "fast", "free": "10Gi"}])
    vm = dc.clone("a", datastore="fast")

    assert disk_of(vm).backing.parent.fileName == disk_of(dc.vm("template")).backing.fileName
    assert [datastore.name for datastore in vm.datastore] == ["fast", "shared"]
    assert 9.9 * GIB < dc.datastore("fast").summary.freeSpace < 10 * GIB


def test_a_full_clone_grows_its_own_disk_and_gives_the_room_back_when_destroyed(site):
    dc = site(datastores=[{"name": "fast", "free": "10Gi"}])
    disk = disk_of(dc.vm("template"))
    disk.capacityInKB = 4 * GIB // 1024
    grow = vim.vm.device.VirtualDeviceSpec(operation="edit", device=disk)

    vm = dc.clone("a", datastore="fast", linked=False, deviceChange=[grow])
    assert disk_of(vm).backing.fileName.startswith("[fast] a/")
    assert dc.datastore("fast").summary.freeSpace == 6 * GIB

    dc.wait(vm.Destroy())
    assert dc.datastore("fast").summary.freeSpace == 10 * GIB


def test_a_clone_that_does_not_fit_its_datastore_is_refused(site):
    dc = site(datastores=[{"name": "tiny", "free": "100Mi"}])

    with pytest.raises(vim.fault.NoDiskSpace):
        dc.clone("a", datastore="tiny", linked=False)


def test_only_a_full_clone_can_go_where_the_templates_disk_is_out_of_reach(site):
    dc = site({"name": "c1", "hosts": [{"name": "esx-1"}, {"name": "esx-2", "datastores": ["local"]}]})

    with pytest.raises(vim.fault.InvalidDatastore, match="cannot reach datastore shared"):
        dc.clone("a", host="esx-2", datastore="local")
    assert dc.host_of(dc.clone("a", host="esx-2", datastore="local", linked=False)) == "esx-2"


def test_a_guest_can_be_given_an_address(site):
    dc = site()
    vm = dc.clone("a")
    dc.power_on(vm)

    address = vim.option.OptionValue(key="SET.guest.ipAddress", value="192.0.2.7")
    dc.wait(vm.Reconfigure(vim.vm.ConfigSpec(extraConfig=[address])))

    assert list(vm.guest.net[0].ipAddress) == ["192.0.2.7"]


def test_a_card_on_a_network_that_the_host_lacks_is_refused(site):
    dc = site()
    backing = vim.vm.device.VirtualEthernetCard.NetworkBackingInfo(deviceName="nowhere")
    change = vim.vm.device.VirtualDeviceSpec(
        operation="add", device=vim.vm.device.VirtualE1000(key=-1, backing=backing)
    )
    vm = dc.clone("a")

    with pytest.raises(vim.fault.CannotAccessNetwork):
        dc.wait(vm.Reconfigure(vim.vm.ConfigSpec(deviceChange=[change])))
