"""Reaching a workload cluster whose Secret or apiserver is broken."""

import socket
import threading
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from capv_affinity.api import names
from capv_affinity.controller.executor import Executor
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.workload import connection
from capv_affinity.model.nodes import NodeTask
from capv_affinity.reconcile.attempts import Cause
from tests.kube.workload import Workload, server

NODE = {"kind": "Node", "spec": {"unschedulable": True}}


@pytest.fixture
def cluster(servers, client, namespace):
    return Workload(servers, client, namespace)


def failure(cluster, /, task=NodeTask.READ, **where):
    with pytest.raises(KubeError) as raised:
        cluster.run(task, **where)
    return str(raised.value)


def test_the_secret_is_checked_as_cluster_api_checks_it(cluster):
    ns = cluster.namespace
    assert failure(cluster, cluster="other") == f"Secret {ns}/other-kubeconfig does not exist"
    cluster.kube.patch("Secret", ns, "prod-kubeconfig", {"data": {"value": None}})
    assert "needs the key value" in failure(cluster)
    cluster.kube.patch("Secret", ns, "prod-kubeconfig", {"metadata": {"labels": {names.CLUSTER_NAME: None}}})
    assert f"lacks the label {names.CLUSTER_NAME}" in failure(cluster)


def test_a_wrong_token_does_not_fall_back_to_our_credentials_and_a_rotated_kubeconfig_is_used(cluster):
    cluster.store_kubeconfig(user={"token": "expired"})
    assert failure(cluster) == "the workload cluster answered: Unauthorized"
    cluster.store_kubeconfig()
    assert cluster.run(NodeTask.READ).exists


def test_the_servers_certificate_is_verified_under_the_name_that_the_kubeconfig_gives(cluster):
    cluster.store_kubeconfig(**{"certificate-authority-data": ""})
    assert "its certificate is not trusted" in failure(cluster)
    cluster.store_kubeconfig(**{"certificate-authority-data": "", "insecure-skip-tls-verify": True})
    assert cluster.run(NodeTask.READ).exists
    cluster.store_kubeconfig(**{"tls-server-name": "other.test"})
    assert "not valid for 'other.test'" in failure(cluster)


def test_a_proxy_in_our_environment_is_not_used(cluster, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("no_proxy", "")
        assert cluster.run(NodeTask.READ).exists
        cluster.store_kubeconfig(server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        assert failure(cluster).endswith(": connection refused")


def endless_pages(handler):
    handler.send(200, NODE if "/nodes/" in handler.path else {"items": [], "metadata": {"continue": "more"}})


def endless_body(handler):
    handler.send(200, b"")
    while True:
        handler.wfile.write(b"private " * 10_000)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda h: h.send(302, b"private", Location="/elsewhere"), "a redirect, which is not followed"),
        (lambda h: h.send(404, {"message": "private"}), "HTTP 404 with no Kubernetes object"),
        (lambda h: h.send(200, b"<html>private"), "HTTP 200 with no Kubernetes object"),
        (lambda h: h.send(200, b"[" * 100_000), "HTTP 200 with no Kubernetes object"),
        (lambda h: h.send(200, {"kind": "private"}), "not a Node"),
        (lambda h: h.send(200, NODE), "an object that is not valid"),
        (lambda h: h.send(200, NODE | {"items": [{"metadata": {"labels": "private"}}]}), "an object that is not valid"),
        (lambda h: h.send(500, {"kind": "Status", "message": "a\n\x1b[2J" + "b" * 9999}), "answered: a  [2Jbbb"),
        (lambda h: h.wfile.write(b"private\r\n\r\n"), "the answer is not HTTP"),
        (endless_pages, "more than 5 pages"),
        (endless_body, "sends too much data"),
    ],
)
def test_a_bad_answer_gives_a_short_error_that_does_not_quote_the_body(cluster, monkeypatch, answer, cause):
    monkeypatch.setattr(connection, "MAX_PAGES", 5)
    with server(cluster.folder, answer) as url:
        cluster.store_kubeconfig(server=url)
        message = failure(cluster, NodeTask.DRAIN)

    assert cause in message
    assert "private" not in message
    assert len(message) < 300


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["header", "body"])
def test_a_server_that_trickles_bytes_is_cut_off(cluster, monkeypatch, start):
    monkeypatch.setattr(connection, "DEADLINE", 0.2)
    ended = threading.Event()

    def trickle(handler):
        handler.wfile.write(start)
        while not ended.wait(0.02):
            handler.wfile.write(b"a")

    with server(cluster.folder, trickle) as url:
        cluster.store_kubeconfig(server=url)
        assert "did not finish answering within 0.2 seconds" in failure(cluster)
        ended.set()


@pytest.fixture
def executor(cluster):
    ends = SimpleQueue()
    executor = Executor(None, None, None, SimpleNamespace(pollers={}), cluster.calls, lambda *end: ends.put(end))
    yield executor, ends
    assert executor.close(grace=60)


def test_dead_workload_clusters_do_not_delay_another_clusters_drain(cluster, executor, monkeypatch):
    monkeypatch.setattr(connection, "DEADLINE", 600)
    executor, ends = executor
    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        for number in range(10):
            cluster.store_kubeconfig(f"dead-{number}", server=f"https://127.0.0.1:{silent.getsockname()[1]}")
            for node in "abcde":
                executor.submit(cluster.action(NodeTask.DRAIN, f"dead-{number}", node))
        executor.submit(cluster.action(NodeTask.DRAIN))

        action, error, report = ends.get(timeout=60)

    assert (action.node.cluster, error, report.has_our_cordon) == ("prod", None, True)


def test_a_call_of_a_deposed_replica_is_not_sent_and_does_not_count_as_answered(cluster, executor):
    executor, ends = executor
    cluster.is_leader = False
    executor.submit(cluster.action(NodeTask.DRAIN))

    _, error, report = ends.get(timeout=60)

    assert (error.cause, report, cluster.cordon()) == (Cause.CONFLICT, None, (False, False))
