"""Cordoning and draining a Node of a real apiserver."""

import socket

import pytest

from capv_affinity.controller import node_calls
from capv_affinity.controller.fence import DeposedError
from capv_affinity.kube.workload import connection, drain, nodes
from capv_affinity.model.nodes import NodeReport, NodeTask
from sandboxlib.objects import manifest
from tests.kube.workload import Workload


@pytest.fixture
def cluster(servers, client, namespace, monkeypatch):
    monkeypatch.setenv("POD_NAMESPACE", namespace)
    monkeypatch.setattr(socket, "gethostname", lambda: "controller")
    monkeypatch.setattr(connection, "PAGE_SIZE", 3)
    return Workload(servers, client, namespace)


def test_a_node_is_read_cordoned_and_uncordoned(cluster):
    assert cluster.run(NodeTask.READ) == NodeReport(True, True, "b1")
    assert cluster.cordon() == (False, False)
    assert cluster.drain() == NodeReport(True, True, "b1", has_our_cordon=True)
    assert cluster.cordon() == (True, True)
    assert cluster.run(NodeTask.UNCORDON) == NodeReport(True, True, "b1")
    assert cluster.cordon() == (False, False)


@pytest.mark.parametrize("task", NodeTask)
def test_a_node_that_does_not_exist_has_the_default_report(cluster, task):
    assert cluster.run(task, node="gone") == NodeReport()


def test_somebody_who_cordons_between_our_read_and_our_patch_keeps_their_cordon(cluster, monkeypatch):
    read_node = nodes.read_node

    async def read_and_be_overtaken(*arguments):
        node = await read_node(*arguments)
        cluster.kube.patch("Node", None, cluster.namespace, {"spec": {"unschedulable": True}})
        return node

    monkeypatch.setattr(nodes, "read_node", read_and_be_overtaken)

    assert not cluster.drain().has_our_cordon
    cluster.run(NodeTask.UNCORDON)
    assert cluster.cordon() == (True, False)


def test_only_the_pods_that_have_to_leave_are_evicted_and_the_drain_waits_for_them(cluster):
    for name in "abcd":
        cluster.add_pod(name)
    cluster.add_pod("daemon", owner="DaemonSet")
    cluster.add_pod("mirror", metadata={"annotations": {"kubernetes.io/config.mirror": "x"}})
    cluster.add_pod("done", phase="Succeeded")
    cluster.add_pod("elsewhere", nodeName="another")
    cluster.add_pod("skipped", metadata={"labels": {"cluster.x-k8s.io/drain": "Skip"}})
    cluster.add_pod("job", metadata={"labels": {"cluster.x-k8s.io/drain": "wait-completed"}})
    ns = cluster.namespace
    job = f"the Pod {ns}/job to complete (cluster.x-k8s.io/drain=wait-completed)"

    first = cluster.drain()
    assert (first.waits_for, first.is_refused) == (f"{job}; the Pods {ns}/a, {ns}/b, {ns}/c and others to stop", False)
    assert cluster.drain() == first
    assert cluster.terminating() == set("abcd")
    cluster.stop_pods()
    assert cluster.drain().waits_for == job
    cluster.set_status("Pod", "job", phase="Succeeded")
    assert cluster.drain().waits_for == ""
    assert len(cluster.kube.items("Pod", ns)) == 6


def test_a_budget_that_refuses_is_named_in_stable_words_and_our_own_pod_goes_last(cluster):
    ns, budget = cluster.namespace, {"minAvailable": 2, "selector": {"matchLabels": {"app": "db"}}}
    cluster.add_pod("controller")
    cluster.add_pod("db", metadata={"labels": {"app": "db"}})
    cluster.kube.apply(manifest("policy/v1", "PodDisruptionBudget", ns, "quorum", spec=budget))

    for healthy in (1, 2):
        cluster.set_status("PodDisruptionBudget", "quorum", observedGeneration=1, currentHealthy=healthy)
        report = cluster.drain()
        assert report.waits_for == f"the Pod {ns}/db, whose eviction the PodDisruptionBudget {ns}/quorum refuses"
        assert report.is_refused
    assert cluster.terminating() == set()

    cluster.set_status("PodDisruptionBudget", "quorum", currentHealthy=3, desiredHealthy=2, disruptionsAllowed=1)
    assert not cluster.drain().is_refused
    cluster.drain()
    assert cluster.terminating() == {"db"}
    cluster.stop_pods()
    cluster.drain()
    assert cluster.terminating() == {"controller"}


