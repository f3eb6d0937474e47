"""Decides what a drain does with each Pod, by the same filters as Cluster API."""

from enum import Enum, auto
from typing import NamedTuple

from capv_affinity.api.objects import Json, annotations_of, dig, labels_of, name_of, namespace_of, uid_of
from capv_affinity.api.times import moment_of
from capv_affinity.kube.workload.connection import excerpt

DRAIN_LABEL = "cluster.x-k8s.io/drain"
_MIRROR = "kubernetes.io/config.mirror"


class Treatment(Enum):
    EVICT = auto()
    SKIP = auto()
    """The Pod stays until the guest shuts down, and so do its volumes."""
    WAIT = auto()
    """The Pod has to complete by itself."""
    FINISHED = auto()


class Pod(NamedTuple):
    namespace: str
    name: str
    uid: str
    treatment: Treatment
    owner: str
    """The controller that would create the Pod again, in words, or else the Pod itself."""
    stops_by: float | None
    """For a terminating Pod, the end of its grace period."""
    claims: frozenset[str]

    def __str__(self) -> str:
        return excerpt(f"{self.namespace}/{self.name}")


def read_pod(pod: Json) -> Pod:
    namespace, name = namespace_of(pod), name_of(pod)
    owner = next((each for each in dig(pod, "metadata", "ownerReferences") or () if each.get("controller")), None)
    kind, owner_name = (owner["kind"], owner["name"]) if owner else ("Pod", name)
    deleted = dig(pod, "metadata", "deletionTimestamp")
    claims = set()
    for volume in dig(pod, "spec", "volumes") or ():
        if claim := dig(volume, "persistentVolumeClaim", "claimName"):
            claims.add(f"{namespace}/{claim}")
        elif volume.get("ephemeral"):
            claims.add(f"{namespace}/{name}-{volume['name']}")
    return Pod(
        namespace,
        name,
        uid_of(pod),
        _treatment_of(pod, kind),
        excerpt(f"{kind} {namespace}/{owner_name}"),
        moment_of(deleted) if deleted else None,
        frozenset(claims),
    )


def _treatment_of(pod: Json, owner_kind: str) -> Treatment:
    label = labels_of(pod).get(DRAIN_LABEL, "").lower()
    if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return Treatment.FINISHED
    if owner_kind == "DaemonSet" or _MIRROR in annotations_of(pod) or label == "skip":
        return Treatment.SKIP
    return Treatment.WAIT if label.replace("-", "", 1) == "waitcompleted" else Treatment.EVICT
