"""A cluster's configuration takes only the rules, groups and overrides that vCenter takes."""

import pytest
from pyVmomi import vim, vmodl

InvalidArgument = vmodl.fault.InvalidArgument


@pytest.fixture
def dc(site):
    return site(
        {
            "name": "c1",
            "drs": "manual",
            "hosts": [{"name": "esx-1"}, {"name": "esx-2"}],
            "hostGroups": {"left": ["esx-1"]},
        },
        {"name": "c2", "hosts": [{"name": "esx-3"}]},
    )


@pytest.fixture
def vms(dc):
    return [dc.clone(name) for name in "abc"]


def apart(operation, name, vms, **fields):
    return vim.cluster.RuleSpec(operation=operation, info=vim.cluster.AntiAffinityRuleSpec(name=name, vm=vms, **fields))


def vm_group(operation, name, vms):
    return vim.cluster.GroupSpec(operation=operation, info=vim.cluster.VmGroup(name=name, vm=vms))


def tie(**groups):
    return vim.cluster.RuleSpec(operation="add", info=vim.cluster.VmHostRuleInfo(name="tie", enabled=True, **groups))


def groups(dc):
    return {group.name: group for group in dc.cluster().configurationEx.group}


@pytest.mark.parametrize("copies", [1, 2])
def test_a_rule_needs_two_different_vms(dc, vms, copies):
    with pytest.raises(InvalidArgument, match="at least two"):
        dc.add_rule("r", vms[:1] * copies)


def test_a_rule_cannot_be_edited_down_to_one_vm(dc, vms):
    dc.add_rule("r", vms)

    with pytest.raises(InvalidArgument, match="at least two"):
        dc.reconfigure(rulesSpec=[apart("edit", "r", vms[:1], key=dc.rules()["r"].key)])


def test_a_rule_with_a_vm_of_another_cluster_is_refused(dc, vms):
    with pytest.raises(InvalidArgument, match="stranger is not in the cluster"):
        dc.add_rule("r", [vms[0], dc.clone("stranger", "c2")])


def test_a_rule_with_a_destroyed_vm_is_refused(dc, vms):
    dc.wait(vms[0].Destroy())

    with pytest.raises(vmodl.fault.ManagedObjectNotFound):
        dc.add_rule("r", vms)


def test_a_name_may_have_eighty_characters_and_no_more(dc, vms):
    dc.add_rule("x" * 80, vms)

    with pytest.raises(InvalidArgument, match="not 81"):
        dc.add_rule("x" * 81, vms)


def test_a_name_that_is_taken_is_refused(dc, vms):
    dc.add_rule("r", vms)

    with pytest.raises(InvalidArgument, match="already exists"):
        dc.add_rule("r", vms)


def test_the_server_assigns_the_key_and_the_uuid_and_reports_no_compliance(dc, vms):
    for name in "rs":
        dc.add_rule(name, vms, key=-7, ruleUuid="mine", inCompliance=True)

    r, s = dc.rules().values()
    assert 0 < r.key < s.key
    assert len({"mine", r.ruleUuid, s.ruleUuid}) == 3
    assert r.inCompliance is None


def test_a_rule_is_disabled_unless_it_says_enabled(dc, vms):
    dc.reconfigure(rulesSpec=[apart("add", "r", vms)])

    assert dc.rules()["r"].enabled is False


def test_the_newer_of_two_conflicting_rules_is_disabled(dc, vms):
    dc.add_rule("older", vms[:2], together=True)
    dc.add_rule("newer", vms)
    dc.add_rule("harmless", vms[1:])

    assert {name: rule.enabled for name, rule in dc.rules().items()} == {
        "older": True,
        "newer": False,
        "harmless": True,
    }


