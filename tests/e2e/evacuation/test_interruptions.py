"""Two workers have three hosts, and something gets in the way of one's evacuation."""

import base64
import socket
import subprocess

import pytest
import yaml

from sandboxlib.environment import PRODUCT
from tests.e2e.support import pods
from tests.e2e.support.builders import HOST_KEY, apart, compute_cluster, machine, machine_set, only_on
from tests.e2e.support.night import Night, add_health_check

pytestmark = pytest.mark.long

HOSTS = ("c1-b", "c1-c", "c1-d")
"""The stand-in for a control plane, without which no health check begins, runs on c1-a."""


def workers(new_site, way="Shutdown", count=2):
    """Returns the night, a worker and its host. A budget blocks every drain until `allow_a_drain`."""
    site = new_site(compute_cluster("c1", 4))
    site.use_own_login()
    site.add_cluster(site.name)
    declaration = apart(HOST_KEY) | only_on(*HOSTS) | {"evacuation": [way]}
    site.apply(*machine("head", site.template(), only_on("c1-a"), control_plane=True, cluster=site.name))
    site.apply(machine_set("web", count, declaration, template=site.name, cluster=site.name))
    site.running(count + 1, ready=True)
    add_health_check(site, "web")
    pods.deploy(site, count + 1, min_available=count + 1)
    return Night(site), *min(site.hosts("web").items())


def allow_a_drain(site):
    site.patch("PodDisruptionBudget", pods.APP, {"spec": {"minAvailable": 1}})


def asked_to_stop(site, vm):
    def is_asked():
        return any((write.method, write.object) == ("ShutdownGuest", vm) for write in site.admin.writes())

    site.eventually(f"{vm} to be asked to stop", is_asked)


@pytest.mark.overlap
def test_a_cancelled_maintenance_is_undone_before_and_after_the_shutdown(new_site):
    night, vm, host = workers(new_site, count=1)
    site = night.site

    site.admin.enter_maintenance(host)
    night.says(vm, "DrainBlocked")
    assert night.is_cordoned(vm)
    site.admin.cancel_maintenance(host)

    night.ends_as_it_began()
    assert (night.power_changes(), night.fewest_ready_pods()) == ([], 2)

    # A VM that is not ours keeps the host from ever getting there.
    site.add_to_vcenter(compute_cluster("c1", [{"name": host, "vms": [{"name": "stranger"}]}]))
    allow_a_drain(site)
    site.admin.enter_maintenance(host)
    site.eventually("the Node to be down", lambda: not pods.is_ready(night.node(vm)))
    site.admin.cancel_maintenance(host)
    site.vcenter.unregister("stranger")

    night.comes_to_rest(2)
    assert [each.change for each in night.power_changes() if each.vm == vm] == ["guestShutdown", "powerOn"]
    assert site.hosts() == night.home


@pytest.mark.overlap
def test_a_guest_that_does_not_stop_is_waited_for_and_somebody_elses_cordon_stays(new_site):
    night, vm, host = workers(new_site, count=1)
    site, node = night.site, pods.node_name(night.site, vm)
    allow_a_drain(site)
    site.patch("Node", node, {"spec": {"unschedulable": True}})
    site.admin.set_guest(vm, "withoutTools")

    site.admin.enter_maintenance(host)
    night.says(vm, "Evacuating", "Tools")
    site.admin.set_guest(vm, "neverStops")
    site.eventually("the guest to accept the request", lambda: site.vcenter.asked_to_shut_down() == {vm})
    site.eventually("the refusal to be forgotten", lambda: "Tools" not in site.compliance(vm)["message"])
    assert (night.power_changes(), site.admin.host_state(host)) == ([], "enteringMaintenance")

    site.admin.set_guest(vm, "normal")
    night.finish(host)

    site.eventually("only the cordon to be left", lambda: night.marks() == {f"cordon on {node}"})
    site.patch("Node", node, {"spec": {"unschedulable": None}})
    night.ends_as_it_began()
    assert night.shutdowns() == {vm: 1}


@pytest.mark.overlap
def test_a_machine_that_is_deleted_while_it_is_shut_down_goes_and_is_replaced(new_site):
    night, vm, host = workers(new_site, count=1)
    site = night.site
    allow_a_drain(site)
    site.admin.enter_maintenance(host)
    night.emptied(host)

    site.delete("Machine", vm)

    site.eventually("the Machine and its VM to go", lambda: vm not in site.names("Machine") | site.hosts().keys())
    night.comes_to_rest(2)
    assert host not in site.hosts().values()
    assert [each.change for each in night.power_changes() if each.vm == vm] == ["guestShutdown"]


