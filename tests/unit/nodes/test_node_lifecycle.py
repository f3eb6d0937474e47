"""Rules, repairs, maintenance, labels and Events for Nodes."""

import json
import re

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of, labels_of, uid_of
from capv_affinity.inventory.model import HostState
from capv_affinity.kube.slim import slim
from capv_affinity.model.actions import Verb, Write
from capv_affinity.reconcile import step
from capv_affinity.reconcile.attempts import Cause, Error
from tests.builders import RACK, REQUIRED, apart, host, hosts, in_racks, obj, prefers_apart, together
from tests.unit.nodes.cluster import HOME, REPAIR_LOG, NodeCluster, node, role

MIGRATE = apart() | {"repair": "Migrate"}
IN_C2 = {"hostSelectorTerms": [{"matchExpressions": [{"key": "cluster", "operator": "In", "values": ["c2"]}]}]}
HOST_LABEL = f"{names.NODE_LABEL_PREFIX}host"


def test_installing_moves_nothing_writes_no_node_and_adds_no_rule_that_is_broken():
    cluster = NodeCluster(apart(), a="h1", b="h1", c="h2")

    assert (cluster.migrations(), cluster.rules()) == ([], [["a", "c"], ["b", "c"]])
    assert [cluster.verdict(name)[1] for name in "abc"] == ["Violated", "Violated", "Compliant"]
    assert {a.ref.kind for a in cluster.actions if isinstance(a, Write)} == {names.PLACEMENT, names.GLOBAL_POLICY}
    assert cluster.warnings().keys() == {(kind, name) for kind in ("Node", "Placement") for name in "ab"}


def test_only_the_selected_nodes_get_a_placement_which_they_own_even_with_the_longest_name():
    name = ".".join(["n" * 63] * 3 + ["n" * 61])
    cluster = NodeCluster(worker="h1")
    for each in (name, "m"):
        cluster.join(each, "h1", labels=role("master"))

    cluster.declare(apart(), role("master"))

    (owner,) = cluster.get(names.PLACEMENT, name)["metadata"]["ownerReferences"]
    assert (len(name), owner["kind"], owner["uid"]) == (253, "Node", uid_of(cluster.get(names.NODE, name)))
    assert cluster.get(names.PLACEMENT, "worker") is None
    assert max(len(Ref.to(event).name) for event in cluster.api.list(names.EVENT)[0]) <= 253


def test_the_rule_keeps_its_name_as_nodes_come_and_go_and_goes_with_the_last_pair():
    cluster = NodeCluster(apart(), site=4, a="h1", b="h2", c="h3")
    (name,) = cluster.vcenter.rules("c1")
    assert re.fullmatch("capv-affinity-_nodes-local-worker-[0-9a-f]{8}-0", name)

    cluster.join("d", "h4")
    cluster.delete(names.NODE, "a")
    cluster.restart()
    cluster.settle()

    assert ([*cluster.vcenter.rules("c1")], cluster.rules()) == ([name], [["b", "c", "d"]])
    cluster.delete(names.NODE, "b")
    cluster.delete(names.NODE, "c")
    cluster.settle()
    assert cluster.rules() == []


def test_two_clusters_on_one_vcenter_have_rules_of_different_names():
    one, other = NodeCluster(apart(), a="h1", b="h2"), NodeCluster(c="h1", d="h2")
    other.vcenter.vms |= one.vcenter.vms
    other.vcenter.clusters = one.vcenter.clusters
    other.delete(names.NAMESPACE, "kube-system")
    other.add(obj("v1", "Namespace", "kube-system", namespace=""))

    other.declare(apart())

    assert other.rules() == [["a", "b"], ["c", "d"]]
    assert len({name.rpartition("-")[0] for name in other.vcenter.rules("c1")}) == 2


def test_the_placements_stay_if_our_own_namespace_is_labelled_to_be_ignored():
    cluster = NodeCluster(apart(), a="h1")

    cluster.patch(names.NAMESPACE, HOME, {"metadata": {"labels": {names.IGNORE: ""}}})

    assert cluster.settle() == []


