"""A step looks only at the Clusters that a change touches. The bench asserts that it decides the same."""

import pytest

from capv_affinity.api import names
from capv_affinity.inventory.model import Drs, HostState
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
