"""What cannot work for Nodes is refused by name."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, condition_of
from capv_affinity.api.policy import GlobalPolicySpec
from tests.builders import REQUIRED, apart, policy
from tests.unit.nodes.cluster import NodeCluster, node, role

EVERYWHERE = {"topologyKey": "host", "labelSelector": {}, "scope": "Namespace"}
REFUSED = [
    ("clusterSelector", {"clusterSelector": {"matchLabels": {"env": "prod"}}}),
    ("namespaceSelector", {"namespaceSelector": {"matchLabels": {"env": "prod"}}}),
    ("namespaceSelector", {"namespaceSelector": {}}),
    ("computeClusters", {"computeClusters": ["c1"], "repair": "Migrate"}),
    ("group", {"group": {"minMember": 2}}),
    ("surge", {"surge": "Strict"}),
    ("mode: PlaceOnly", {"mode": "PlaceOnly"}),
    ("repair: Replace", {"repair": "Replace"}),
    ("rebalance: Replace", {"rebalance": "Replace"}),
    ("evacuation: Shutdown", {"evacuation": ["Migrate", "Shutdown"]}),
    ("evacuation: Replace", {"evacuation": ["Replace"]}),
    ("scope: Namespace", {"vmAffinity": {REQUIRED: [EVERYWHERE]}}),
    ("scope: Namespace", {"topologySpreadConstraints": [EVERYWHERE]}),
]
UNSELECTED = {"topologySpreadConstraints": [{"topologyKey": "host", "scope": "Namespace"}]}
WORKING = {"machineSelector", "vmAntiAffinity", "hostAffinity", "capacity", "datastores"}
WORKING |= {"maintenance", "nodeLabels", "disruptionWindows"}


@pytest.mark.parametrize(("what", "fields"), REFUSED)
def test_the_policy_names_the_field_and_its_nodes_keep_their_rule(what, fields):
    cluster = NodeCluster(apart(), a="h1", b="h2")
    assert cluster.validity()[0] == "True"

    cluster.declare(apart() | fields)

    status, message = cluster.validity()
    assert (status, message.partition(" does not work for Nodes, because ")[0]) == ("False", what)
    assert cluster.status("a")["message"] == f"GlobalPlacementPolicy policy: {message}"
    assert cluster.rules() == [["a", "b"]]


def test_every_field_is_known_to_work_or_has_a_refusal():
    fields = {field.alias for field in GlobalPolicySpec.model_fields.values()}

    assert fields - WORKING == {field for _, fields in REFUSED for field in fields}


def test_all_refusals_are_listed_at_once_and_nothing_of_the_policy_is_done():
    cluster = NodeCluster(apart() | {"surge": "Strict", "repair": "Replace"}, a="h1", b="h2")

    assert [part.split()[0] for part in cluster.validity()[1].split("; ")] == ["surge", "repair:"]
    assert cluster.rules() == []


def test_a_namespaced_policy_is_refused_and_selects_nothing():
    cluster = NodeCluster(a="h1", b="h2")
    ref = Ref.to(cluster.add(policy("p", apart())))
    cluster.settle()

    valid = condition_of(cluster.api.get(ref), "Valid")
    assert (valid["status"], valid["message"].rpartition("; ")[2]) == ("False", "use a GlobalPlacementPolicy")
    assert (cluster.rules(), cluster.api.list(names.PLACEMENT)[0]) == ([], [])


def test_the_annotation_of_a_node_is_refused_in_its_placement():
    cluster = NodeCluster()
    cluster.boot("a", "h1")
    cluster.add(node("a", declares=apart() | {"repair": "Replace"}))
    cluster.settle()

    assert cluster.verdict("a") == ("h1", "InvalidDeclaration")
    assert f"Node a: annotation {names.DECLARATION}: repair: Replace does not" in cluster.status("a")["message"]


def test_a_refusal_comes_without_advice_that_would_not_help():
    assert NodeCluster({"clusterSelector": {}}, a="h1").validity()[1].endswith("there is no Cluster object")
    cluster = NodeCluster(UNSELECTED)
    cluster.join("a", "h1", declares=UNSELECTED)

    assert cluster.status("a")["message"].startswith("Node a: annotation")
    for message in (cluster.validity()[1], cluster.status("a")["message"]):
        assert message.endswith(
            "scope: Namespace does not work for Nodes, because only the Nodes of this cluster are known"
        )


@pytest.mark.parametrize("fields", [{"capacity": {"memoryOvercommit": 1}}, {"datastores": ["local-*"]}])
@pytest.mark.parametrize(
    "way", [{"repair": "Migrate"}, {"rebalance": "Migrate"}, {"evacuation": ["Migrate"]}, {"maintenance": "Yield"}]
)
def test_a_field_for_migrations_warns_of_the_nodes_that_nothing_may_migrate(fields, way):
    cluster = NodeCluster(fields, a="h1", b="h2")

    cluster.declare(way, {"kubernetes.io/hostname": "a"}, name="other")

    (warning,) = cluster.policy_warnings()
    assert warning.startswith(f"{next(iter(fields))} applies only to migrations, and nothing may migrate b; ")


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (role("master", value="true"), '; the label node-role.kubernetes.io/master has the value "", not "true"'),
        (role("etcd"), "; no Node has the label node-role.kubernetes.io/etcd"),
        (role("master") | {"kubernetes.io/hostname": "a"}, ""),
    ],
)
def test_a_policy_that_selects_no_node_says_why_until_it_selects_one(labels, cause):
    cluster = NodeCluster(a="h1")
    cluster.join("m", "h2", labels=role("master"))

    cluster.declare(apart(), labels)
    cluster.keep_readings()

    assert cluster.policy_warnings() == [f"machineSelector selects no Node{cause}"]
    cluster.patch(names.NODE, "a", {"metadata": {"labels": labels}})
    cluster.settle()
    assert not [text for text in cluster.policy_warnings() if "selects no Node" in text]
