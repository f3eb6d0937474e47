"""Whom a declaration applies to, and whom it keeps a Machine from. There is one host, so a peer has to wait."""

import json

import pytest

from capv_affinity.api import names
from tests.builders import CAPI, REQUIRED, apart, cluster, host, hosts, machine, obj, policy
from tests.unit.bench import Bench

CONTROL_PLANE = "controlplane.cluster.x-k8s.io/v1beta2"


@pytest.fixture
def bench():
    return Bench(hosts(1))


def booted(bench):
    bench.settle()
    return " ".join(sorted(bench.first_boots))


def template(declares):
    return {"metadata": {"annotations": {names.DECLARATION: json.dumps(declares)}}}


def test_a_placed_machines_term_blocks_a_newcomer_that_declares_nothing(bench):
    bench.add_machines("db", apart(role="web"))
    bench.settle()

    bench.add(machine("web", labels={"role": "web"}), machine("cache", labels={"role": "cache"}))

    assert booted(bench) == "cache db"
    assert "1 runs a VM that avoids this one" in bench.why_waiting("web")


def test_an_ungoverned_machine_is_left_to_capv_and_counts_as_a_peer_once_it_runs(bench):
    bench.add_machines("web", labels={"role": "web"})
    assert (booted(bench), bench.get(names.PLACEMENT, "web")) == ("web", None)

    bench.add_machines("db", apart(role="web"))

    assert booted(bench) == "web"
    assert "1 runs a peer" in bench.why_waiting("db")


@pytest.mark.parametrize("declares", [apart(), apart(role="db")], ids=["own pool", "selector"])
def test_peers_stay_within_their_cluster(bench, declares):
    bench.add(cluster("test"))
    bench.add_machines("a b", declares, labels={"role": "db"})
    bench.add_machines("c", declares, labels={"role": "db"}, cluster="test")

    assert booted(bench) == "a c"


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ({"operator": "In", "values": ["db", "web"]}, {"db", "web"}),
        ({"operator": "NotIn", "values": ["db"]}, {"web", "bare"}),
        ({"operator": "Exists"}, {"db", "web"}),
        ({"operator": "DoesNotExist"}, {"bare"}),
    ],
)
def test_a_selector_means_what_it_means_to_kubernetes(bench, expression, matches):
    term = {"topologyKey": "host", "labelSelector": {"matchExpressions": [{"key": "role", **expression}]}}
    bench.add_machines("first", {"vmAntiAffinity": {REQUIRED: term}})
    bench.settle()
    bench.add(machine("db", labels={"role": "db"}), machine("web", labels={"role": "web"}), machine("bare"))

    assert {"db", "web", "bare"} - set(booted(bench).split()) == matches


def test_a_machine_deployment_is_one_pool_across_its_machine_sets(bench):
    for name in ("md", "other"):
        deployment = bench.add(obj(CAPI, "MachineDeployment", name))
        for revision in (1, 2):
            owner = bench.add(obj(CAPI, "MachineSet", f"{name}-{revision}", owner=deployment))
            bench.add_machines(f"{name}{revision}", apart(), owner=owner)

    assert booted(bench) == "md1 other1"


def test_two_owners_of_one_name_but_different_kinds_are_two_pools(bench):
    bench.add_machines("a b", apart(), owner=bench.add(obj(CAPI, "MachineSet", "x")))
    bench.add_machines("c d", apart(), owner=bench.add(obj(CONTROL_PLANE, "TalosControlPlane", "x")))

    assert booted(bench) == "a c"


def own_pool_and(*terms):
    return {"vmAntiAffinity": {REQUIRED: [{"topologyKey": "host"}, *terms]}}


