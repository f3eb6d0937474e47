"""Required anti-affinity on the cluster key."""

import pytest

from tests.e2e.support.builders import CLUSTER_KEY, apart, compute_cluster, machine_set
from tests.e2e.support.zones import add_zones


@pytest.fixture
def three(new_site):
    return new_site(compute_cluster("c1", drs="fullyAutomated"), compute_cluster("c2"), compute_cluster("c3"))


def test_without_failure_domains_vms_are_moved_to_other_compute_clusters_before_they_boot(three):
    three.add_cluster()
    three.apply(machine_set("etcd", 3, apart(CLUSTER_KEY)))

    assert {host.compute_cluster for host in three.booted(3).values()} == {"c1", "c2", "c3"}
    assert not any("failureDomain" in machine["spec"] for machine in three.running(3))
    assert three.vcenter.rules() == []


def test_with_failure_domains_each_machine_is_given_one_and_boots_in_it(three):
    zones = add_zones(three, "c1", "c2", "c3")
    three.add_cluster(zones=True)
    three.apply(machine_set("etcd", 3, apart(CLUSTER_KEY)))

    boots = {name: host.compute_cluster for name, host in three.booted(3).items()}

    assert set(boots.values()) == {"c1", "c2", "c3"}
    assert {each["metadata"]["name"]: zones[each["spec"]["failureDomain"]] for each in three.running(3)} == boots