def test_an_edit_finds_its_rule_by_key_and_keeps_the_uuid(dc, vms):
    dc.add_rule("old", vms[:2])
    before = dc.rules()["old"]

    dc.reconfigure(rulesSpec=[apart("edit", "new", vms, key=before.key)])

    assert dc.members() == {"new": ["a", "b", "c"]}
    assert (dc.rules()["new"].key, dc.rules()["new"].ruleUuid) == (before.key, before.ruleUuid)


def test_an_edit_with_only_a_name_is_refused(dc, vms):
    dc.add_rule("r", vms[:2])

    with pytest.raises(InvalidArgument, match="a rule named r already exists"):
        dc.reconfigure(rulesSpec=[apart("edit", "r", vms)])


def test_a_rule_is_removed_by_its_key_once_and_never_by_its_name(dc, vms):
    dc.add_rule("r", vms)
    by_key, by_name = (vim.cluster.RuleSpec(operation="remove", removeKey=key) for key in (dc.rules()["r"].key, "r"))

    with pytest.raises(InvalidArgument, match="integer key"):
        dc.reconfigure(rulesSpec=[by_name])
    dc.reconfigure(rulesSpec=[by_key])
    assert dc.rules() == {}
    with pytest.raises(InvalidArgument, match="there is no"):
        dc.reconfigure(rulesSpec=[by_key])


def test_a_batch_with_one_bad_entry_changes_nothing(dc, vms):
    with pytest.raises(InvalidArgument, match="at least two"):
        dc.reconfigure(
            drsConfig=vim.cluster.DrsConfigInfo(enabled=False),
            groupSpec=[vm_group("add", "g", vms)],
            rulesSpec=[apart("add", "good", vms), apart("add", "bad", vms[:1])],
        )

    assert (dc.rules(), list(groups(dc)), dc.cluster().configurationEx.drsConfig.enabled) == ({}, ["left"], True)


def test_without_modify_everything_left_out_is_reset(dc, vms):
    dc.add_rule("theirs", vms)

    dc.reconfigure(modify=False, rulesSpec=[apart("add", "mine", vms)])

    assert (list(dc.rules()), groups(dc), dc.cluster().configurationEx.drsConfig.enabled) == (["mine"], {}, False)


def test_a_vm_host_rule_and_its_group_can_come_and_go_in_one_batch(dc, vms):
    dc.reconfigure(groupSpec=[vm_group("add", "g", vms)], rulesSpec=[tie(vmGroupName="g", affineHostGroupName="left")])
    dc.reconfigure(
        groupSpec=[vim.cluster.GroupSpec(operation="remove", removeKey="g")],
        rulesSpec=[vim.cluster.RuleSpec(operation="remove", removeKey=dc.rules()["tie"].key)],
    )

    assert (dc.rules(), list(groups(dc))) == ({}, ["left"])


@pytest.mark.parametrize(
    ("named", "complaint"),
    [
        ({"vmGroupName": "missing", "affineHostGroupName": "left"}, "needs the VM group"),
        ({"vmGroupName": "g", "antiAffineHostGroupName": "g"}, "needs the host group"),
        ({"vmGroupName": "g"}, "exactly one host group"),
    ],
)
def test_a_vm_host_rule_needs_one_group_of_each_kind(dc, named, complaint):
    with pytest.raises(InvalidArgument, match=complaint):
        dc.reconfigure(groupSpec=[vm_group("add", "g", [])], rulesSpec=[tie(**named)])


def test_a_group_that_a_rule_uses_cannot_be_removed(dc):
    dc.reconfigure(groupSpec=[vm_group("add", "g", [])], rulesSpec=[tie(vmGroupName="g", affineHostGroupName="left")])

    with pytest.raises(InvalidArgument, match="needs the host group left"):
        dc.reconfigure(groupSpec=[vim.cluster.GroupSpec(operation="remove", removeKey="left")])


