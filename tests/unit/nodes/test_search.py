"""Which VM a Node leads to, as its Placement and the rules show it."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Unknown
from tests.builders import SERVER, apart
from tests.unit.nodes.cluster import METAL, SECOND, NodeCluster, node, swapped, uuid_of

X = uuid_of("x")


def with_vm_x(named="vm-x", **fields):
    cluster = NodeCluster(apart(), a="h1", **fields)
    cluster.boot("x", "h2")
    cluster.rename_vm("x", named)
    return cluster


@pytest.mark.parametrize(
    "fields",
    [
        {"provider_id": f"vsphere://{X}", "system_uuid": ""},
        {"provider_id": f"vsphere://{X.upper()}", "system_uuid": uuid_of("a")},
        {"provider_id": f"vsphere://{uuid_of('gone')}", "system_uuid": X},
        {"system_uuid": X.upper()},
        {"system_uuid": swapped(X)},
        {"system_uuid": swapped(X).upper(), "provider_id": "rke2://n"},
        {"system_uuid": X, "provider_id": "unheard-of://n"},
    ],
)
def test_a_uuid_finds_the_vm(fields):
    cluster = with_vm_x()
    cluster.add(node("n", **fields))
    cluster.settle()

    assert (cluster.verdict("n"), cluster.rules()) == (("h2", "Compliant"), [["a", "x"]])


@pytest.mark.parametrize(
    ("node_name", "vm_name", "host"),
    [
        ("n", "N", "h2"),
        ("n.example.com", "n", "h2"),
        ("n", "n.example.com", "h2"),
        ("n.example.com", "N.Example.com", "h2"),
        ("n.example.com", "n.example.org", None),
        ("10.0.0.1", "10", None),
        ("n", "n2", None),
    ],
)
def test_a_name_finds_the_vm_with_or_without_its_domain(node_name, vm_name, host):
    cluster = with_vm_x(vm_name)
    cluster.add(node(node_name, system_uuid=""))
    cluster.settle()

    assert cluster.verdict(node_name) == (host, "Compliant" if host else "VMNotFound")


@pytest.mark.parametrize("fields", [{"provider_id": f"vsphere://{METAL}", "system_uuid": ""}, {}])
def test_a_vm_with_the_name_but_not_the_uuid_is_another_vm(fields):
    cluster = with_vm_x("n")
    cluster.add(node("n", **fields))
    cluster.settle()

    assert (cluster.verdict("n"), cluster.rules()) == ((None, "VMNotFound"), [])
    assert f"no VM in vCenter {SERVER} fits the Node's" in cluster.status("n")["message"]
    assert cluster.policy_warnings() == [f"Node n: {cluster.status('n')['message']}"]


def test_two_vms_with_one_name_are_ambiguous():
    cluster = with_vm_x("n")
    cluster.boot("n.example.com", "h3")
    cluster.add(node("n", system_uuid=""))
    cluster.settle()

    assert (cluster.verdict("n"), cluster.rules()) == ((None, "VMAmbiguous"), [])
    assert cluster.status("n")["message"].endswith(f"{SERVER}/dc/vm/n, {SERVER}/dc/vm/n.example.com")


@pytest.mark.parametrize(("host", "uuid"), [("h3", uuid_of("b")), ("h3", swapped(uuid_of("b"))), ("s1", uuid_of("b"))])
def test_a_copy_of_a_vm_makes_it_ambiguous_and_leaves_its_rule_as_it_is(host, uuid):
    cluster = NodeCluster(apart(), second=True, a="h1", b="h2")

    cluster.boot("copy", host, bios_uuid=uuid, powered_on=False)
    cluster.settle()

    assert (cluster.verdict("b"), cluster.rules()) == ((None, "VMAmbiguous"), [["a", "b"]])
    cluster.sites[SECOND if host == "s1" else SERVER].destroy("copy")
    cluster.settle()
    assert cluster.verdict("b") == ("h2", "Compliant")


def test_two_nodes_for_one_vm_are_both_reported():
    cluster = NodeCluster(apart(), a="h1", b="h2")

    cluster.add(node("renamed", system_uuid=uuid_of("b")))
    cluster.settle()

    assert [cluster.verdict(name) for name in ("b", "renamed")] == [(None, "VMAmbiguous")] * 2
    assert "the Nodes b, renamed all lead to" in cluster.status("b")["message"]
    assert cluster.rules() == [["a", "b"]]


def test_a_name_does_not_take_a_vm_from_the_node_with_its_uuid():
    cluster = NodeCluster(apart(), a="h1", b="h2")

    cluster.add(node("b.example.com", system_uuid=""))
    cluster.settle()

    assert (cluster.verdict("b"), cluster.verdict("b.example.com")) == (("h2", "Compliant"), (None, "VMAmbiguous"))


@pytest.mark.parametrize("fields", [{"provider_id": "aws:///eu-west-1a/i-0abc"}, {"system_uuid": METAL}])
def test_a_node_that_is_no_vm_is_left_alone_and_does_not_block_its_pool(fields):
    cluster = NodeCluster(a="h1", b="h1")
    cluster.boot("other", "h3", powered_on=False)
    before = cluster.add(node("other", **fields))

    cluster.declare(apart() | {"repair": "Migrate", "nodeLabels": ["host"]})

    assert (len(cluster.migrations()), cluster.rules()) == (1, [["a", "b"]])
    assert (cluster.get(names.NODE, "other"), cluster.get(names.PLACEMENT, "other")) == (before, None)
    assert cluster.policy_warnings() == ["not on vSphere, and left alone: Node other"]
    assert cluster.get(names.GLOBAL_POLICY, "policy")["status"]["matched"] == 2


def test_bare_metal_is_not_assumed_while_vcenter_is_down():
    cluster = NodeCluster(a="h1")
    cluster.add(node("other", system_uuid=METAL))
    cluster.vcenter.is_up = False
    cluster.declare(apart())
    assert cluster.verdict("other") == (None, "VCenterUnavailable")

    cluster.vcenter.is_up = True
    cluster.settle()

    assert cluster.get(names.PLACEMENT, "other") is None


def test_a_vm_that_was_found_by_name_is_missed_when_it_goes():
    cluster = with_vm_x("n")
    cluster.add(node("n", system_uuid=METAL))
    cluster.settle()

    cluster.vcenter.destroy("x")
    cluster.settle()

    assert cluster.verdict("n") == (None, "VMNotFound")


def test_each_vcenter_gets_the_rules_of_its_own_vms():
    cluster = NodeCluster(apart(), second=True, a="h1", b="h2", c="s1", d="s2")

    assert cluster.rules() == [["a", "b"]]
    assert [sorted(rule.vms) for rule in cluster.sites[SECOND].rules("c1").values()] == [["c", "d"]]
    assert cluster.get(names.PLACEMENT, "c")["spec"]["server"] == SECOND


def test_an_unreadable_vcenter_is_not_absence_and_does_not_stop_the_nodes_that_are_known_elsewhere():
    cluster = NodeCluster(apart(), second=True, a="h1", b="h2", c="s1")
    cluster.sites[SECOND].is_up = False
    cluster.vcenter.set_rules("c1", [])

    cluster.join("new", "h3")

    assert [cluster.verdict(name) for name in ("c", "new")] == [(None, "VCenterUnavailable")] * 2
    assert (cluster.verdict("a"), cluster.rules()) == (("h1", "Compliant"), [["a", "b"]])
    cluster.delete(names.PLACEMENT, "b")
    cluster.settle()
    assert cluster.rules() == [["a", "b"]]
    cluster.sites[SECOND].is_up = True
    cluster.settle()
    assert cluster.rules() == [["a", "b", "new"]]


def test_a_report_accepts_a_uuid_in_the_vcenters_that_it_can_read():
    cluster = NodeCluster(second=True, a="h1", c="s1")
    readings = {SERVER: cluster.vcenter.read(), SECOND: Unknown("no answer")}

    objects = Objects.of(cluster.api.objects.values())
    a, c = cluster.provider.find_machines(objects, lambda access: readings[access.server], observing=False).machines

    assert (a.access.server, a.vm_lookup.id, a.hardware.memory_mib) == (SERVER, "a", 4096)
    assert (c.access.reason, c.access.message) == ("VCenterUnavailable", "no answer")
