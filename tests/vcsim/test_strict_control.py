"""Sessions, privileges, call counts and injected faults."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyVmomi import vim, vmodl

from sandboxlib.vcsim import ControlError, Vcsim
from sandboxlib.waiting import wait_for


def test_a_wrong_password_is_refused_and_counted(site, vcsim):
    dc = site()

    with pytest.raises(vim.fault.InvalidLogin):
        Vcsim(f"https://{dc.user}:wrong@{vcsim.server}/sdk").connect()
    calls = vcsim.calls(dc.user)
    assert (calls.logins, calls.refused_logins, calls.sessions) == (0, 1, 0)


def test_an_unknown_user_is_refused(vcsim):
    with pytest.raises(vim.fault.InvalidLogin):
        vcsim.connect(f"not-{vcsim.username}")


def test_calls_writes_and_sessions_are_counted_for_each_user(site, vcsim):
    dc = site()
    vm = dc.as_user(dc.clone("a"))
    assert (vm.name, vcsim.calls(dc.user).writes) == ("a", 0)

    vm.PowerOn()
    vcsim.connect(dc.user).content.sessionManager.Logout()

    calls = vcsim.calls(dc.user)
    assert (calls.writes, calls.methods["PowerOnVM_Task"]) == (1, 1)
    assert (calls.logins, calls.logouts, calls.sessions) == (2, 1, 1)
    assert vcsim.calls().writes > calls.writes


def test_one_users_sessions_can_be_ended(site, vcsim):
    dc = site()
    vm = dc.clone("a")
    theirs = dc.as_user(vm)

    vcsim.expire_sessions(dc.user)

    with pytest.raises(vim.fault.NotAuthenticated):
        theirs.PowerOn()
    dc.power_on(vm)


def test_a_fault_strikes_one_user_as_often_as_ordered(site, vcsim):
    dc = site()
    vm = dc.clone("a")
    theirs = dc.as_user(vm)
    vcsim.inject("RelocateVM_Task", fault="TaskInProgress", user=dc.user, times=2)

    dc.move(vm, "esx-2")
    for _ in range(2):
        with pytest.raises(vim.fault.TaskInProgress):
            dc.move(theirs, "esx-3")
    dc.move(theirs, "esx-3")
    assert dc.host_of(vm) == "esx-3"


def test_a_task_fault_fails_the_task_without_effect_until_it_is_cleared(site, vcsim):
    dc = site()
    vm = dc.clone("a")
    vcsim.inject("PowerOnVM_Task", task_fault="HostCommunication")

    for task in (vm.PowerOn(), vm.PowerOn()):
        with pytest.raises(vmodl.fault.HostCommunication):
            dc.wait(task)
    assert vm.runtime.powerState == "poweredOff"

    vcsim.clear_faults()
    dc.power_on(vm)


def test_a_delayed_call_holds_up_no_other(site, vcsim):
    dc = site()
    vcsim.inject("CurrentTime", delay=600, user=dc.user)

    with ThreadPoolExecutor() as threads:
        try:
            slow = threads.submit(vcsim.connect(dc.user).CurrentTime)
            wait_for("the call to arrive", lambda: vcsim.calls(dc.user).methods["CurrentTime"])
            meanwhile = dc.instance.CurrentTime()
            assert not slow.done()
        finally:
            vcsim.clear_faults()
        assert slow.result() > meanwhile


def test_a_held_task_ends_by_itself(site, vcsim):
    dc = site()
    vcsim.inject("CloneVM_Task", hold=0.5)
    began = time.monotonic()

    assert dc.clone("a").name == "a"
    assert time.monotonic() - began >= 0.5


@pytest.mark.parametrize(
    ("method", "trouble", "complaint"),
    [
        ("RelocateVm", {"delay": 1}, "vSphere has no"),
        ("RelocateVM_Task", {"fault": "Oops"}, "no fault"),
        ("RelocateVM_Task", {}, "is needed"),
        ("Login", {"hold": 1}, "has no task"),
    ],
)
def test_a_fault_that_could_never_strike_is_refused(vcsim, method, trouble, complaint):
    with pytest.raises(ControlError, match=complaint):
        vcsim.inject(method, **trouble)


@pytest.mark.parametrize(
    ("privilege", "subject"),
    [
        ("Resource.ColdMigrate", "vm/a"),
        ("Resource.HotMigrate", "vm/a"),
        ("Resource.AssignVMToPool", "host/c1/Resources/p"),
        ("Datastore.AllocateSpace", "datastore/fast"),
    ],
)
def test_a_move_names_the_privilege_that_it_lacks_and_where(site, vcsim, privilege, subject):
    dc = site({"name": "c1", "hosts": [{"name": "esx-1"}], "resourcePools": ["p"]}, datastores=[{"name": "fast"}])
    vm = dc.clone("a")
    dc.power_on(vm)
    vcsim.withhold(dc.user, [privilege])

    with pytest.raises(vim.fault.NoPermission) as refused:
        dc.as_user(vm).Relocate(dc.relocation("esx-1", pool="c1/p", datastore="fast"))
    assert (refused.value.privilegeId, refused.value.object._moId) == (privilege, dc.find(subject)._moId)


def test_a_cold_move_that_names_only_a_host_needs_only_one_privilege(site, vcsim):
    dc = site()
    vm = dc.clone("a")
    vcsim.withhold(dc.user, ["Resource.HotMigrate", "Resource.AssignVMToPool", "Datastore.AllocateSpace"])

    dc.wait(dc.as_user(vm).Relocate(vim.vm.RelocateSpec(host=dc.host("esx-2"))))
    assert dc.host_of(vm) == "esx-2"


def test_checking_a_move_needs_its_own_privilege(site, vcsim):
    dc = site()
    vcsim.withhold(dc.user, ["Resource.QueryVMotion"])

    with pytest.raises(vim.fault.NoPermission, match="QueryVMotion"):
        dc.as_user(dc.content.vmProvisioningChecker).CheckRelocate(dc.clone("a"), dc.relocation("esx-2"))


def test_editing_a_cluster_is_refused_until_the_privilege_is_given_back(site, vcsim):
    dc = site()
    cluster = dc.as_user(dc.cluster())
    vcsim.withhold(dc.user, ["Host.Inventory.EditCluster"])

    with pytest.raises(vim.fault.NoPermission) as refused:
        cluster.ReconfigureEx(vim.cluster.ConfigSpecEx(), True)
    assert (refused.value.privilegeId, refused.value.object) == ("Host.Inventory.EditCluster", cluster)

    vcsim.withhold(dc.user, [])
    dc.wait(cluster.ReconfigureEx(vim.cluster.ConfigSpecEx(), True))


def test_asking_about_privileges_gets_the_truth(site, vcsim):
    dc = site()
    vcsim.withhold(dc.user, ["Resource.HotMigrate"])
    manager, asked = dc.as_user(dc.content.authorizationManager), ["Resource.ColdMigrate", "Resource.HotMigrate"]

    assert list(manager.HasPrivilegeOnEntity(dc.cluster(), "own", asked)) == [True, False]
    for (answer,) in (
        manager.HasPrivilegeOnEntities([dc.cluster()], "own", asked),
        manager.HasUserPrivilegeOnEntities([dc.cluster()], dc.user, asked),
    ):
        assert [each.isGranted for each in answer.privAvailability] == [True, False]


def test_many_clients_at_once_never_start_two_vms_of_a_rule_on_one_host(site):
    dc = site({"name": "c1", "drs": "fullyAutomated", "hosts": [{"name": f"esx-{n}"} for n in range(8)]})

    with ThreadPoolExecutor(8) as threads:
        vms = list(threads.map(dc.clone, "abcdefgh"))
        dc.add_rule("r", vms)
        list(threads.map(dc.power_on, vms))

    assert len({event.host.name for event in dc.events("VmPoweredOnEvent")}) == 8
