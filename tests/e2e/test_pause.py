"""A paused Cluster is left alone, and no Placement is needed to remember anything."""

import pytest

from sandboxlib.kube import condition
from tests.e2e.support.builders import HOST_KEY, apart, machine_set, policy

pytestmark = pytest.mark.overlap


def placed(site, count):
    def find():
        placements = {obj["metadata"]["name"]: obj.get("status", {}) for obj in site.items("Placement")}
        hosts = {name: status["host"] for name, status in placements.items() if status.get("phase") == "Placed"}
        return hosts if len(hosts) == count else None

    return site.eventually(f"{count} Placements to be Placed", find)


def test_nothing_is_written_for_a_paused_cluster_until_it_is_resumed(new_site):
    """The Cluster `witness` loses the same policy, and shows that the controller has acted on that."""
    site = new_site.with_cluster()
    site.add_cluster("witness")
    site.apply(policy("apart", apart(HOST_KEY)), machine_set("web", 2), machine_set("seen", 2, cluster="witness"))
    site.running(4)
    placed(site, 4)
    site.eventually("our claims to go", lambda: not site.items("IPAddressClaim"))
    machines = site.names("Machine", "pool=web")
    (rule,) = (rule for rule in site.vcenter.rules() if rule.vms == machines)
    site.patch("Cluster", "prod", {"spec": {"paused": True}})
    site.eventually("Cluster API to pause", lambda: all(is_paused(m) for m in site.items("Machine", "pool=web")))
    written = len(site.writes())

    site.delete("PlacementPolicy", "apart")

    site.eventually("the witness's Placements to go", lambda: site.names("Placement") <= machines)
    site.eventually("the witness's rule to go", lambda: len(site.vcenter.rules()) < 2)
    assert (site.vcenter.rules(), site.names("Placement")) == ([rule], machines)
    assert [write for write in site.writes()[written:] if "/web-" in write or "/prod" in write] == []

    site.patch("Cluster", "prod", {"spec": {"paused": False}})
    site.eventually("its rule and Placements to go", lambda: not site.vcenter.rules() and not site.items("Placement"))


def is_paused(machine):
    return condition(machine, "Paused").get("status") == "True"


def test_deleting_every_placement_loses_nothing(new_site):
    site = new_site.with_cluster(2, drs="manual")
    site.apply(machine_set("web", 3, apart(HOST_KEY)))
    hosts = placed(site, 2)
    waiting, _ = site.waiting("2 run a peer")
    site.eventually("two Machines to run", lambda: sum("nodeRef" in m["status"] for m in site.items("Machine")) == 2)
    rules, writes = site.vcenter.rules(), site.admin.writes()

    for name in site.names("Placement"):
        site.delete("Placement", name)

    assert placed(site, 2) == hosts == site.hosts()
    site.waiting("2 run a peer", waiting)
    assert [rule.vms for rule in rules] == [hosts.keys()]
    assert (site.vcenter.rules(), site.admin.writes()) == (rules, writes)