def test_repair_spreads_a_stacked_pool_and_its_cool_down_survives_a_restart():
    cluster = NodeCluster(MIGRATE, a="h1", b="h1", c="h1")
    assert len(json.loads(annotations_of(cluster.api.get(REPAIR_LOG))[names.REPAIRS])) == 1

    cluster.restart()
    cluster.wait(500)
    assert len(cluster.migrations()) == 1
    cluster.wait(200)

    assert (len(cluster.migrations()), cluster.rules()) == (2, [["a", "b", "c"]])


def test_without_its_log_repair_waits_and_says_what_to_create_and_the_rules_stay():
    cluster = NodeCluster(MIGRATE, a="h1", b="h2")
    rules = cluster.vcenter.rules("c1")
    cluster.api.delete(REPAIR_LOG)
    cluster.vcenter.put("a", "h2")
    cluster.settle()

    assert (cluster.migrations(), cluster.vcenter.rules("c1")) == ([], rules)
    assert f"repair waits: {REPAIR_LOG}, which keeps the log" in cluster.status("a")["message"]
    cluster.add(obj("v1", "ConfigMap", REPAIR_LOG.name, namespace=HOME))
    cluster.settle()
    assert len(cluster.migrations()) == 1


def test_rebalance_spreads_a_pool_but_not_the_node_that_forbids_it():
    cluster = NodeCluster(a="h1", b="h1")
    cluster.patch(names.NODE, "b", {"metadata": {"annotations": {names.DO_NOT_DISRUPT: "true"}}})

    cluster.declare(prefers_apart() | {"rebalance": "Migrate"})

    assert [vm for vm, _ in cluster.migrations()] == ["a"]
    assert cluster.condition("b", "Balanced") == ("True", "Balanced")


def test_repair_keeps_to_a_disruption_window():
    cluster = NodeCluster(a="h1", b="h1")

    cluster.declare(MIGRATE | {"disruptionWindows": [{"schedule": "0 2 * * *", "duration": "1h"}]})

    assert cluster.migrations() == []
    cluster.wait(cluster.wake_at - cluster.now)
    assert len(cluster.migrations()) == 1


@pytest.mark.parametrize(
    ("declares", "target"),
    [
        (in_racks("r1"), "racked"),
        (apart() | {"datastores": ["local-*"]}, "racked"),
        (apart("cluster"), "far"),
        ({"hostAffinity": {REQUIRED: IN_C2}}, "far"),
    ],
)
def test_the_fields_that_choose_a_host_choose_the_target_of_a_repair(declares, target):
    racked = host("racked", tags={RACK.rpartition("/")[2]: ("r1",)})
    cluster = NodeCluster(site=[*hosts(1), racked, host("far", "c2")], a="h1", b="h1")

    cluster.declare(declares | {"repair": "Migrate"})

    assert cluster.migrations()[0][1] == target


def test_a_ceiling_on_capacity_counts_the_memory_of_the_vm():
    cluster = NodeCluster(site=[*hosts(1), host("small", memory_mib=4095)], a="h1", b="h1")

    cluster.declare(MIGRATE | {"capacity": {"memoryOvercommit": 1}})

    assert cluster.migrations() == []
    cluster.vcenter.change_host("small", memory_mib=4096)
    cluster.settle()
    assert cluster.migrations()[0][1] == "small"


@pytest.mark.parametrize("declares", [MIGRATE, apart() | {"maintenance": "Yield"}, together() | {"repair": "Migrate"}])
def test_no_message_gives_advice_about_what_a_node_does_not_have(declares):
    cluster = NodeCluster(drs="fullyAutomated")
    for name, on in (("a", "h1"), ("b", "h1"), ("c", "h1")):
        cluster.join(name, on, labels=role("master"))
    cluster.declare(declares)
    for each in ("h1", "h2", "h3"):
        cluster.vcenter.set_state(each, HostState.ENTERING_MAINTENANCE)
        cluster.settle()

    said = json.dumps([action.body.get("status") for action in cluster.actions if isinstance(action, Write)])

    assert "pool Role/control-plane: the quorum is lost if host h1 fails, which runs 3 of its 3 Nodes" in said
    assert "replace the Node" in said
    assert re.findall(r".{30}(?:Machine|\bCluster\b|surge|upgrade|CAPV).{30}", said) == []


