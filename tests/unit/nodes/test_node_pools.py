import pytest

from capv_affinity.api.objects import Objects
from tests.builders import SERVER, apart
from tests.unit.nodes.cluster import HOME, NodeCluster, node, provider_for, role

RKE2_SERVER = role("control-plane", "etcd", "master", value="true")


def read(*nodes, **settings):
    machines = provider_for(SERVER, **settings).read_machines(Objects.of(nodes), observing=False)
    return [(machine.identity.pool, machine.quorum) for machine in machines]


def openshift(machine):
    return {"machine.openshift.io/machine": f"openshift-machine-api/{machine}"}


def owned_by(kind, name):
    return {"cluster.x-k8s.io/owner-kind": kind, "cluster.x-k8s.io/owner-name": name}


@pytest.mark.parametrize(
    ("labels", "annotations", "pool", "quorum"),
    [
        (role("control-plane"), {}, "Role/control-plane", "controlPlane"),
        (role("master", "worker"), openshift("ocp-x7k2p-master-b2c4d-0"), "Role/control-plane", "controlPlane"),
        (RKE2_SERVER, owned_by("MachineSet", "prod-zone1-x7k2p"), "Role/control-plane", "etcd"),
        (role("controlplane", "etcd", "worker", value="true"), {}, "Role/control-plane", "etcd"),
        (role("worker"), openshift("ocp-x7k2p-worker-0-b2c4d"), "MachineSet/ocp-x7k2p-worker-0", ""),
        (role("worker", "infra"), openshift("made-by-hand"), "Role/infra+worker", ""),
        ({}, owned_by("MachineSet", "prod-md-0-x7k2p"), "MachineDeployment/prod-md-0", ""),
        ({}, owned_by("MachineSet", "prod-md-0-5d8c7b9f64"), "MachineDeployment/prod-md-0", ""),
        ({}, owned_by("MachineSet", "prod-workers"), "MachineSet/prod-workers", ""),
        ({}, owned_by("MachinePool", "big"), "MachinePool/big", ""),
        (role("control-plane", value="false"), {}, "Role/worker", ""),
        ({}, {}, "Role/worker", ""),
    ],
)
def test_a_node_shows_its_pool_and_quorum(labels, annotations, pool, quorum):
    assert read(node("n", labels=labels, annotations=annotations)) == [(pool, quorum)]


def test_with_split_roles_only_the_members_of_etcd_are_a_quorum_and_they_are_one_pool():
    roles = {"a": RKE2_SERVER, "b": role("etcd", value="true"), "c": role("control-plane", value="true")}

    found = read(*(node(name, labels=labels) for name, labels in roles.items()))

    assert found == [("Role/etcd", "etcd"), ("Role/etcd", "etcd"), ("Role/control-plane", "")]


def test_the_pool_label_decides_for_the_nodes_that_have_it():
    labelled = node("a", labels={"team": "red"} | role("master"), annotations=openshift("ocp-worker-b2c4d"))

    assert read(labelled, node("b"), pool_label="team") == [("Pool/red", "controlPlane"), ("Role/worker", "")]


def test_each_pool_gets_its_own_rule_and_a_quorum_its_health():
    cluster = NodeCluster(apart(), w1="h1", w2="h2")
    for name, host in (("m1", "h1"), ("m2", "h2"), ("m3", "h2")):
        cluster.join(name, host, labels=RKE2_SERVER)

    assert cluster.rules() == [["m1", "m2"], ["m1", "m3"], ["w1", "w2"]]
    ((key, health),) = cluster.reconciler.quorums.items()
    assert (key, health.up, health.is_at_risk) == ((HOME, "local", "etcd"), 3, True)


@pytest.mark.parametrize(
    "peers",
    [
        {"labelSelector": {"matchLabels": {"db": "x"}}},
        {"labelSelector": {"matchExpressions": [{"key": "db", "operator": "In", "values": ["x"]}]}},
        {"matchLabelKeys": ["db"]},
    ],
)
def test_a_term_selects_peers_by_the_labels_of_their_nodes(peers):
    cluster = NodeCluster()
    for name, host, db in (("a", "h1", "x"), ("b", "h2", "x"), ("c", "h3", "y")):
        cluster.join(name, host, labels={"db": db})
    declaration = apart()
    next(iter(declaration["vmAntiAffinity"].values()))[0] |= peers

    cluster.declare(declaration, {"db": "x"})

    assert cluster.rules() == [["a", "b"]]