def test_a_group_takes_nothing_from_another_cluster(dc):
    hosts = vim.cluster.GroupSpec(operation="add", info=vim.cluster.HostGroup(name="g", host=[dc.host("esx-3")]))

    for group in (hosts, vm_group("add", "g", [dc.clone("stranger", "c2")])):
        with pytest.raises(InvalidArgument, match="not in the cluster"):
            dc.reconfigure(groupSpec=[group])


@pytest.mark.parametrize(("name", "complaint"), [("left", "already exists"), ("x" * 81, "not 81")])
def test_a_groups_name_is_unique_and_short(dc, name, complaint):
    with pytest.raises(InvalidArgument, match=complaint):
        dc.reconfigure(groupSpec=[vm_group("add", name, [])])


def test_editing_a_group_replaces_its_members(dc, vms):
    dc.reconfigure(groupSpec=[vm_group("add", "g", vms[:1])])
    dc.reconfigure(groupSpec=[vm_group("edit", "g", vms[1:])])

    assert groups(dc)["g"].vm == vms[1:]


@pytest.mark.parametrize(
    "leave",
    [
        pytest.param(lambda dc, vm: dc.wait(vm.Destroy()), id="destroyed"),
        pytest.param(lambda dc, vm: vm.Unregister(), id="unregistered"),
        pytest.param(lambda dc, vm: dc.move(vm, "esx-3"), id="moved to another cluster"),
    ],
)
def test_a_vm_that_leaves_drops_out_of_its_rules_and_groups_and_they_stay(dc, vms, leave):
    dc.add_rule("r", vms[:2])
    dc.reconfigure(groupSpec=[vm_group("add", "g", vms[:1])])

    leave(dc, vms[0])

    assert dc.members() == {"r": ["b"]}
    assert groups(dc)["g"].vm == []


def test_a_vm_that_moves_within_its_cluster_keeps_its_rules(dc, vms):
    dc.add_rule("r", vms[:2])
    dc.move(vms[0], "esx-2")

    assert dc.members() == {"r": ["a", "b"]}


@pytest.mark.parametrize("path", ["configurationEx.rule", "configurationEx.drsConfig.enabled"])
def test_a_path_into_the_clusters_own_configuration_is_refused(dc, path):
    query = vmodl.query.PropertyCollector
    spec = query.FilterSpec(
        objectSet=[query.ObjectSpec(obj=dc.cluster())],
        propSet=[query.PropertySpec(type=vim.ClusterComputeResource, pathSet=[path])],
    )

    with pytest.raises(vmodl.query.InvalidProperty):
        dc.content.propertyCollector.RetrievePropertiesEx([spec], query.RetrieveOptions())


def test_a_new_cluster_has_drs_off_and_is_fully_automated_once_it_is_on(dc):
    new = dc.datacenter.hostFolder.CreateClusterEx("new", vim.cluster.ConfigSpecEx())
    assert new.configurationEx.drsConfig.enabled is False

    dc.reconfigure("new", drsConfig=vim.cluster.DrsConfigInfo(enabled=True))
    drs = new.configurationEx.drsConfig
    assert (drs.enabled, drs.defaultVmBehavior) == (True, "fullyAutomated")


def test_a_vms_drs_override_can_be_removed(dc, vms):
    override = vim.cluster.DrsVmConfigInfo(key=vms[0], enabled=False)
    dc.reconfigure(drsVmConfigSpec=[vim.cluster.DrsVmConfigSpec(operation="add", info=override)])
    assert [entry.key for entry in dc.cluster().configurationEx.drsVmConfig] == vms[:1]

    dc.reconfigure(drsVmConfigSpec=[vim.cluster.DrsVmConfigSpec(operation="remove", removeKey=vms[0])])
    assert dc.cluster().configurationEx.drsVmConfig == []


def test_a_standalone_host_takes_no_rule(site):
    dc = site({"name": "alone", "standalone": True, "hosts": [{"name": "esx-1"}]})

    with pytest.raises(vmodl.fault.NotSupported):
        dc.add_rule("r", [dc.clone("a"), dc.clone("b")])