def test_repair_waits_for_a_peer_that_is_not_ready():
    cluster = NodeCluster(a="h1", b="h1")
    cluster.join("c", "h2", ready=False)

    cluster.declare(MIGRATE)

    assert cluster.migrations() == []
    assert cluster.status("a")["message"].endswith("repair waits: its peer c is not healthy")


@pytest.mark.parametrize("declares", [apart(), MIGRATE])
def test_a_replaced_node_and_its_peer_say_to_delete_it(declares):
    cluster = NodeCluster(declares, a="h1", old="h2")
    cluster.vcenter.destroy("old")

    cluster.join("new", "h2")

    assert cluster.status("old")["message"].endswith("if its VM was destroyed, delete the stale Node")
    assert cluster.status("new")["message"].count("if the VM of old was destroyed, delete the stale Node") == 1
    cluster.delete(names.NODE, "old")
    cluster.settle()
    assert (cluster.verdict("new"), cluster.migrations()) == (("h2", "Compliant"), [])


def test_repair_names_a_stale_node_that_is_not_the_cause_of_the_violation():
    cluster = NodeCluster(MIGRATE, a="h1", old="h2")
    cluster.vcenter.destroy("old")

    cluster.join("new", "h1")

    assert cluster.status("new")["message"].endswith("if the VM of old was destroyed, delete the stale Node")


def test_repair_reads_devices_from_the_vm_and_moves_the_other_one():
    cluster = NodeCluster(a="h1", b="h1")
    cluster.vcenter.change_vm("b", pci_devices=((1, 2),))

    cluster.declare(MIGRATE)

    assert [vm for vm, _ in cluster.migrations()] == ["a"]
    assert all(details.devices for _, details in cluster.reconciler.details)


def test_a_node_yields_to_maintenance_and_comes_back():
    cluster = NodeCluster(apart() | {"maintenance": "Yield"}, drs="fullyAutomated", a="h1", b="h2", c="h3")

    cluster.vcenter.set_state("h1", HostState.ENTERING_MAINTENANCE)
    cluster.settle()
    assert (cluster.rules(), annotations_of(cluster.get(names.NODE, "a"))) == ([["b", "c"]], {names.YIELDED: "h1"})
    cluster.vcenter.put("a", "h2")
    cluster.vcenter.set_state("h1", HostState.CONNECTED)
    cluster.settle()

    assert (cluster.migrations(), cluster.rules()) == ([("a", "h1")], [["a", "b", "c"]])
    assert annotations_of(cluster.get(names.NODE, "a")) == {}


def test_evacuation_migrates_a_vm_that_drs_will_not_move_unless_its_node_forbids_it():
    cluster = NodeCluster(apart() | {"evacuation": ["Migrate"]}, a="h1", b="h2")
    cluster.patch(names.NODE, "a", {"metadata": {"annotations": {names.DO_NOT_DISRUPT: "true"}}})

    cluster.vcenter.set_state("h1", HostState.ENTERING_MAINTENANCE)
    cluster.settle()
    assert (cluster.migrations(), cluster.verdict("a")) == ([], ("h1", "BlocksMaintenance"))
    cluster.patch(names.NODE, "a", {"metadata": {"annotations": {names.DO_NOT_DISRUPT: None}}})
    cluster.settle()

    assert (cluster.migrations(), cluster.verdict("a")) == ([("a", "h3")], ("h3", "Compliant"))


def test_a_change_during_a_write_to_the_node_is_still_reported():
    cluster = NodeCluster(apart() | {"nodeLabels": ["host"]}, a="h1")
    cluster.vcenter.put("a", "h2")
    (relabel,) = (action for action in cluster.decide() if action.ref.kind == names.NODE)

    cluster.reconciler.start(relabel)
    cluster.api.patch(relabel.ref, relabel.body)

    assert [action.ref.kind for action in cluster.decide()] == [names.PLACEMENT]


