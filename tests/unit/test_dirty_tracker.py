"""A step looks only at the Clusters that a change touches. The bench asserts that it decides the same."""

import pytest

from capv_affinity.api import names
from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.model.actions import patch
from capv_affinity.providers.capv import capv_names
from tests.builders import REQUIRED, apart, cluster, compute_cluster, hosts, policy, vm
from tests.unit.bench import Bench

WIDE = {"vmAntiAffinity": {REQUIRED: {"topologyKey": "host", "labelSelector": {}, "scope": "Namespace"}}}


@pytest.fixture
def bench():
    bench = Bench(hosts(5), [compute_cluster("c1", drs=Drs.FULLY_AUTOMATED)])
    bench.add(cluster("test"), policy("all", apart()))
    bench.add_machines("a b")
    bench.add_machines("x y", cluster="test")
    bench.settle()
    return bench


def drop_the_rule_of_prod(bench):
    bench.vcenter.set_rules("c1", [rule for rule in bench.vcenter.rules("c1").values() if "a" not in rule.vms])


CHANGES = {
    "nothing": (lambda bench: None, set()),
    "a stranger's VM": (lambda bench: bench.vcenter.vms.update(other=vm("other", "h1")), set()),
    "a policy's status": (lambda bench: bench.patch(names.POLICY, "all", {"status": {"matched": 0}}), set()),
    "a new Machine": (lambda bench: bench.add_machines("c"), {"prod"}),
    "a Machine's labels": (
        lambda bench: bench.patch(names.MACHINE, "x", {"metadata": {"labels": {"a": ""}}}),
        {"test"},
    ),
    "a lost Placement": (lambda bench: bench.delete(names.PLACEMENT, "x"), {"test"}),
    "a pause": (lambda bench: bench.patch(names.CLUSTER, "test", {"spec": {"paused": True}}), {"test"}),
    "a moved VM": (lambda bench: bench.vcenter.put("a", "h5"), {"prod"}),
    "a deleted rule": (drop_the_rule_of_prod, {"prod"}),
    "a claim to another's VM": (lambda bench: bench.add_machines("c", providerID="vsphere://bios-x"), {"prod", "test"}),
    "a term over the namespace": (lambda bench: bench.add_machines("c", WIDE), {""}),
    "a policy's spec": (
        lambda bench: bench.patch(names.POLICY, "all", {"spec": {"mode": "Observe"}}),
        {"prod", "test"},
    ),
    "a host": (lambda bench: bench.vcenter.set_state("h5", HostState.MAINTENANCE), {"prod", "test"}),
    "vCenter going down": (lambda bench: setattr(bench.vcenter, "is_up", False), {"prod", "test"}),
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_wakes_only_the_clusters_that_it_touches(bench, what):
    change, touched = CHANGES[what]
    change(bench)

    bench.decide()

    assert bench.looked_at == touched


def test_a_resting_cluster_is_warned_when_another_overcommits_its_host(bench):
    bench.patch(names.POLICY, "all", {"spec": {"machineSelector": {"matchLabels": {names.CLUSTER_NAME: "test"}}}})
    bench.settle()

    bench.vcenter.vms["large"] = vm("large", bench.vcenter.vms["x"].host, memory_mib=100_000)
    bench.settle()

    assert bench.looked_at == set()
    assert "memory is overcommitted" in bench.get(names.POLICY, "all")["status"]["warnings"][-1]


@pytest.fixture
def two_compute_clusters():
    """prod runs in c1, where its third Machine has no host. test runs in c2."""
    bench = Bench([*hosts(2), *hosts(2, "c2", prefix="g")])
    bench.add(cluster("test"), policy("all", apart()))
    bench.add_machines("a b waiting")
    bench.add_machines("x y", cluster="test", resourcePool="c2/Resources")
    bench.settle()
    return bench


CHANGES_WHILE_ONE_WAITS = {
    "nothing": (lambda bench: None, set()),
    "another Cluster's Machine": (lambda bench: bench.delete(names.PLACEMENT, "x"), {"test"}),
    "a host of its compute cluster": (lambda bench: bench.vcenter.set_state("h1", HostState.DISCONNECTED), {"prod"}),
    "the load on a host": (lambda bench: bench.vcenter.vms.update(other=vm("other", "h1")), {"prod"}),
}


@pytest.mark.parametrize("what", CHANGES_WHILE_ONE_WAITS)
def test_a_machine_that_waits_is_looked_at_only_when_there_may_be_room(two_compute_clusters, what):
    change, touched = CHANGES_WHILE_ONE_WAITS[what]
    change(two_compute_clusters)

    two_compute_clusters.decide()

    assert two_compute_clusters.looked_at == touched


def test_a_machine_that_waits_gets_the_room_that_another_cluster_was_promised():
    bench, half = Bench(hosts(1)), {"capacity": {"memoryOvercommit": 1}}
    bench.add(cluster("test"))
    bench.add_machines("first", half, cluster="test", memoryMiB=40_000)
    bench.settle(capv=False)
    bench.add_machines("second", half, memoryMiB=40_000)
    bench.settle(capv=False)
    bench.decide()
    assert (bench.status("second")["phase"], bench.looked_at) == ("Pending", {"test"})

    bench.delete(names.MACHINE, "first")
    bench.settle(capv=False)

    assert bench.status("second")["phase"] == "Assigned"


def test_a_cluster_does_not_rest_while_its_status_waits_for_a_write_to_end(bench):
    write = patch("release the boot", bench.get(capv_names.VSPHERE_VM, "a"), {})
    bench.reconciler.start(write)
    bench.patch(names.PLACEMENT, "a", {"status": {"phase": "Assigned"}})
    assert bench.decide() == []

    bench.reconciler.finish(write, bench.now)
    bench.settle()

    assert bench.status("a")["phase"] == "Placed"