def selecting(**labels):
    return {"topologyKey": "host", "labelSelector": {"matchLabels": labels}}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param(apart("host"), apart("kubernetes.io/hostname"), "a", id="another name for the key"),
        pytest.param(apart(), f"vmAntiAffinity:\n  {REQUIRED}:\n    topologyKey: host", "a", id="JSON and YAML"),
        pytest.param(
            own_pool_and(selecting(x="1", y="2")),
            own_pool_and(selecting(y="2", x="1")),
            "a",
            id="keys in another order",
        ),
        pytest.param(apart(), own_pool_and(selecting(x="1")), "a b", id="different declarations"),
    ],
)
def test_ownerless_machines_with_equal_declarations_form_a_pool(bench, first, second, expected):
    bench.add(machine("a", first), machine("b", second))

    assert booted(bench) == expected


def test_ownerless_machines_that_the_cluster_has_adopted_are_pooled_by_declaration_all_the_same(bench):
    owner = bench.get(names.CLUSTER, "prod")
    bench.add_machines("a b", apart(), owner=owner)
    bench.add_machines("c", own_pool_and(selecting(x="1")), owner=owner)

    assert booted(bench) == "a c"


@pytest.mark.parametrize(
    "owner",
    [
        obj(CAPI, "MachineSet", "own-metadata", declares=apart()),
        obj(CAPI, "MachineSet", "template", {"template": template(apart())}),
        obj(CONTROL_PLANE, "KubeadmControlPlane", "machine-template", {"machineTemplate": template(apart())}),
        obj("etcdcluster.cluster.x-k8s.io/v1beta1", "EtcdadmCluster", "any-kind", declares=apart()),
    ],
    ids=lambda owner: owner["metadata"]["name"],
)
def test_a_declaration_on_the_owner_applies_to_its_machines(bench, owner):
    bench.add_machines("a b", owner=bench.add(owner))

    assert booted(bench) == "a"


def test_a_policy_applies_to_the_machines_that_it_selects_in_its_own_namespace(bench):
    elsewhere = policy("everything", apart())
    elsewhere["metadata"]["namespace"] = "other"
    bench.add(policy("databases", apart(), role="db"), elsewhere)
    bench.add_machines("a b", labels={"role": "db"})
    bench.add_machines("c d")

    assert booted(bench) == "a c d"


def test_the_layers_of_machine_owners_and_policy_add_up():
    bench = Bench([host(role) for role in ("machine", "set", "deployment", "policy", "spare")])
    for role in ("machine", "set", "deployment", "policy"):
        bench.add_machines(role, labels={"role": role})
        bench.settle()
        bench.vcenter.change_vm(role, host=role)
    deployment = bench.add(obj(CAPI, "MachineDeployment", "md", declares=apart(role="deployment")))
    owner = bench.add(obj(CAPI, "MachineSet", "ms", declares=apart(role="set"), owner=deployment))
    bench.add(policy("p", apart(role="policy"), picky="yes"))
    bench.vcenter.change_host("spare", memory_mib=4096)  # so that any other would win

    bench.add_machines("a", apart(role="machine"), owner=owner, labels={"picky": "yes"})
    bench.settle()

    assert bench.first_boots["a"] == "spare"


def test_a_machine_whose_owner_cannot_be_read_waits_since_the_owner_may_declare_something(bench):
    owner = bench.add(obj(CONTROL_PLANE, "RKE2ControlPlane", "cp"))
    bench.unreadable[names.Kind.of(CONTROL_PLANE, "RKE2ControlPlane")] = "forbidden"
    bench.add(machine("a", owner=owner), machine("b"))

    assert (booted(bench), bench.why_waiting("a")) == ("b", "forbidden")


def test_when_not_all_fit_a_control_plane_goes_before_an_older_worker(bench):
    bench.add_machines("worker", apart(role="any"), labels={"role": "any"})
    bench.add_machines("master", labels={"role": "any", names.CONTROL_PLANE: ""})

    assert booted(bench) == "master"


def test_a_deleting_peer_keeps_its_host_until_its_vm_is_gone(bench):
    bench.add_machines("a b", apart())
    bench.settle()

    bench.delete(names.MACHINE, "a")
    bench.settle(capv=False)
    assert "1 runs a peer" in bench.why_waiting("b")

    assert booted(bench) == "a b"
