"""A vSphere Machine, with all that the objects around it say."""

from dataclasses import dataclass

from capv_affinity.api import names
from capv_affinity.api.objects import (
    Json,
    Objects,
    dig,
    labels_of,
    modern_condition_of,
)
from capv_affinity.scheduler.constraints import Constraints, Identity
from capv_affinity.translate.declarations import Declared
from capv_affinity.translate.hardware import Hardware
from capv_affinity.translate.intent import Intent
from capv_affinity.translate.location import Location
from capv_affinity.translate.obstacle import Obstacle
from capv_affinity.translate.reach import Reach


@dataclass(frozen=True, eq=False)
class Machine:
    key: str
    """namespace/name"""
    object: Json
    cluster: Json | None
    vsphere_cluster: Json | None
    vsphere_machine: Json | None
    vsphere_vm: Json | None
    declared: Declared
    intent: Intent
    governed: bool
    steered: bool
    """Governed, and not merely observed: we choose its host."""
    uses_tags: bool
    """Whether its own declarations, or those of others about it, depend on vSphere tags."""
    hardware: Hardware
    reach: Reach
    obstacle: Obstacle | None
    """What keeps a host from being chosen, before vCenter is even asked."""
    is_deleting: bool
    owner: Json | None
    """The topmost."""

    @property
    def identity(self) -> Identity:
        return self.intent.identity

    @property
    def constraints(self) -> Constraints:
        return self.intent.constraints

    @property
    def location(self) -> Location:
        return self.reach.location

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def is_control_plane(self) -> bool:
        return names.CONTROL_PLANE in self.identity.labels

    @property
    def holds_quorum(self) -> bool:
        return self.is_control_plane or names.ETCD_CLUSTER in self.identity.labels

    @property
    def is_outdated(self) -> bool:
        """A new Machine lacks the condition for some seconds, and a revert swaps the roles."""
        condition = modern_condition_of(self.object, "UpToDate")
        return condition.get("status") == "False" and condition.get("reason") == "NotUpToDate"

    @property
    def is_outgoing(self) -> bool:
        return self.is_deleting or self.is_outdated

    def is_kin_of(self, other: "Machine") -> bool:
        """Of the same pool."""
        return self.identity.own_pool == other.identity.own_pool

    def avoids(self, other: "Machine") -> bool:
        return any(term.peers.include(other.identity) for term in self.constraints.apart)

    def is_parted_from(self, other: "Machine") -> bool:
        return self.key != other.key and (self.avoids(other) or other.avoids(self))

    @property
    def priority(self) -> tuple[bool, str, str]:
        """Sorts first the Machines that get a host when not all can."""
        return not self.is_control_plane, dig(self.object, "metadata", "creationTimestamp") or "", self.key

    @property
    def endpoint(self) -> str:
        endpoint = dig(self.cluster, "spec", "controlPlaneEndpoint") or {}
        return f"{endpoint.get('host', '')}:{endpoint.get('port', '')}"


def has_opted_out(objects: Objects, namespace: str) -> bool:
    return names.IGNORE in labels_of(objects.get(names.NAMESPACE, "", namespace))


def is_made_one_by_one(declared: Declared) -> bool:
    """A control plane, like an etcd cluster, creates a Machine only when the one before it runs."""
    return any(owner.kind.group != names.MACHINE.group for owner in declared.owners)
