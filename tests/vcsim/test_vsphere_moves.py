"""Moving a VM that has not booted yet."""

import pytest

from capv_affinity.vsphere.errors import StaleError, VCenterError
from capv_affinity.vsphere.moves import cold_move
from tests.vcsim.product import move_to, session_of


@pytest.fixture
def dc(site):
    return site(
        {"name": "c1", "hosts": [{"name": "esx-1"}, {"name": "esx-2"}, {"name": "closed", "state": "maintenance"}]},
        {"name": "c2", "drs": "fullyAutomated", "resourcePools": ["team"], "hosts": [{"name": "a"}, {"name": "b"}]},
        {"name": "solo", "standalone": True, "hosts": [{"name": "solo"}]},
    )


def move(dc, arguments):
    with session_of(dc) as session:
        cold_move(session, *arguments)


@pytest.mark.parametrize(("host", "pool"), [("esx-2", "c1"), ("b", "c2"), ("b", "c2/team"), ("solo", "solo")])
def test_a_vm_lands_on_its_host_and_in_its_pool_still_off_and_with_its_disks_where_they_were(dc, host, pool):
    vm = dc.clone("vm", host="esx-1")
    disks = list(vm.datastore)

    move(dc, move_to(dc, vm, host, pool))

    assert (dc.host_of(vm), vm.resourcePool, vm.runtime.powerState) == (host, dc.pool(pool), "poweredOff")
    assert list(vm.datastore) == disks


def power_on(dc, vm):
    dc.power_on(vm)


def move_elsewhere(dc, vm):
    dc.move(vm, "a")


def start_a_task(dc, vm):
    dc.vcsim.inject("PowerOnVM_Task", hold=60)
    vm.PowerOn()


def destroy(dc, vm):
    dc.wait(vm.Destroy())


@pytest.mark.parametrize("meanwhile", [power_on, move_elsewhere, start_a_task, destroy])
def test_nothing_is_sent_for_a_vm_that_is_no_longer_off_idle_and_where_it_was(dc, vcsim, meanwhile):
    vm = dc.clone("vm", host="esx-1")
    planned = move_to(dc, vm, "esx-2")
    meanwhile(dc, vm)

    with pytest.raises(StaleError):
        move(dc, planned)

    assert vcsim.calls(dc.user).writes == 0


def test_a_refused_move_is_reported_in_vcenters_words(dc):
    with pytest.raises(VCenterError, match="host closed is in maintenance mode"):
        move(dc, move_to(dc, dc.clone("vm"), "closed"))


def test_a_move_returns_only_when_its_task_has_ended(dc, vcsim):
    vm = dc.clone("vm", host="esx-1")
    vcsim.inject("RelocateVM_Task", hold=0.3, user=dc.user)

    move(dc, move_to(dc, vm, "esx-2"))

    assert dc.host_of(vm) == "esx-2"


@pytest.mark.parametrize(
    ("privilege", "kind"), [("Resource.ColdMigrate", "VirtualMachine"), ("Resource.AssignVMToPool", "ResourcePool")]
)
def test_a_missing_privilege_is_named_with_its_object(dc, vcsim, privilege, kind):
    vcsim.withhold(dc.user, [privilege])

    with pytest.raises(VCenterError, match=f"the privilege {privilege} is missing on {kind} "):
        move(dc, move_to(dc, dc.clone("vm"), "b"))
