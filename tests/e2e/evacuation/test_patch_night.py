"""A KubeadmControlPlane and its workers fill three hosts that have local disks and no DRS, and every host is patched.

Each Cluster is named for its site, because CAPV reconciles the VMs of a Cluster's namesakes too.
"""

from collections import Counter
from datetime import UTC, datetime

import pytest
from pyVmomi import vim

from sandboxlib.inventory import host
from tests.e2e.support import pods
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, control_plane, machine_deployment, policy
from tests.e2e.support.night import PAUSED, Night, add_health_check

pytestmark = pytest.mark.overlap(slow=True)

HOSTS = ("esx-1", "esx-2", "esx-3")
GPU = {"vendorId": 4318, "deviceId": 7864}


def edge_site(new_site, workers=3, *, gpus=False, **declaration):
    """Each host has two GPUs if `gpus`, so that only the running device keeps a worker from migrating."""
    devices = {"pciDevices": [GPU, GPU]} if gpus else {}
    site = new_site(compute_cluster("c1", [host(name, datastores=[f"local-{name}"], **devices) for name in HOSTS]))
    site.add_cluster(site.name, control_plane="cp")
    site.apply(
        policy("edge", apart(HOST_KEY) | {"datastores": ["local-*"], **declaration}),
        site.template("worker", pciDevices=[GPU] if gpus else None),
        control_plane("cp", 3, template=site.name),
    )
    if workers:
        site.apply(machine_deployment("md", workers, template="worker", cluster=site.name))
    site.running(3 + workers, ready=True, timeout=600)
    assert site.vcenter.datastores() == {vm: {f"local-{name}"} for vm, name in site.hosts().items()}
    if workers:
        add_health_check(site, "md")
    return site


def on(night, name, pool):
    (vm,) = (vm for vm, home in night.home.items() if home == name and vm.startswith(pool))
    return vm


def patch_while_a_budget_delays_the_first_drain(site):
    """One host is patched, and then two at once. The second two are entered before the first one's VMs are back."""
    pods.deploy(site, 3, min_available=3)
    night = Night(site)
    worker = on(night, "esx-2", "md")
    (pod,) = pods.on(site, worker)

    site.admin.enter_maintenance("esx-2")
    night.says(worker, "DrainBlocked", pod["metadata"]["name"])
    assert night.is_cordoned(worker)
    assert pods.on(site, worker) == [pod]
    assert (night.power_changes(), site.admin.host_state("esx-2")) == ([], "enteringMaintenance")

    site.scale("ReplicaSet", pods.APP, 4)  # Now the application can spare a Pod.
    night.finish("esx-2")
    night.patch("esx-3", "esx-1")

    night.ends_as_it_began()
    assert night.fewest_ready_pods() == 3
    return night


def most_members_on_one_host(night):
    hosts, most = {vm: night.home[vm] for vm in night.members}, 1
    for move in night.site.live_moves():
        hosts |= {move.vm: move.target} if move.vm in hosts else {}
        most = max(most, *Counter(hosts.values()).values())
    return most


def test_shutdown_gets_every_host_patched_and_replaces_no_machine(new_site):
    site = edge_site(new_site, evacuation=["Shutdown"])

    night = patch_while_a_budget_delays_the_first_drain(site)

    assert night.shutdowns() == dict.fromkeys(night.home, 1)
    assert site.live_moves() == []


@pytest.mark.long
def test_migrate_gets_every_host_patched_and_stops_no_vm(new_site):
    site = edge_site(new_site, evacuation=["Migrate"], maintenance="Yield")
    pods.deploy(site, 3, min_available=3)
    night = Night(site)

    night.patch("esx-2")
    night.patch("esx-3", "esx-1")

    night.ends_as_it_began()
    assert (night.power_changes(), night.fewest_ready_pods()) == ([], 3)
    assert {move.vm for move in site.live_moves()} == night.home.keys()
    assert most_members_on_one_host(night) == 2


@pytest.mark.long
def test_a_gpu_pool_is_shut_down_while_its_control_plane_migrates(new_site):
    site = edge_site(new_site, gpus=True, evacuation=["Migrate", "Shutdown"], maintenance="Yield")

    night = patch_while_a_budget_delays_the_first_drain(site)

    assert night.shutdowns() == dict.fromkeys(night.home.keys() - night.members, 1)
    assert {move.vm for move in site.live_moves()} == night.members
    assert most_members_on_one_host(night) == 2

    # The same health check replaces a worker that is shut down by anybody else.
    victim = on(night, "esx-1", "md")
    site.patch("VSphereVM", victim, {"metadata": {"annotations": {PAUSED: ""}}})
    (vm,) = (vm for vm, found in site.vcenter.read(vim.VirtualMachine, "name").items() if found["name"] == victim)
    vm.ShutdownGuest()
    site.eventually("its deletion", lambda: "deletionTimestamp" in site.get("Machine", victim)["metadata"])


@pytest.mark.long
def test_a_control_plane_keeps_its_quorum_through_a_rollout_and_a_patch_night_at_once(new_site):
    site = edge_site(new_site, workers=0, evacuation=["Shutdown"], surge="ShareWithOutgoing")
    night = Night(site)
    site.apply(site.template("large", numCPUs=4), control_plane("cp", 3, template="large"))
    site.eventually("the rollout to begin", lambda: len(site.items("Machine")) == 4)

    night.patch("esx-3")
    night.patch("esx-1", "esx-2")

    def has_rolled():
        # A clone fails while esx-1, which has the template, is out. CAPV's backoff then outlasts its own retryAfter.
        for vm in site.items("VSphereVM"):
            due = vm.get("status", {}).get("retryAfter")
            if due and datetime.fromisoformat(due) < datetime.now(UTC):
                site.patch("VSphereVM", vm["metadata"]["name"], {"metadata": {"annotations": {"retry": due}}})
        return site.hosts().keys().isdisjoint(night.home)

    site.eventually("the rollout to end", has_rolled, timeout=600)
    night.comes_to_rest(3)
    assert sorted(site.hosts().values()) == list(HOSTS)
    running, existing = set(night.home), set(night.home)
    for each in night.power_changes():
        running = running | {each.vm} if each.change == "powerOn" else running - {each.vm}
        existing = existing - {each.vm} if each.change == "powerOff" else existing | {each.vm}
        assert len(running) > len(existing) / 2, night.power_changes()
        assert each.change != "powerOff" or each.vm in night.home, "only CAPV powers off, to delete an old Machine"
