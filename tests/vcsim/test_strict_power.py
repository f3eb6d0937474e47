"""A VM starts only where it may run, and the events say where that was."""

import pytest
from pyVmomi import vim, vmodl


def cluster(drs="disabled", hosts=2, **each):
    return {
        "name": "c1",
        "drs": drs,
        "hosts": [{"name": f"esx-{n}", **each} for n in range(1, hosts + 1)],
        "hostGroups": {"first": ["esx-1"]},
    }


def ruled_pair(dc, **rule):
    """Two VMs on the first host under one rule. The first runs; the second is returned."""
    a, b = dc.clone("a"), dc.clone("b")
    dc.add_rule("r", [a, b], **rule)
    dc.power_on(a)
    return b


def tie(dc, vm, **fields):
    rule = vim.cluster.VmHostRuleInfo(name="tie", enabled=True, vmGroupName="g", **fields)
    dc.reconfigure(
        groupSpec=[vim.cluster.GroupSpec(operation="add", info=vim.cluster.VmGroup(name="g", vm=[vm]))],
        rulesSpec=[vim.cluster.RuleSpec(operation="add", info=rule)],
    )


def override(dc, vm, **fields):
    info = vim.cluster.DrsVmConfigInfo(key=vm, **fields)
    dc.reconfigure(drsVmConfigSpec=[vim.cluster.DrsVmConfigSpec(operation="add", info=info)])


@pytest.mark.parametrize(
    ("state", "fault"),
    [
        ("maintenance", vim.fault.InvalidHostState),
        ("standby", vim.fault.InvalidHostState),
        ("disconnected", vmodl.fault.HostNotConnected),
    ],
)
def test_a_vm_does_not_start_on_an_unusable_host(site, state, fault):
    dc = site()
    vm = dc.clone("a")
    dc.apply({"name": "c1", "hosts": [{"name": "esx-1", "state": state}]})

    with pytest.raises(fault):
        dc.power_on(vm)


def test_a_vm_does_not_start_with_more_cpus_than_its_host_has(site):
    dc = site(cluster(cpus=4))
    dc.power_on(dc.clone("fits", numCPUs=4))

    with pytest.raises(vim.fault.NotEnoughLogicalCpus):
        dc.power_on(dc.clone("wide", numCPUs=5))


@pytest.mark.parametrize(
    "reserved",
    [{"memoryAllocation": vim.ResourceAllocationInfo(reservation=6144)}, {"memoryReservationLockedToMax": True}],
    ids=["by amount", "locked to the maximum"],
)
def test_memory_may_be_overcommitted_but_reservations_may_not(site, reserved):
    dc = site(cluster(memory="8Gi"))
    dc.power_on(dc.clone("loose", memoryMB=6144), dc.clone("first", memoryMB=6144, **reserved))

    with pytest.raises(vim.fault.InsufficientMemoryResourcesFault):
        dc.power_on(dc.clone("second", memoryMB=6144, **reserved))


@pytest.mark.parametrize("mandatory", [True, False])
@pytest.mark.parametrize("drs", ["disabled", "manual"])
def test_without_automation_a_start_against_a_rule_is_refused(site, drs, mandatory):
    dc = site(cluster(drs))
    vm = ruled_pair(dc, mandatory=mandatory)

    with pytest.raises(vim.fault.RuleViolation):
        dc.power_on(vm)
    assert (vm.runtime.powerState, dc.events("VmPoweredOnEvent", vm=vm)) == ("poweredOff", [])


@pytest.mark.parametrize("drs", ["partiallyAutomated", "fullyAutomated"])
def test_automated_drs_first_moves_the_vm_and_says_so(site, drs):
    dc = site(cluster(drs))
    vm = ruled_pair(dc)

    dc.power_on(vm)

    moved, started = dc.events("DrsVmMigratedEvent", "VmPoweredOnEvent", vm=vm)
    assert isinstance(moved, vim.event.DrsVmMigratedEvent)
    assert (moved.sourceHost.name, moved.host.name, started.host.name) == ("esx-1", "esx-2", "esx-2")
    assert dc.host("esx-2").vm == [vm]


