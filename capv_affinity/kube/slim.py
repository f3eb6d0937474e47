"""Makes an object small enough to keep thousands of: drops what nothing reads, and shares what repeats."""

from functools import lru_cache
from typing import Any

from capv_affinity.api.objects import Json, condition_of, dig
from capv_affinity.kube.decoding import MAX_DEPTH

Unread = dict[str, "Unread | None"]
"""A tree of fields, in which None marks one to drop."""

_UNREAD: Unread = {
    "metadata": {"managedFields": None, "annotations": {"kubectl.kubernetes.io/last-applied-configuration": None}},
    "spec": {"kubeadmConfigSpec": None},
    "status": {"addresses": None, "network": None, "nodeInfo": None},
}
_UNREAD_OF_A_NODE: Unread = {"metadata": {**(_UNREAD["metadata"] or {}), "ownerReferences": None}}


def slim(obj: Json, previous: Json | None = None) -> Json:
    """A copy, in which each part that equals that of the `previous` version is that very part."""
    unread = _UNREAD
    if obj.get("kind") == "Node" and obj.get("apiVersion") == "v1":
        obj, unread = obj | {"status": _lasting_status(obj)}, _UNREAD_OF_A_NODE
    kept: Json = _copy(obj, previous, unread, 0)
    return kept


def _lasting_status(node: Json) -> Json:
    """Return the little that we read of a Node's status, which no heartbeat changes."""
    return {
        "conditions": [{"type": "Ready", "status": condition_of(node, "Ready").get("status", "Unknown")}],
        "nodeInfo": {"systemUUID": dig(node, "status", "nodeInfo", "systemUUID") or ""},
    }


def _copy(value: Any, previous: Any, unread: Unread | None, depth: int) -> Any:
    copy: Any
    if depth > MAX_DEPTH:
        return None
    if isinstance(value, str):
        return previous if value == previous else _shared(value)
    if isinstance(value, dict):
        old, below = previous if isinstance(previous, dict) else {}, unread or {}
        copy = {
            _shared(key): _copy(item, old.get(key), below.get(key), depth + 1)
            for key, item in value.items()
            if below.get(key, True)
        }
    elif isinstance(value, list):
        copy = [_copy(item, None, None, depth + 1) for item in value]
    else:
        return value
    return previous if copy == previous else copy


@lru_cache(maxsize=8192)
def _shared(text: str) -> str:
    """As `sys.intern`, which in Python 3.12 never frees a string, and so would keep every resourceVersion."""
    return text
