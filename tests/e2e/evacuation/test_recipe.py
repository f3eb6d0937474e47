"""The edge recipe's commands are read from the manual, and run with the names of the test's own site."""

import pytest

from sandboxlib import ROOT
from sandboxlib.inventory import read_inventory
from sandboxlib.sandbox import CLUSTER
from tests.e2e.support.manual import from_manual, shell
from tests.e2e.support.night import Night

pytestmark = [pytest.mark.long, pytest.mark.overlap(slow=True)]

EXAMPLE = "examples/edge/site.yaml"
HOSTS = ["esx-1", "esx-2", "esx-3"]


def follow(site, start, **variables):
    script = from_manual("recipes.md", start).replace("dc1", site.name).replace("kubectl ", f"kubectl -n {site.name} ")
    manifest = site.sandbox.folder.state / f"{site.name}.yaml"
    manifest.write_text((ROOT / EXAMPLE).read_text().replace("dc1", site.name).replace(CLUSTER, site.name))
    shell(site, script.replace(EXAMPLE, f"'{manifest}'"), **variables)


def assert_is_spread(site):
    assert [sorted(site.hosts(pool).values()) for pool in ("cp", "md")] == [HOSTS, HOSTS]


def test_an_edge_site_is_created_upgraded_and_patched(new_site):
    site = new_site.from_inventory(read_inventory(ROOT / "examples/inventories/local-disks.yaml"))
    site.add_cluster(site.name)

    follow(site, f"kubectl apply -f {EXAMPLE}")
    assert_is_spread(site)
    old = site.hosts().keys()

    follow(site, "kubectl patch kubeadmcontrolplane")
    site.eventually("the upgrade to end", lambda: old.isdisjoint(site.hosts()), timeout=900)
    machines = site.running(6, ready=True)
    assert {machine["status"]["nodeInfo"]["kubeletVersion"] for machine in machines} == {"v1.34.3"}
    assert_is_spread(site)

    night = Night(site)
    for host in HOSTS:
        follow(site, "govc host.maintenance.enter", HOST=host)

    night.ends_as_it_began()
    assert night.shutdowns() == dict.fromkeys(night.home, 1)
    assert site.live_moves() == []