def test_automated_drs_leaves_vms_without_a_rule_stacked(site):
    dc = site(cluster("fullyAutomated"))
    dc.power_on(*(dc.clone(name) for name in "abc"))

    assert [event.host.name for event in dc.events("VmPoweredOnEvent")] == ["esx-1"] * 3


@pytest.mark.parametrize("mandatory", [True, False])
def test_automated_drs_refuses_when_a_rules_vms_outnumber_the_hosts(site, mandatory):
    dc = site(cluster("fullyAutomated", hosts=1))
    second = ruled_pair(dc, mandatory=mandatory)

    with pytest.raises(vim.fault.RuleViolation):
        dc.power_on(second)


@pytest.mark.parametrize("fields", [{"behavior": "manual"}, {"enabled": False}], ids=str)
def test_a_vms_override_can_take_it_from_drs(site, fields):
    dc = site(cluster("fullyAutomated"))
    vm = ruled_pair(dc)
    override(dc, vm, **fields)

    with pytest.raises(vim.fault.RuleViolation):
        dc.power_on(vm)


def test_a_vms_override_can_give_it_to_drs(site):
    dc = site(cluster("manual"))
    vm = ruled_pair(dc)
    override(dc, vm, behavior="fullyAutomated")

    dc.power_on(vm)
    assert dc.host_of(vm) == "esx-2"


def test_a_disabled_rule_binds_nobody(site):
    dc = site(cluster())
    vm = ruled_pair(dc, enabled=False)

    dc.power_on(vm)
    assert dc.host_of(vm) == "esx-1"


def test_an_affinity_rule_brings_a_vm_to_its_running_peer(site):
    dc = site(cluster("fullyAutomated"))
    vm = ruled_pair(dc, together=True)
    dc.move(vm, "esx-2")

    dc.power_on(vm)
    assert dc.host_of(vm) == "esx-1"


@pytest.mark.parametrize(("host", "side"), [("esx-2", "affineHostGroupName"), ("esx-1", "antiAffineHostGroupName")])
def test_a_mandatory_vm_host_rule_refuses_the_wrong_host(site, host, side):
    dc = site(cluster())
    vm = dc.clone("a", host=host)
    tie(dc, vm, mandatory=True, **{side: "first"})

    with pytest.raises(vim.fault.RuleViolation):
        dc.power_on(vm)


@pytest.mark.parametrize(("drs", "host"), [("manual", "esx-2"), ("fullyAutomated", "esx-1")])
def test_a_preferred_vm_host_rule_steers_drs_and_refuses_nothing(site, drs, host):
    dc = site(cluster(drs))
    vm = dc.clone("a", host="esx-2")
    tie(dc, vm, affineHostGroupName="first")

    dc.power_on(vm)
    assert dc.host_of(vm) == host


def test_starting_vms_through_the_datacenter_is_checked_too(site):
    dc = site(cluster())
    (attempt,) = dc.wait(dc.datacenter.PowerOnVm([ruled_pair(dc)])).attempted

    with pytest.raises(vim.fault.RuleViolation):
        dc.wait(attempt.task)


def test_the_event_names_the_vm_and_where_it_started_even_after_it_is_gone(site):
    dc = site(cluster(), {"name": "c2", "hosts": [{"name": "esx-3"}]})
    vm = dc.clone("a")
    dc.move(vm, "esx-3")
    dc.power_on(vm)
    dc.wait(vm.PowerOff())
    dc.wait(vm.Destroy())

    (event,) = dc.events("VmPoweredOnEvent")
    assert (event.vm.name, event.host.name, event.computeResource.name) == ("a", "esx-3", "c2")


def test_events_outlast_thousands_of_later_ones(site):
    dc = site()
    dc.power_on(*(dc.clone(f"vm-{n}") for n in range(12)))

    busy = site({"name": "c1", "hosts": [{"name": "esx-1", "vms": [{"name": f"vm-{n}"} for n in range(350)]}]})

    assert len(busy.events("VmStartingEvent", "VmPoweredOnEvent", "VmCreatedEvent")) > 1000
    assert len(dc.events("VmPoweredOnEvent")) == 12
