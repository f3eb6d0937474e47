"""What has gone wrong with other tools, where no test of one part would show it."""

import pytest

from capv_affinity.inventory.model import Drs, RuleType
from tests.builders import REQUIRED, apart, compute_cluster, host, hosts, obj
from tests.unit.bench import Bench

DRS = [compute_cluster("c1", drs=Drs.MANUAL)]


@pytest.mark.parametrize("kind", ["RKE2ControlPlane", "TalosControlPlane", "K0sControlPlane"])
def test_a_control_plane_of_any_kind_boots_apart_under_one_rule(kind):
    bench = Bench(compute_clusters=DRS)
    owner = bench.add(obj("controlplane.cluster.x-k8s.io/v1alpha3", kind, "cp", declares=apart()))

    for name in "abc":
        bench.add_machines(name, owner=owner, labels={"cluster.x-k8s.io/control-plane": ""})
        bench.settle()

    assert sorted(bench.first_boots.values()) == ["h1", "h2", "h3"]
    assert bench.rules() == [["a", "b", "c"]]


def test_a_vm_is_on_its_host_and_in_its_group_before_it_first_powers_on():
    bench, at_boot = Bench(compute_clusters=DRS), []
    power_on = bench.vcenter.power_on
    bench.vcenter.power_on = lambda vm: at_boot.extend(bench.vcenter.rules("c1").values()) or power_on(vm)
    term = {"matchExpressions": [{"key": "vmware.io/hostname", "operator": "In", "values": ["h3"]}]}

    bench.add_machines("a", {"hostAffinity": {REQUIRED: {"hostSelectorTerms": [term]}}})
    bench.settle()

    assert bench.first_boots == {"a": "h3"}
    assert [(rule.type, rule.vms, rule.hosts) for rule in at_boot] == [(RuleType.VM_HOST, {"a"}, {"h3"})]


def test_in_a_stretched_cluster_a_vm_waits_rather_than_run_away_from_its_disks():
    bench = Bench([*hosts(2, datastores=frozenset({"east"})), host("far", datastores=frozenset({"west"}))])

    bench.add_machines("a b c", apart(), datastore="east")
    bench.settle()

    assert sorted(bench.first_boots.values()) == ["h1", "h2"]
    assert "1 cannot reach datastore east" in bench.why_waiting("c")


def test_nothing_is_written_to_vcenter_after_a_failed_read_and_nothing_is_made_again():
    bench = Bench(compute_clusters=DRS)
    bench.add_machines("a b", apart())
    bench.settle()

    bench.vcenter.is_up = False
    actions = bench.settle()
    bench.vcenter.is_up = True
    actions += bench.settle()

    assert {getattr(action, "why", action) for action in actions} == {"report"}
    assert bench.rules() == [["a", "b"]]
