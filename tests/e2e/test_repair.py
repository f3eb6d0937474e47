"""`repair` mends a violation: one Machine at a time, only among healthy peers, and never in a loop."""

import json

import pytest

from capv_affinity.api.names import MAY_MOVE
from sandboxlib.objects import CAPI, manifest
from tests.e2e.support.builders import CLUSTER, HOST_KEY, apart, compute_cluster, machine, machine_set
from tests.e2e.support.examples import run_example

pytestmark = pytest.mark.overlap(slow=True)

REPAIRS = "capv-affinity.io/repairs"
COOLING_DOWN = "repair waits until"


def told(site, text):
    def find():
        return next((vm for vm in site.names("Placement") if text in site.message(vm)), None)

    return site.eventually(f"a Placement to say {text!r}", find)


def repairs(site):
    (cluster,) = site.items("Cluster")
    return json.loads(cluster["metadata"]["annotations"][REPAIRS])


def parted(site, count, pool=""):
    site.eventually(f"VMs on {count} hosts", lambda: len(set(site.hosts(pool).values())) == count)


def with_control_plane(new_site, replicas, repair):
    """Only then does Cluster API look at Nodes."""
    site = new_site.with_cluster(drs="manual")
    site.apply(*machine("head", site.template(), control_plane=True))
    site.apply(machine_set("web", replicas, apart(HOST_KEY) | {"repair": repair}))
    site.running(replicas + 1, ready=True)
    return site


def set_memory_pressure(site, name, status):
    node = f"{name}.{site.name}"
    conditions = site.get("Node", node)["status"]["conditions"]
    conditions = [each | {"status": status} if each["type"] == "MemoryPressure" else each for each in conditions]
    site.patch("Node", f"{node}/status", {"status": {"conditions": conditions}})


def test_migrate_moves_the_vm_that_strayed_and_does_not_fight_whoever_moves_it_again(new_site):
    site = run_example(new_site, "repair")
    site.running(2)
    stray, peer = site.hosts()

    site.admin.force(stray, site.hosts()[peer])
    parted(site, 2)
    site.judged("True", stray, peer)
    site.eventually("the repair to be closed", lambda: repairs(site)[-1].get("ended"))

    site.admin.force(stray, site.hosts()[peer])
    told(site, COOLING_DOWN)

    assert [move.vm for move in site.live_moves()] == [stray]


def test_migrate_waits_for_healthy_peers_and_then_takes_one_vm_for_each_cool_down(new_site):
    site = with_control_plane(new_site, 3, "Migrate")
    anchor, *strays = site.hosts("web-")
    site.eventually(
        "Cluster API to tell the Node that its VM may be moved",
        lambda: MAY_MOVE in site.get("Node", f"{anchor}.{site.name}")["metadata"].get("annotations", {}),
    )
    for vm in (anchor, *strays):
        set_memory_pressure(site, vm, "True")
    site.eventually("no Machine to be Ready", lambda: site.get("MachineSet", "web")["status"]["readyReplicas"] == 0)

    for vm in strays:
        site.admin.force(vm, site.hosts()[anchor])
    site.judged("False", anchor, *strays)
    told(site, "is not healthy")
    assert site.live_moves() == []

    for vm in (anchor, *strays):
        set_memory_pressure(site, vm, "False")
    told(site, COOLING_DOWN)
    assert len(site.live_moves()) == 1

    site.patch("Cluster", CLUSTER, {"metadata": {"annotations": {REPAIRS: None}}})
    parted(site, 3, "web-")
    site.one_rule_over(anchor, *strays)
    assert len(site.live_moves()) == 2


def test_a_vm_that_ha_restarted_beside_a_peer_goes_back_once_its_host_and_its_drs_override_allow(new_site):
    site = new_site.with_cluster(2)
    site.apply(machine_set("etcd", 2, apart(HOST_KEY) | {"repair": "Migrate"}))
    site.running(2)
    home = site.hosts()
    victim, survivor = home

    site.add_to_vcenter(compute_cluster("c1", [], haOptions={"respectAntiAffinity": False}))
    site.admin.fail_host(home[victim])
    site.judged("False", victim, survivor, reason="Violated")
    for vm in home:
        site.admin.override_drs(vm, "manual")
    site.admin.recover_host(home[victim])
    told(site, "DRS override")
    assert site.live_moves() == []

    site.admin.override_drs(victim, None)

    site.judged("True", victim, survivor)
    assert site.hosts() == home
    assert [move.vm for move in site.live_moves()] == [victim]


def test_replace_says_when_no_health_check_covers_the_machine_and_replaces_just_it_once_one_does(new_site):
    site = with_control_plane(new_site, 2, "Replace")
    stray, peer = site.hosts("web-")

    site.admin.force(stray, site.hosts()[peer])
    assert told(site, "no MachineHealthCheck covers it") == stray

    spec = {"clusterName": CLUSTER, "selector": {"matchLabels": {"pool": "web"}}}
    site.apply(manifest(CAPI, "MachineHealthCheck", None, "web", spec=spec))

    (replacement,) = site.booted(4).keys() - {"head", stray, peer}
    site.eventually("the stray to go", lambda: site.hosts("web-").keys() == {peer, replacement})
    site.one_rule_over(peer, replacement)
    site.judged("True", peer, replacement)
    assert site.hosts()[peer] != site.hosts()[replacement]
    assert site.live_moves() == []
