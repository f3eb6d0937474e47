"""Writes that rest on a cache which lags."""

import threading

import pytest

from capv_affinity.api import names
from capv_affinity.api.objects import Ref
from capv_affinity.controller.writer import Writer
from capv_affinity.kube.cache import Cache
from capv_affinity.kube.scope import Scope, parse_selector
from capv_affinity.kube.store import Store
from capv_affinity.reconcile.actions import delete
from tests.builders import obj


@pytest.mark.parametrize("has_opted_in", [False, True])
def test_a_namespace_is_let_go_only_if_a_live_read_agrees(client, namespace, has_opted_in):
    placement = client.create(obj(names.API_VERSION, "Placement", "a", namespace=namespace))
    stop = threading.Event()
    cache = Cache(client, lambda *_: None, stop)
    for kind in (names.NAMESPACE, names.PLACEMENT):  # listed once, and never watched
        cache.stores[kind] = Store()
        cache.stores[kind].replace(*client.list(kind))
    if has_opted_in:
        client.patch(Ref(names.NAMESPACE, "", namespace), {"metadata": {"labels": {"placement": "on"}}})

    writer = Writer(client, cache, Scope(namespace_selector=parse_selector("placement=on")), stop)
    writer.write(delete("its namespace has opted out", placement))

    assert (client.get(Ref.to(placement)) is not None) is has_opted_in