def test_a_pod_that_was_replaced_under_the_same_name_is_not_evicted(cluster, monkeypatch):
    cluster.add_pod("db-0")
    evict = drain._evict

    async def be_overtaken_and_evict(*arguments):
        cluster.kube.delete("Pod", cluster.namespace, "db-0")
        cluster.stop_pods()
        cluster.add_pod("db-0", nodeName="another")
        return await evict(*arguments)

    monkeypatch.setattr(drain, "_evict", be_overtaken_and_evict)

    assert not cluster.drain().is_refused
    assert cluster.terminating() == set()


def test_a_pod_that_keeps_coming_back_is_reported_and_evicted_only_now_and_then(cluster, monkeypatch):
    for name in ("first", "second"):
        cluster.add_pod(name)
        assert not cluster.drain().is_refused
        cluster.stop_pods()
    cluster.add_pod("third")

    report = cluster.drain()
    assert report.is_refused
    assert f"the Pods of ReplicaSet {cluster.namespace}/web, which come back" in report.waits_for
    assert cluster.terminating() == set()
    later = node_calls.now() + drain.RETURN_PERIOD
    monkeypatch.setattr(node_calls, "now", lambda: later)
    assert cluster.drain() == cluster.drain() == report
    assert cluster.terminating() == {"third"}


def test_the_volumes_of_evicted_pods_have_to_detach_and_those_of_pods_that_stay_do_not(cluster):
    ns = cluster.namespace
    for claim, owner in (("data", "StatefulSet"), ("logs", "DaemonSet")):
        cluster.add_pod(claim, owner, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": claim}}])
        volume = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": "csi.test", "volumeHandle": claim},
            "claimRef": {"kind": "PersistentVolumeClaim", "namespace": ns, "name": claim},
        }
        cluster.kube.apply(manifest("v1", "PersistentVolume", None, f"{ns}-{claim}", spec=volume))
    data, logs = ({"name": f"kubernetes.io/csi/csi.test^{claim}", "devicePath": ""} for claim in ("data", "logs"))
    cluster.set_status("Node", ns, volumesAttached=[data, logs])
    cluster.drain()
    cluster.stop_pods()
    assert cluster.drain().waits_for == f"the volume {ns}/data to detach"

    cluster.set_status("Node", ns, volumesAttached=[logs])
    attachment = {"attacher": "csi.test", "nodeName": ns, "source": {"persistentVolumeName": f"{ns}-data"}}
    cluster.kube.apply(manifest("storage.k8s.io/v1", "VolumeAttachment", None, ns, spec=attachment))
    cluster.set_status("VolumeAttachment", ns, attached=True)
    assert cluster.drain().waits_for == f"the volume {ns}/data to detach"

    cluster.kube.delete("VolumeAttachment", None, ns)
    assert cluster.drain().waits_for == ""


def test_an_unreachable_node_is_drained_once_the_grace_periods_are_over(cluster, monkeypatch):
    cluster.add_pod("web", terminationGracePeriodSeconds=1000)
    unreachable, volume = {"type": "Ready", "status": "Unknown"}, {"name": "stuck", "devicePath": ""}
    cluster.set_status("Node", cluster.namespace, conditions=[unreachable], volumesAttached=[volume])
    cluster.drain()
    assert cluster.drain().waits_for == f"the Pod {cluster.namespace}/web to stop"

    later = node_calls.now() + 2000
    monkeypatch.setattr(node_calls, "now", lambda: later)
    assert cluster.drain() == NodeReport(True, False, "b1", has_our_cordon=True)


def test_a_replica_that_loses_its_lease_during_a_round_evicts_nothing(cluster, monkeypatch):
    cluster.add_pod("web")
    read_pod = drain.read_pod

    def read_and_be_deposed(pod):
        cluster.is_leader = False
        return read_pod(pod)

    monkeypatch.setattr(drain, "read_pod", read_and_be_deposed)

    with pytest.raises(DeposedError):
        cluster.drain()
    assert cluster.terminating() == set()
