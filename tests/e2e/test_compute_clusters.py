"""Required anti-affinity on the cluster and zone keys."""

import pytest

from tests.e2e.support.builders import CLUSTER_KEY, apart, compute_cluster, machine_set
from tests.e2e.support.zones import add_zones

pytestmark = pytest.mark.overlap

THREE = (compute_cluster("c1", drs="fullyAutomated"), compute_cluster("c2"), compute_cluster("c3"))


def test_without_failure_domains_vms_are_moved_to_other_compute_clusters_before_they_boot(new_site):
    site = new_site(*THREE)
    site.add_cluster()
    site.apply(machine_set("etcd", 3, apart(CLUSTER_KEY)))

    assert {host.compute_cluster for host in site.booted(3).values()} == {"c1", "c2", "c3"}
    assert not any("failureDomain" in machine["spec"] for machine in site.running(3))
    assert site.vcenter.rules() == []


@pytest.mark.parametrize("key", [CLUSTER_KEY, "zone"])
def test_with_failure_domains_each_machine_is_given_one_and_boots_in_it(new_site, key):
    site = new_site(*THREE)
    zones = add_zones(site, "c1", "c2", "c3")
    site.add_cluster(zones=True)
    site.apply(machine_set("etcd", 3, apart(key)))

    boots = {name: host.compute_cluster for name, host in site.booted(3).items()}

    assert set(boots.values()) == {"c1", "c2", "c3"}
    assert {each["metadata"]["name"]: zones[each["spec"]["failureDomain"]] for each in site.running(3)} == boots
