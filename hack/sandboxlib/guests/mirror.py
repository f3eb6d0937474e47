"""A copy of every object of one kind, kept current by a watch."""

import threading
import time

from sandboxlib.kube import Kube, KubeError, Object

Key = tuple[str, str]


def key(obj: Object) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


class Mirror:
    def __init__(self, kube: Kube, kind: str, changed: threading.Event) -> None:
        self._kube = kube
        self._kind = kind
        self._changed = changed
        self._objects: dict[Key, Object] = {}
        self._synced = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def objects(self) -> dict[Key, Object]:
        self._synced.wait()
        return self._objects.copy()

    def _follow(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except (KubeError, ValueError) as error:  # ValueError: the connection broke in the middle of an event.
                print(error)
                time.sleep(1)

    def _list_and_watch(self) -> None:
        listing = self._kube.request("GET", self._kube.path(self._kind))
        self._objects = {key(obj): obj for obj in listing["items"]}
        self._synced.set()
        self._changed.set()
        for event in self._kube.watch(self._kind, listing["metadata"]["resourceVersion"]):
            if event["type"] == "ERROR":
                raise KubeError(f"watching {self._kind}: {event['object'].get('message')}")
            if event["type"] == "DELETED":
                self._objects.pop(key(event["object"]), None)
            else:
                self._objects[key(event["object"])] = event["object"]
            self._changed.set()