@pytest.mark.overlap
def test_replace_has_cluster_api_drain_the_node_and_make_a_machine_on_the_spare_host(new_site):
    night, vm, host = workers(new_site, "Replace")
    site = night.site
    allow_a_drain(site)

    site.admin.enter_maintenance(host)
    night.emptied(host)

    site.eventually("the Machine to go", lambda: vm not in site.names("Machine"))
    night.comes_to_rest(3)
    (new,) = site.hosts().keys() - night.home.keys()
    assert {site.vcenter.first_boots()[new].name} == set(HOSTS) - set(night.home.values())
    assert night.home.keys() - site.hosts().keys() == {vm}
    assert (night.shutdowns(), site.live_moves()) == ({}, [])
    assert night.fewest_ready_pods() >= 1


@pytest.mark.overlap
def test_a_workload_cluster_that_does_not_answer_stops_only_its_own_evacuation(new_site):
    (dead, stuck, stuck_host), (alive, vm, host) = workers(new_site, count=1), workers(new_site, count=1)
    secret = f"{dead.site.name}-kubeconfig"
    working = dead.site.get("Secret", secret)["data"]
    for night in (dead, alive):
        allow_a_drain(night.site)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = yaml.safe_load(base64.b64decode(working["value"]))
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{silent.getsockname()[1]}"
        dead.site.patch("Secret", secret, {"stringData": {"value": yaml.safe_dump(config)}})
        dead.site.admin.enter_maintenance(stuck_host)
        dead.says(stuck, "DrainBlocked")

        alive.patch(host)
        alive.ends_as_it_began()
        assert (alive.shutdowns(), dead.power_changes(), dead.is_cordoned(stuck)) == ({vm: 1}, [], False)

    dead.site.patch("Secret", secret, {"data": working})
    dead.finish(stuck_host)
    dead.ends_as_it_began()


def test_a_controller_that_is_killed_at_each_step_goes_on(sandbox, new_site):
    night, vm, host = workers(new_site, count=1)
    site = night.site

    def crash(meanwhile):
        sandbox.kill("controller")
        meanwhile()
        sandbox.kube.delete("Lease", "capv-affinity-system", "capv-affinity")
        sandbox.start("controller")

    def stop_the_guest():
        site.admin.set_guest(vm, "normal")
        night.emptied(host)

    def boot():
        sandbox.vcsim.clear_faults()
        site.eventually("the Node to be Ready", lambda: pods.is_ready(night.node(vm)))
        assert night.is_cordoned(vm)

    site.admin.set_guest(vm, "neverStops")
    site.admin.enter_maintenance(host)
    night.says(vm, "DrainBlocked")
    crash(lambda: allow_a_drain(site))

    asked_to_stop(site, vm)
    crash(stop_the_guest)

    night.says(vm, "Evacuating", "boots when that host is back")
    sandbox.vcsim.inject("PowerOnVM_Task", hold=600, user=site.user)
    crash(lambda: night.finish(host))

    site.eventually("CAPV to be unpaused", lambda: not any("paused" in mark for mark in night.marks()))
    crash(boot)

    night.ends_as_it_began()
    assert night.shutdowns() == {vm: 1}
    assert night.fewest_ready_pods() >= 1


def test_release_undoes_a_shutdown_while_the_controller_is_down(sandbox, new_site):
    night, vm, host = workers(new_site, count=1)
    site = night.site
    allow_a_drain(site)
    site.admin.enter_maintenance(host)
    night.emptied(host)
    site.delete("MachineHealthCheck", "web")  # Once released, nothing protects a Machine whose Node is down.
    sandbox.stop("controller")
    try:
        night.finish(host)

        command = [PRODUCT, "release", "-n", site.name, vm]
        done = subprocess.run(command, env={"KUBECONFIG": sandbox.folder.kubeconfig}, capture_output=True, text=True)

        assert done.returncode == 0, done.stdout + done.stderr
        assert night.marks() == set()
        site.eventually("the Node to be Ready", lambda: pods.is_ready(night.node(vm)))
    finally:
        sandbox.start("controller")
    night.comes_to_rest(2)
    assert [each.change for each in night.power_changes()] == ["guestShutdown", "powerOn"]
