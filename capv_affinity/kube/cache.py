"""Keeps a store for each kind current, with a thread that lists and then watches."""

import threading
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
    def __init__(self, client: Client, on_change: Callable[[Kind, Json | None], None], stop: threading.Event) -> None:
        self._client, self._on_change, self._stop = client, on_change, stop
        self.stores: dict[Kind, Store] = {}

    def watch(self, kinds: Iterable[Kind]) -> None:
        for kind in kinds:
            if kind not in self.stores:
                self.stores[kind] = Store()
                threading.Thread(target=self._keep, args=(kind,), name=f"watch-{kind.name}", daemon=True).start()

    def objects(self) -> Objects:
        read = {kind: store.read() for kind, store in self.stores.items()}
        return Objects(
            known={kind: found for kind, found in read.items() if not isinstance(found, Unknown)},
            unknown={kind: found for kind, found in read.items() if isinstance(found, Unknown)},
        )

    def _keep(self, kind: Kind) -> None:
        store, delay = self.stores[kind], _FIRST_RETRY
        while not self._stop.is_set():
            try:
                objects, version = self._client.list(kind)
                store.replace(objects, version)
                self._on_change(kind, None)
                while not self._stop.is_set():
                    version = self._follow(kind, version)
                    delay = _FIRST_RETRY
            except Exception as error:  # a thread that died would leave a stale store that looks current
                expired = isinstance(error, KubeError) and error.status == HTTPStatus.GONE
                store.doubt(Unknown(f"cannot read {kind.name} objects: {error}", pending=expired))
                self._on_change(kind, None)
                if not expired:
                    log.warning("cannot watch", kind=kind.name, error=str(error), retry_in=delay)
                    self._client.rediscover(kind)
                self._stop.wait(delay)
                delay = min(delay * 2, _LONGEST_RETRY)

    def _follow(self, kind: Kind, version: str) -> str:
        """Apply events until the server ends the watch. Returns the version to go on from."""
        with self._client.watch(kind, version) as events:
            for event in events:
                obj = event["object"]
                if event["type"] == "ERROR":
                    raise KubeError(obj.get("message", "the watch failed"), obj.get("code"))
                version = obj["metadata"]["resourceVersion"]
                self.stores[kind].on_event(event["type"], obj)
                if event["type"] != "BOOKMARK":
                    self._on_change(kind, obj)
        return version
