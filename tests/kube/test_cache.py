"""Listing and watching a real apiserver."""

import json
import os
import subprocess
import threading

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, dig
from capv_affinity.kube import client as client_module
from capv_affinity.kube.cache import Cache
from sandboxlib.tools import kubernetes_binary
from sandboxlib.waiting import wait_for
from tests.builders import obj


@pytest.fixture
def changes():
    """The objects that the cache has announced; None for each list and each failure."""
    return []


@pytest.fixture
def cache(client, changes):
    stop = threading.Event()
    yield Cache(client, lambda _, changed: changes.append(changed), stop)
    stop.set()


@pytest.fixture
def ref(client, namespace):
    return Ref.to(client.create(obj(names.API_VERSION, "Placement", "a", {"host": "h1"}, namespace=namespace)))


def sees(cache, ref, host):
    def matches():
        objects = cache.objects()
        return ref.kind in objects.known and dig(objects.get(*ref), "spec", "host") == host

    return wait_for(f"the cache to show {host}", matches, timeout=60, interval=0.01)


def failure_of(cache, kind):
    def reason():
        unknown = cache.objects().unknown.get(kind)
        return unknown and not unknown.pending and unknown.reason

    return wait_for("the cache to fail", reason, timeout=60, interval=0.01)


def test_the_cache_follows_an_object_until_it_is_deleted(cache, client, ref):
    cache.watch([ref.kind])
    assert sees(cache, ref, "h1")

    client.patch(ref, {"spec": {"host": "h2"}})
    assert sees(cache, ref, "h2")

    client.delete(ref, {})
    assert sees(cache, ref, None)


def test_a_watch_that_the_server_ends_goes_on_without_a_new_list(cache, client, ref, changes, monkeypatch):
    monkeypatch.setattr(client_module, "WATCH_SECONDS", 1)
    watch, begun = client.watch, []
    monkeypatch.setattr(client, "watch", lambda *arguments: begun.append(arguments) or watch(*arguments))
    cache.watch([ref.kind])
    wait_for("a second watch", lambda: len(begun) > 1)

    client.patch(ref, {"spec": {"host": "h2"}})

    assert sees(cache, ref, "h2")
    assert changes.count(None) == 1


def test_a_watch_from_a_version_that_has_expired_is_followed_by_a_new_list(cache, client, ref, changes, monkeypatch):
    watch, expired = client.watch, ["1"]
    monkeypatch.setattr(client, "watch", lambda kind, at, _: watch(kind, expired.pop() if expired else at))
    cache.watch([ref.kind])
    wait_for("a list, a failure and another list", lambda: changes.count(None) == 3, timeout=60)

    client.patch(ref, {"spec": {"host": "h2"}})

    assert sees(cache, ref, "h2")


def test_a_kind_is_unknown_until_its_crd_is_installed_and_no_other_waits_for_it(cache, ref, new_kind):
    late = new_kind("Early", "v1beta1")._replace(name="Late")
    cache.watch([late, ref.kind])
    assert "is its CRD installed?" in failure_of(cache, late)
    assert sees(cache, ref, "h1")

    new_kind("Late", "v1beta1")

    assert sees(cache, ref._replace(kind=late), None)


def test_the_cache_moves_to_another_version_when_its_own_is_no_longer_served(
    cache, client, namespace, new_kind, servers
):
    kind = new_kind("Thing", "v1beta1")
    ref = Ref.to(client.create(obj(f"{kind.group}/v1beta1", "Thing", "a", {"host": "h1"}, namespace=namespace)))
    cache.watch([kind])
    assert sees(cache, ref, "h1")

    new_kind("Thing", "v1beta2")
    path = f"/apis/{kind.group}/v1beta2/namespaces/{namespace}/things/a"
    servers.kube.request("PATCH", path, {"spec": {"host": "h2"}}, "application/merge-patch+json")

    assert sees(cache, ref, "h2")


def test_while_the_apiserver_is_down_the_cache_is_unknown_and_not_stale(cache, client, ref, servers):
    cache.watch([ref.kind])
    assert sees(cache, ref, "h1")

    servers.kill("kube-apiserver")
    try:
        assert "no answer from the apiserver" in failure_of(cache, ref.kind)
    finally:
        servers.start("kube-apiserver")

    assert sees(cache, ref, "h1")


