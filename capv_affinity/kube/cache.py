"""Keeps a store for each kind current, with a thread that lists and then watches."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Set
from http import HTTPStatus

import structlog

from capv_affinity.api.names import NODE, Kind
from capv_affinity.api.objects import Json, Objects, Unknown, differs_only_in_version, name_of
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.store import Store

log = structlog.get_logger()

_FIRST_RETRY = 0.5
_LONGEST_RETRY = 15.0


class Cache:
    def __init__(
        self,
        client: Client,
        on_change: Callable[[Kind, Json | None], None],
        stop: threading.Event,
        namespace: str = "",
        namespaces: Mapping[Kind, str] | None = None,
    ) -> None:
        """With a `namespace`, the cache holds only that namespace's objects and the cluster-scoped objects.
        `namespaces` limits single kinds in the same way."""
        self._client, self._on_change, self._stop, self._namespace = client, on_change, stop, namespace
        self._namespaces = namespaces or {}
        self.stores: dict[Kind, Store] = {}
        self._unwatched: dict[Kind, threading.Event] = {}
        self._last = Objects({})

    def watch(self, kinds: Iterable[Kind]) -> None:
        for kind in kinds:
            if kind not in self.stores:
                self.stores = self.stores | {kind: Store()}  # a new dict, since other threads read the old one
                self._unwatched[kind] = threading.Event()
                arguments = kind, self.stores[kind], self._unwatched[kind]
                threading.Thread(target=self._keep, args=arguments, name=f"watch-{kind.name}", daemon=True).start()

    def unwatch(self, kinds: Set[Kind]) -> None:
        """Stop watching `kinds` and drop their objects. An open watch ends at its next event, or within a minute."""
        for kind in kinds:
            self._unwatched.pop(kind).set()
        if kinds:
            self.stores = {kind: store for kind, store in self.stores.items() if kind not in kinds}

    def objects(self) -> Objects:
        """Return the cached objects without copying. The same Python object is returned until something changes."""
        read = {kind: store.read() for kind, store in self.stores.items()}
        known = {kind: found for kind, found in read.items() if not isinstance(found, Unknown)}
        unknown = {kind: found for kind, found in read.items() if isinstance(found, Unknown)}
        last = self._last
        is_same = unknown == last.unknown and known.keys() == last.known.keys()
        if not is_same or any(found is not last.known[kind] for kind, found in known.items()):
            self._last = last = Objects(known, unknown)
        return last

    def _keep(self, kind: Kind, store: Store, unwatched: threading.Event) -> None:
        delay = _FIRST_RETRY
        while not (self._stop.is_set() or unwatched.is_set()):
            try:
                objects, version = self._client.list(kind, self._namespaces.get(kind, self._namespace), store.as_kept)
                store.replace(objects, version)
                del objects  # otherwise the listed objects stay in memory for the whole watch
                self._on_change(kind, None)
                while not (self._stop.is_set() or unwatched.is_set()):
                    began = time.monotonic()
                    version = self._follow(kind, store, version, unwatched)
                    delay = _FIRST_RETRY
                    self._stop.wait(began + _FIRST_RETRY - time.monotonic())  # in case watches end at once
            except Exception as error:  # if this thread died, a stale store would look current
                expired = isinstance(error, KubeError) and error.status == HTTPStatus.GONE
                store.doubt(Unknown(f"cannot read {kind.name} objects: {error}", pending=expired))
                self._on_change(kind, None)
                if not expired:
                    log.warning("cannot watch", kind=kind.name, error=str(error), retry_in=delay)
                    self._client.rediscover(kind)
                else:  # the watch worked until it expired, so reset the backoff
                    delay = _FIRST_RETRY
                self._stop.wait(delay)
                delay = min(delay * 2, _LONGEST_RETRY)

    def _follow(self, kind: Kind, store: Store, version: str, unwatched: threading.Event) -> str:
        """Apply events until the server ends the watch. Return the resourceVersion to resume from."""
        with self._client.watch(kind, version, self._namespaces.get(kind, self._namespace)) as events:
            for event in events:
                if unwatched.is_set():
                    break
                obj = event["object"]
                if event["type"] == "ERROR":
                    raise KubeError(obj.get("message", "the watch failed"), obj.get("code"))
                version = obj["metadata"]["resourceVersion"]
                node = store.get(("", name_of(obj))) if kind == NODE else None
                store.on_event(event["type"], obj)
                is_heartbeat = node is not None and differs_only_in_version(node, store.get(("", name_of(obj))))
                if event["type"] != "BOOKMARK" and not is_heartbeat:
                    self._on_change(kind, obj)
        return version