def test_a_failed_host_makes_its_node_unavailable():
    cluster = NodeCluster(apart(), a="h1", b="h2")

    cluster.vcenter.set_state("h1", HostState.DISCONNECTED)
    cluster.settle()

    assert cluster.condition("a", "Available") == ("False", "HostDown")


def test_node_labels_follow_the_vm_but_those_that_cluster_api_copies_are_left_alone():
    cluster = NodeCluster({"nodeLabels": ["host"]}, a="h1")
    copied = {"cluster.x-k8s.io/labels-from-machine": HOST_LABEL}
    cluster.join("b", "h1", labels={HOST_LABEL: "lagging"}, annotations=copied)

    cluster.vcenter.put("a", "h2")
    cluster.settle()

    assert [labels_of(cluster.get(names.NODE, name))[HOST_LABEL] for name in "ab"] == ["h2", "lagging"]
    cluster.delete(names.GLOBAL_POLICY, "policy")
    cluster.settle()
    assert [HOST_LABEL in labels_of(cluster.get(names.NODE, name)) for name in "ab"] == [False, True]


def test_an_observing_controller_reports_and_changes_nothing():
    cluster = NodeCluster(a="h1", b="h1", c="h2")
    cluster.restart(observing=True)

    cluster.declare(MIGRATE | {"nodeLabels": ["host"]})

    assert cluster.verdict("a") == ("h1", "Violated")
    assert {action.ref.kind for action in cluster.actions} == {names.PLACEMENT, names.GLOBAL_POLICY}


def test_an_exception_is_reported_in_the_placements_and_not_in_the_status_of_a_node(monkeypatch):
    cluster = NodeCluster(apart(), a="h1", b="h2")
    cluster.expects_errors = True
    monkeypatch.setattr(step, "advance", lambda *_: 1 / 0)

    cluster.restart()
    actions = cluster.settle()

    assert (cluster.verdict("a")[1], cluster.rules()) == ("InternalError", [["a", "b"]])
    assert names.NODE not in {action.ref.kind for action in actions}


def test_a_placement_that_cannot_be_written_is_reported_on_its_node():
    cluster = NodeCluster(apart())
    cluster.boot("a", "h1")
    cluster.add(node("a"))

    for _ in range(4):
        cluster.now += 100
        (create,) = (action for action in cluster.decide() if action.verb is Verb.CREATE)
        cluster.end(create, Error("forbidden", Cause.OTHER))

    assert [(event["involvedObject"]["kind"], event["reason"]) for event in create.events] == [("Node", "WriteFailed")]


def test_an_owner_of_a_node_is_neither_watched_nor_waited_for():
    cluster = NodeCluster(apart(), a="h1")
    cluster.boot("b", "h2")
    owned = node("b")
    claim = {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": "b", "uid": "u", "controller": True}
    owned["metadata"]["ownerReferences"] = [claim]
    kinds = set(cluster.reconciler.kinds)

    cluster.add(slim(owned))
    cluster.settle()

    assert (cluster.rules(), cluster.reconciler.kinds) == ([["a", "b"]], kinds)


@pytest.mark.parametrize(("ready", "looked_at"), [("True", set()), ("Unknown", {"local"})])
def test_a_heartbeat_is_no_reason_to_look_at_the_cluster_unless_readiness_changes(ready, looked_at):
    cluster = NodeCluster(apart(), a="h1", b="h2")
    reading = cluster._read(next(iter(cluster.sites)))
    cluster._read = lambda _: reading
    ref = Ref(names.NODE, "", "a")
    cluster.api.objects[ref] = slim(cluster.api.get(ref))
    cluster.settle()

    beat = {
        "conditions": [{"type": "Ready", "status": ready, "lastHeartbeatTime": "now"}],
        "images": [{"sizeBytes": 1}],
    }
    cluster.api.objects[ref] = slim(cluster.api.patch(ref, {"status": beat}))

    assert (cluster.decide(), cluster.looked_at) == ([], looked_at)