def test_a_cache_for_one_namespace_has_no_other_but_has_what_belongs_to_none(client, ref):
    elsewhere = Ref.to(client.create(obj(names.API_VERSION, "Placement", ref.namespace, {"host": "h1"})))
    stop = threading.Event()
    cache = Cache(client, lambda *_: None, stop, ref.namespace)
    cache.watch([ref.kind, names.NAMESPACE])
    assert sees(cache, ref, "h1")

    client.patch(elsewhere, {"spec": {"host": "h2"}})
    client.patch(ref, {"spec": {"host": "h2"}})

    assert sees(cache, ref, "h2")
    assert list(cache.objects().known[ref.kind]) == [(ref.namespace, ref.name)]
    wait_for("the namespaces", lambda: cache.objects().get(names.NAMESPACE, "", ref.namespace))
    stop.set()


def test_until_something_changes_the_cache_gives_the_very_same_objects(cache, client, ref):
    cache.watch([ref.kind, names.GLOBAL_POLICY])
    wait_for("both kinds", lambda: len(cache.objects().known) == 2)
    before = cache.objects()
    assert cache.objects() is before

    client.patch(ref, {"spec": {"host": "h2"}})

    assert sees(cache, ref, "h2")
    assert cache.objects().known[names.GLOBAL_POLICY] is before.known[names.GLOBAL_POLICY]
    assert before.get(*ref)["spec"] == {"host": "h1"}


def test_a_kind_that_is_no_longer_watched_is_forgotten_and_its_thread_ends(cache, client, ref):
    before = set(threading.enumerate())
    cache.watch([ref.kind])
    (thread,) = (each for each in set(threading.enumerate()) - before if each.name.startswith("watch-"))
    assert sees(cache, ref, "h1")

    cache.unwatch({ref.kind})
    client.patch(ref, {"spec": {"host": "h2"}})

    assert ref.kind not in cache.objects().known
    wait_for("the thread to end", lambda: not thread.is_alive(), timeout=60, interval=0.01)
    cache.watch([ref.kind])
    assert sees(cache, ref, "h2")


@pytest.mark.parametrize("found_by", ["list", "watch"])
def test_an_object_that_is_nested_too_deeply_for_python_does_not_hide_its_kind(
    cache, client, namespace, new_kind, found_by
):
    kind = new_kind("Owner", "v1beta1")
    plain = obj(f"{kind.group}/v1beta1", kind.name, "plain", {"host": "h1"}, namespace=namespace)
    if found_by == "watch":
        cache.watch([kind])
        assert sees(cache, Ref.to(client.create(plain)), "h1")
    deep = json.dumps(plain | {"metadata": {"name": "deep"}, "spec": {"host": "h2", "nested": "NESTED"}})

    subprocess.run(
        [
            kubernetes_binary("kubectl"),
            "--kubeconfig",
            os.environ["KUBECONFIG"],
            "create",
            "-f",
            "-",
            "--raw",
            path_of(plain),
        ],
        input=deep.replace('"NESTED"', "[" * 5000 + "]" * 5000).encode(),
        capture_output=True,
        check=True,
    )

    cache.watch([kind])
    assert sees(cache, Ref(kind, namespace, "deep"), "h2")


def path_of(owner):
    return f"/apis/{owner['apiVersion']}/namespaces/{owner['metadata']['namespace']}/owners"


def test_the_heartbeat_of_a_node_is_cached_but_not_announced(cache, client, changes, namespace):
    def report(ready, time):
        condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": time}
        status = {"conditions": [condition], "nodeInfo": {"systemUUID": "42", "bootID": time}}
        return client.patch(ref, {"status": status}, "status")["metadata"]["resourceVersion"]

    def announced():
        return [
            dig(each, "metadata", "resourceVersion") for each in changes if dig(each, "metadata", "name") == ref.name
        ]

    ref = Ref.to(client.create(obj("v1", "Node", namespace, namespace="")))
    report("True", "2026-01-01T00:00:00Z")
    cache.watch([names.NODE])
    wait_for("the Node", lambda: cache.objects().get(*ref))

    beat = report("True", "2026-01-01T00:05:00Z")
    wait_for("the heartbeat", lambda: dig(cache.objects().get(*ref), "metadata", "resourceVersion") == beat)
    failure = report("False", "2026-01-01T00:10:00Z")
    wait_for("the failure", lambda: failure in announced())

    assert beat not in announced()
    assert dig(cache.objects().get(*ref), "status", "nodeInfo") == {"systemUUID": "42"}
    client.delete(ref, {})
