"""Keeps a store for each kind current, with a thread that lists and then watches."""

import threading
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus

import structlog

from capv_affinity.api.names import Kind
from capv_affinity.api.objects import Json, Objects, Unknown
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.store import Store

log = structlog.get_logger()

_FIRST_RETRY = 0.5
_LONGEST_RETRY = 15.0


class Cache:
    def __init__(
        self, client: Client, on_change: Callable[[Kind, Json | None], None], stop: threading.Event, namespace: str = ""
    ) -> None:
        """With a `namespace`, it has that one's objects and those that belong to none."""
        self._client, self._on_change, self._stop, self._namespace = client, on_change, stop, namespace
        self.stores: dict[Kind, Store] = {}
        self._last = Objects({})

    def watch(self, kinds: Iterable[Kind]) -> None:
        for kind in kinds:
            if kind not in self.stores:
                self.stores = self.stores | {kind: Store()}  # replaced, since other threads look
                threading.Thread(target=self._keep, args=(kind,), name=f"watch-{kind.name}", daemon=True).start()

    def objects(self) -> Objects:
        """Nothing is copied. Until something changes, this is the very same value each time."""
        read = {kind: store.read() for kind, store in self.stores.items()}
        known = {kind: found for kind, found in read.items() if not isinstance(found, Unknown)}
        unknown = {kind: found for kind, found in read.items() if isinstance(found, Unknown)}
        last = self._last
        if unknown != last.unknown or any(found is not last.known.get(kind) for kind, found in known.items()):
            self._last = last = Objects(known, unknown)
        return last

    def _keep(self, kind: Kind) -> None:
        store, delay = self.stores[kind], _FIRST_RETRY
        while not self._stop.is_set():
            try:
                objects, version = self._client.list(kind, self._namespace, store.as_kept)
                store.replace(objects, version)
                del objects  # or the watch would keep every first version alive
                self._on_change(kind, None)
                while not self._stop.is_set():
                    began = time.monotonic()
                    version = self._follow(kind, version)
                    delay = _FIRST_RETRY
                    self._stop.wait(began + _FIRST_RETRY - time.monotonic())  # a server may end each watch at once
            except Exception as error:  # a thread that died would leave a stale store that looks current
                expired = isinstance(error, KubeError) and error.status == HTTPStatus.GONE
                store.doubt(Unknown(f"cannot read {kind.name} objects: {error}", pending=expired))
                self._on_change(kind, None)
                if not expired:
                    log.warning("cannot watch", kind=kind.name, error=str(error), retry_in=delay)
                    self._client.rediscover(kind)
                else:  # it had been running, so the failures before it say nothing about the next try
                    delay = _FIRST_RETRY
                self._stop.wait(delay)
                delay = min(delay * 2, _LONGEST_RETRY)

    def _follow(self, kind: Kind, version: str) -> str:
        """Apply events until the server ends the watch. Returns the version to go on from."""
        with self._client.watch(kind, version, self._namespace) as events:
            for event in events:
                obj = event["object"]
                if event["type"] == "ERROR":
                    raise KubeError(obj.get("message", "the watch failed"), obj.get("code"))
                version = obj["metadata"]["resourceVersion"]
                self.stores[kind].on_event(event["type"], obj)
                if event["type"] != "BOOKMARK":
                    self._on_change(kind, obj)
        return version
