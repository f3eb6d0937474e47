"""Kubernetes objects as plain JSON, which lets one reader serve every API version and every kind of owner."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from capv_affinity.api.names import Kind

Json = dict[str, Any]


class Ref(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    @classmethod
    def to(cls, obj: Json) -> "Ref":
        return cls(Kind.of(obj["apiVersion"], obj["kind"]), namespace_of(obj), name_of(obj))

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}" if self.namespace else f"{self.kind.name} {self.name}"


class Handle(NamedTuple):
    """Identifies one version of an object. That is enough to annotate it, to own something, or to get an Event."""

    ref: Ref
    api_version: str
    uid: str
    resource_version: str | None

    @classmethod
    def of(cls, obj: Json) -> "Handle":
        return cls(Ref.to(obj), obj["apiVersion"], uid_of(obj), dig(obj, "metadata", "resourceVersion"))


@dataclass(frozen=True)
class Unknown:
    """Stands where a read failed or has not happened yet, so that it cannot be taken for absence."""

    reason: str
    pending: bool = False
    """The first read is still under way, so there is nothing to report yet."""


@dataclass(frozen=True)
class Objects:
    """What is known of a cluster, by kind and then by namespace and name."""

    known: Mapping[Kind, Mapping[tuple[str, str], Json]]
    unknown: Mapping[Kind, Unknown] = field(default_factory=dict)

    @classmethod
    def of(cls, objects: Iterable[Json]) -> "Objects":
        known: dict[Kind, dict[tuple[str, str], Json]] = {}
        for obj in objects:
            kind, namespace, name = Ref.to(obj)
            known.setdefault(kind, {})[namespace, name] = obj
        return cls(known)

    def get(self, kind: Kind, namespace: str, name: str | None) -> Json | None:
        return self.known.get(kind, {}).get((namespace, name or ""))

    def without_field(self, kind: Kind, name: str) -> dict[tuple[str, str], Json]:
        """The objects whose spec lacks a field. This passes over the whole fleet, so it avoids the slower `dig`."""
        return {key: obj for key, obj in self.known[kind].items() if not (obj.get("spec") or {}).get(name)}

    def shares(self, kinds: Iterable[Kind], earlier: "Objects") -> bool:
        """Whether both have the very same maps for these kinds, as a cache returns them while nothing changes."""
        return all(self.known.get(kind) is earlier.known.get(kind) for kind in kinds)

    def all(self, kind: Kind) -> list[Json]:
        objects = self.known.get(kind, {})
        return [objects[key] for key in sorted(objects)]


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def mapping_at(value: Any, *path: str) -> Json:
    """For objects of a kind that we do not know, in which a field may have any type."""
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def name_of(obj: Json) -> str:
    return dig(obj, "metadata", "name") or ""


def namespace_of(obj: Json) -> str:
    return dig(obj, "metadata", "namespace") or ""


def uid_of(obj: Json | None) -> str:
    return dig(obj, "metadata", "uid") or ""


def labels_of(obj: Json | None) -> dict[str, str]:
    return dig(obj, "metadata", "labels") or {}


def annotations_of(obj: Json | None) -> dict[str, str]:
    return dig(obj, "metadata", "annotations") or {}


def is_deleting(obj: Json | None) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def differs_only_in_version(before: Json | None, after: Json | None) -> bool:
    """Whether an update changed only fields that are not cached, as the heartbeat of a Node does."""
    if before is None or after is None or before is after:
        return False
    return (
        before | {"metadata": before["metadata"] | {"resourceVersion": after["metadata"]["resourceVersion"]}} == after
    )


def condition_of(obj: Json | None, kind: str) -> Json:
    return next((found for found in dig(obj, "status", "conditions") or () if found.get("type") == kind), {})


def modern_condition_of(obj: Json | None, kind: str) -> Json:
    """One of Cluster API's v1beta2 conditions, which its v1beta1 objects keep in a field of their own."""
    return condition_of({"status": dig(obj, "status", "v1beta2")}, kind) or condition_of(obj, kind)


def owner_of(obj: Json, kind: Kind | None = None) -> Ref | None:
    """The owner of that kind, or the controlling owner."""
    for owner in dig(obj, "metadata", "ownerReferences") or ():
        ref = Ref(Kind.of(owner["apiVersion"], owner["kind"]), namespace_of(obj), owner["name"])
        if ref.kind == kind if kind else owner.get("controller"):
            return ref
    return None


def referent(obj: Json | None, *path: str) -> Ref | None:
    """What a reference field names. v1beta2 gives its API group, and v1beta1 its API version."""
    reference = dig(obj, *path)
    if obj is None or not dig(reference, "name"):
        return None
    group = reference.get("apiGroup") or (reference.get("apiVersion") or "").rpartition("/")[0]
    return Ref(Kind(group, reference.get("kind", "")), namespace_of(obj), reference["name"])
