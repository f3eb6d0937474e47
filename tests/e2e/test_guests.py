"""The sandbox's guests behave as the tests of evacuation need them to. The controller has no part in this."""

import pytest
from pyVmomi import vim

from sandboxlib.kube import KubeError
from sandboxlib.objects import manifest
from tests.e2e.support import pods
from tests.e2e.support.builders import machine_set

pytestmark = [pytest.mark.overlap, pytest.mark.long]


def evict(site, pod):
    name, kube = pod["metadata"]["name"], site.sandbox.kube
    eviction = manifest("policy/v1", "Eviction", site.name, name)
    kube.request("POST", kube.path("Pod", site.name, f"{name}/eviction"), eviction)


def test_a_budget_gates_an_eviction_and_a_node_boots_again_with_its_cordon_and_a_new_boot_id(new_site):
    site = new_site.with_cluster()
    site.apply(machine_set("web", 2))
    first, second = (machine["metadata"]["name"] for machine in site.running(2))
    name = pods.node_name(site, first)
    pods.deploy(site, 2, min_available=2)
    (pod,) = pods.on(site, first)
    site.patch("Node", name, {"metadata": {"annotations": {"note": "mine"}}, "spec": {"unschedulable": True}})

    with pytest.raises(KubeError, match="disruption budget"):
        evict(site, pod)
    site.scale("ReplicaSet", pods.APP, 3)
    pods.healthy(site, 3)
    evict(site, pod)
    site.eventually("the Pod to move", lambda: (len(pods.on(site, first)), len(pods.on(site, second))) == (0, 3))

    before = site.get("Node", name)
    site.patch("VSphereVM", first, {"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}})
    (vm,) = (vm for vm, found in site.vcenter.read(vim.VirtualMachine, "name").items() if found["name"] == first)
    vm.ShutdownGuest()
    site.eventually("the Node to be down", lambda: not pods.is_ready(site.get("Node", name)))
    site.patch("VSphereVM", first, {"metadata": {"annotations": {"cluster.x-k8s.io/paused": None}}})
    site.eventually("the Node to be back", lambda: pods.is_ready(site.get("Node", name)))

    after = site.get("Node", name)
    assert after["status"]["nodeInfo"]["bootID"] != before["status"]["nodeInfo"]["bootID"]
    assert (after["spec"], after["metadata"]["annotations"]["note"]) == (before["spec"], "mine")
