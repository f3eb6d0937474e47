"""The actions that a step can return. Each has its own precondition, and depends on no other action of the step.

Two actions with the same `key` never run at the same time.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import ClassVar, NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import Handle, Json, Ref, annotations_of, dig, uid_of
from capv_affinity.model.nodes import NodeRef, NodeReport, NodeTask
from capv_affinity.model.refusals import Refusal
from capv_affinity.model.sessions import SessionId
from capv_affinity.rules.model import Change


class Verb(Enum):
    CREATE = "create"
    PATCH = "patch"
    PATCH_STATUS = "patch status"
    DELETE = "delete"


class Precondition(NamedTuple):
    """The declarations that a step decided from. They may be stale, since each kind has its own watch that can lag."""

    scope: Ref
    """The object to read again. A Ref without a name means all objects of the kind in the namespace."""
    seen: frozenset[Hashable]

    @classmethod
    def of(cls, scope: Ref, objects: Iterable[Json]) -> "Precondition":
        return cls(
            scope,
            frozenset(
                (uid_of(obj), dig(obj, "metadata", "generation"), annotations_of(obj).get(names.DECLARATION))
                for obj in objects
            ),
        )


@dataclass(frozen=True)
class Write:
    """A write to Kubernetes. Except in a create, `body` has a UID and resourceVersion that must still be current."""

    why: str
    verb: Verb
    ref: Ref
    body: Json
    preconditions: tuple[Precondition, ...] = ()
    """These are checked against the apiserver before the write is sent."""
    events: tuple[Json, ...] = ()
    """These Events are posted before the write, so a crash loses none. Their names make a repeat harmless."""
    cluster: str = field(default="", compare=False)
    """The Cluster that the write is for, if any. Each Cluster has its own share of the worker threads."""

    @property
    def key(self) -> Hashable:
        # A Machine's status only informs people. Failing to write it must not delay other writes to the Machine.
        is_remark = self.verb is Verb.PATCH_STATUS and self.ref.kind == names.MACHINE
        return (self.ref, "status") if is_remark else self.ref

    @property
    def purpose(self) -> str:
        return f"write {self.ref}"


@dataclass(frozen=True)
class Move:
    """Moves a VM if it is still idle and on `source`. It must be running if `live`, and otherwise off, and held or
    paused by us."""

    session: SessionId
    vm_object: Ref
    vm: str
    source: str
    host: str
    pool: str
    datastore: str | None = None
    live: bool = False
    host_name: str = ""
    cluster: str = field(default="", compare=False)
    purpose: ClassVar[str] = "move the VM"

    @property
    def key(self) -> Hashable:
        return move_key(self.vm_object)


@dataclass(frozen=True)
class EditRules:
    """Changes one Cluster's rules in one batch, if they still match each change's `old` and the VMs are on `hosts`."""

    session: SessionId
    compute_cluster: str
    cluster: tuple[str, str]
    changes: tuple[Change, ...]
    hosts: Mapping[str, str]
    purpose: ClassVar[str] = "write the DRS rules"

    @property
    def key(self) -> Hashable:
        return "rules", self.session, self.compute_cluster, self.cluster


@dataclass(frozen=True)
class Reread:
    session: SessionId
    purpose: ClassVar[str] = "read vCenter"

    @property
    def key(self) -> Hashable:
        return "reread", self.session


@dataclass(frozen=True)
class ShutDown:
    """Asks a guest to shut down, if its VM runs idle on `host`, that host is still entering maintenance, and the
    provider is paused for the VM. It does not wait for the guest."""

    session: SessionId
    vm_object: Ref
    vm: str
    host: str
    cluster: str = field(default="", compare=False)
    purpose: ClassVar[str] = "shut the guest down"

    @property
    def key(self) -> Hashable:
        return "shut down", self.vm_object


@dataclass(frozen=True)
class NodeCall:
    """Runs one task on a Node of a workload cluster."""

    node: NodeRef
    task: NodeTask

    @property
    def key(self) -> Hashable:
        return "node", self.node

    @property
    def purpose(self) -> str:
        return f"{self.task.value} the Node {self.node.name}"


VCenterAction = Move | EditRules | Reread | ShutDown
Action = Write | NodeCall | VCenterAction
InFlight = Mapping[Hashable, Action]
"""The actions that have started and whose effect the step's inputs may not show yet, by key."""


@dataclass(frozen=True)
class Failure:
    """The last failure of an action, and the number of consecutive failures."""

    message: str
    retry_at: float
    count: int
    refusal: Refusal | None = None
    """This is set if a move failed and the destination host may be the cause."""


class Answer(NamedTuple):
    """The last success of a ShutDown or a NodeCall. Nothing that we watch shows it, so the controller remembers it."""

    action: ShutDown | NodeCall
    time: float
    report: NodeReport | None = None
    lasted: float = 0.0
    """The seconds for which the calls with this action's key have succeeded without a break."""


def move_key(vm_object: Ref) -> Hashable:
    return "move", vm_object


def patch(why: str, obj: Json, changes: Json, preconditions: tuple[Precondition, ...] = ()) -> Write:
    """Return a write that applies `changes` as a JSON merge patch, in which None removes a field."""
    metadata = changes.get("metadata", {}) | precondition(obj)
    return Write(why, Verb.PATCH, Ref.to(obj), changes | {"metadata": metadata}, preconditions)


def annotate(why: str, handle: Handle, key: str, value: str | None) -> Write:
    metadata = {"annotations": {key: value}, "uid": handle.uid, "resourceVersion": handle.resource_version}
    return Write(why, Verb.PATCH, handle.ref, {"metadata": metadata})


def delete(why: str, obj: Json) -> Write:
    return Write(why, Verb.DELETE, Ref.to(obj), {"metadata": precondition(obj)})


def precondition(obj: Json) -> Json:
    return {"uid": uid_of(obj), "resourceVersion": dig(obj, "metadata", "resourceVersion")}
