"""The cached objects of one kind."""

import threading
from collections.abc import Iterable, Mapping

from capv_affinity.api.objects import Json, Unknown, name_of, namespace_of, uid_of

Key = tuple[str, str]


class Store:
    """Fed by a watch, and by the answers to our own requests, which are laid over it until the watch catches up.

    Of two versions of an object the one with the higher resourceVersion wins, whichever arrives first.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._objects: dict[Key, Json] = {}
        self._watched_to = 0
        self._unknown: Unknown | None = Unknown("not read yet", pending=True)

    def read(self) -> Mapping[Key, Json] | Unknown:
        with self._lock:
            return self._unknown or dict(self._objects)

    def doubt(self, unknown: Unknown) -> None:
        with self._lock:
            self._unknown = unknown

    def replace(self, objects: Iterable[Json], version: str) -> None:
        with self._lock:
            if int(version) < self._watched_to:  # etcd has been restored, and what seems newer no longer exists
                self._objects = {}
            self._watched_to = int(version)
            newer = {key: obj for key, obj in self._objects.items() if _version(obj) > self._watched_to}
            self._objects = {_key(obj): _slim(obj) for obj in objects} | newer
            self._unknown = None

    def on_event(self, event_type: str, obj: Json) -> None:
        with self._lock:
            self._watched_to = _version(obj)
            if event_type == "DELETED" and self._is_news(obj):
                self._objects.pop(_key(obj), None)
            elif event_type in ("ADDED", "MODIFIED") and self._is_news(obj):
                self._objects[_key(obj)] = _slim(obj)

    def on_answer(self, obj: Json) -> None:
        with self._lock:
            # If the watch is past this version, it may also have seen the object's deletion.
            if _version(obj) > self._watched_to and self._is_news(obj):
                self._objects[_key(obj)] = _slim(obj)

    def on_gone(self, key: Key, uid: str) -> None:
        with self._lock:
            if key in self._objects and uid_of(self._objects[key]) == uid:
                del self._objects[key]

    def _is_news(self, obj: Json) -> bool:
        cached = self._objects.get(_key(obj))
        return cached is None or _version(obj) >= _version(cached)


def _key(obj: Json) -> Key:
    return namespace_of(obj), name_of(obj)


def _version(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _slim(obj: Json) -> Json:
    obj["metadata"].pop("managedFields", None)
    return obj
