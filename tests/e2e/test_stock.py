"""Cluster API and CAPV on their own, in namespaces that have opted out. The other tests stand on this."""

import pytest

from tests.e2e.support.builders import (
    HOST_KEY,
    apart,
    compute_cluster,
    control_plane,
    machine,
    machine_deployment,
    machine_set,
)
from tests.e2e.support.zones import add_zones

pytestmark = pytest.mark.overlap

OPTED_OUT = {"capv-affinity.io/ignore": ""}


def opted_out(new_site):
    return new_site(compute_cluster("c1"), compute_cluster("c2"), labels=OPTED_OUT)


def nodes_of(site):
    return {name for name in site.names("Node") if name.endswith(site.name)}


def test_a_machine_set_with_anti_affinity_stacks_up_in_a_namespace_that_opted_out(new_site):
    stock = opted_out(new_site)
    stock.add_cluster()
    stock.apply(machine_set("web", 3, apart(HOST_KEY)))

    stock.running(3)

    assert len(set(stock.booted(3).values())) == 1
    assert stock.vcenter.rules() == []
    assert stock.items("Placement") == []


def test_a_machine_deployment_becomes_ready_in_its_failure_domain_and_leaves_nothing_behind(new_site):
    stock = opted_out(new_site)
    (zone,) = add_zones(stock, "c2")
    stock.add_cluster(zones=True)
    workers = machine_deployment("workers", 2)
    workers["spec"]["template"]["spec"]["failureDomain"] = zone
    stock.apply(*machine("head", stock.template(), control_plane=True), workers)

    stock.running(3, ready=True)
    boots = stock.booted(3)
    assert boots.pop("head").compute_cluster == "c1"
    assert {host.compute_cluster for host in boots.values()} == {"c2"}
    assert len(nodes_of(stock)) == 3

    stock.delete("Cluster", "prod")
    stock.eventually("the Cluster and its Nodes to go", lambda: not stock.items("Cluster") and not nodes_of(stock))
    assert stock.vcenter.vms() == {}


@pytest.mark.overlap(slow=True)
def test_a_kubeadm_control_plane_rolls(new_site):
    stock = opted_out(new_site)
    stock.add_cluster(control_plane="cp")
    stock.apply(control_plane("cp", 1))
    (old,) = stock.running(1, ready=True)

    stock.apply(stock.template("larger", numCPUs=4), control_plane("cp", 1, template="larger"))

    stock.eventually("the old Machine to go", lambda: not stock.get("Machine", old["metadata"]["name"]))
    (new,) = stock.running(1, ready=True)
    assert set(stock.vcenter.vms()) == {new["metadata"]["name"]}
