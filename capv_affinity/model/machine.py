"""A machine as its provider describes it, before vCenter has been read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import Handle, Ref
from capv_affinity.api.rollouts import Rollout
from capv_affinity.inventory.model import Details
from capv_affinity.model.evacuation import Automation, EvacuationRecord
from capv_affinity.model.hardware import Hardware
from capv_affinity.model.holds import Holds
from capv_affinity.model.location import Location, Reach
from capv_affinity.model.sessions import Access
from capv_affinity.policy.declarations import Declared
from capv_affinity.policy.effective_policy import EffectivePolicy
from capv_affinity.scheduler.constraints import Constraints, Identity
from capv_affinity.scheduler.topology import HOSTNAME, TAG_PREFIX, ZONE


class Cluster(NamedTuple):
    """The Cluster object that a Machine belongs to."""

    handle: Handle
    is_paused: bool
    endpoint: str
    """The host and port of its control plane. They are part of the names of our rules."""
    repair_log: str
    """The value of the Cluster's annotation that lists its latest repairs."""
    is_stand_in: bool = False
    """Whether there is no Cluster object, and `handle` only keeps the repair log. Its UID is empty if it is missing."""

    @property
    def is_missing(self) -> bool:
        return self.is_stand_in and not self.handle.uid

    @property
    def log_name(self) -> str:
        """Where the repair log is, for use in messages."""
        if self.is_stand_in:
            return f"the annotation {names.REPAIRS} of {self.handle.ref}"
        return f"the Cluster's annotation {names.REPAIRS}"


class Role(NamedTuple):
    is_control_plane: bool = False
    is_etcd: bool = False
    """Whether the Machine is labelled as an etcd member. Those of a stacked control plane often are not."""
    quorum: str = ""
    """The quorum of its Cluster that the Machine belongs to, whatever owns it: "controlPlane", "etcd" or ""."""


WORKER = Role()


class Owner(NamedTuple):
    """The topmost object that owns a Machine, such as a MachineDeployment or a control plane."""

    handle: Handle
    replicas: int | None
    rollout: Rollout


class VmLookup(NamedTuple):
    """The identifiers that find a Machine's VM in vCenter, in the order they are tried. Unknown ones are empty."""

    instance_uuid: str = ""
    bios_uuid: str = ""
    name: str = ""
    id: str = ""
    """The VM's id, if the provider has searched vCenter itself. Nothing else is tried then."""
    problem: Condition | None = None
    """Why the provider's own search has not led to exactly one VM."""
    candidates: frozenset[str] = frozenset()
    """The ids of the VMs that may be the Machine's. Their rules are left as they are."""


class Removal(NamedTuple):
    """The facts that determine how soon the owner of an outgoing Machine removes it."""

    is_requested: bool = False
    is_unhealthy: bool = False
    set_created: float = 0.0
    """The creation time of the Machine's MachineSet. The oldest MachineSet is scaled down first."""
    age_order: int = 0
    """This is 1 if the MachineSet deletes its oldest Machine first, -1 if its newest, and 0 if it ignores age."""


class NodeLabels(NamedTuple):
    """The topology keys that a Machine lists in `nodeLabels`, and the labels of ours that it has now."""

    keys: frozenset[str]
    present: Mapping[str, str]
    templated: frozenset[str]
    """The labels that its owner's template sets. The owner would undo any change to them."""

    @property
    def use_tags(self) -> bool:
        return any(key == ZONE or key.startswith(TAG_PREFIX) for key in self.keys)


@dataclass(frozen=True, eq=False)
class Machine:
    key: str
    """The Machine's "namespace/name"."""
    handle: Handle
    """The Kubernetes object, which gets our annotations and Events, and owns the Placement."""
    declared: Declared
    effective_policy: EffectivePolicy
    access: Access | Condition
    """How to log in to the Machine's vCenter, or the reason why that is not known."""
    hardware: Hardware
    reach: Reach
    vm_lookup: VmLookup
    vm_object: Ref | None
    """The Kubernetes object that represents the VM. It is None until the provider starts to create the VM."""
    governed: bool
    """Whether a declaration applies to the Machine, or another Machine's required anti-affinity matches it."""
    is_managed: bool
    """Whether we choose the Machine's host. If not, we at most observe it."""
    uses_tags: bool
    """Whether the Machine's declarations, or other Machines' terms that select it, depend on vSphere tags."""
    holds: Holds | None = None
    """This is None if the provider cannot hold the Machine, which then counts as released from the start."""
    role: Role = WORKER
    cluster: Cluster | None = None
    owner: Owner | None = None
    obstacle: Condition | None = None
    """A problem that prevents choosing a host, and that is known without reading vCenter."""
    created: float = 0.0
    has_booted: bool = False
    """Whether the provider has recorded that the VM was powered on."""
    is_provisioned: bool = False
    """Whether the Machine has a provider ID."""
    is_ready: bool = False
    is_deleting: bool = False
    is_outdated: bool = False
    """Whether a rollout is going to replace the Machine."""
    removal: Removal = Removal()  # noqa: RUF009 (a NamedTuple is immutable)
    is_required_peer: bool = False
    """Whether another Machine's required term matches this Machine, which requires nothing itself."""
    yielded_from: str = ""
    """The name of the host for whose maintenance the VM was taken out of its rules, if any."""
    replacement_asked_by: str | None = None
    """The value of the annotation that asks a MachineHealthCheck to replace the Machine, or None if it is absent."""
    why_not_replaced: str = ""
    """If the Machine asks for a `Replace`, why nothing would act on our mark for replacement. Otherwise it is empty."""
    do_not_disrupt: bool = False
    """Whether the Machine has the annotation that forbids us to migrate, shut down or replace it."""
    evacuation: EvacuationRecord | None = None
    """This is set while the Machine is being shut down or replaced for a host's maintenance."""
    automation: Automation | None = None
    """This is None if the provider cannot shut down or replace the Machine, or if nothing asks for that."""
    node_labels: NodeLabels | None = None
    """This is None if the Machine neither has nor wants such labels, or if the controller only observes."""
    may_have_devices: bool = False
    """Whether only vCenter can tell if the VM has passthrough devices."""
    remark: Condition | None = None
    """Why the provider lets us only observe the Machine, whatever it declares."""

    @property
    def identity(self) -> Identity:
        return self.effective_policy.identity

    @property
    def constraints(self) -> Constraints:
        return self.effective_policy.constraints

    @property
    def location(self) -> Location:
        return self.reach.location

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def details(self) -> Details:
        """The extra data that must be read from vCenter for this Machine, such as tags and storage policies."""
        disks_may_move, location = bool(self.effective_policy.datastores.lists), self.location
        needs_policy = self.governed and location.storage_policy and (disks_may_move or not location.datastore)
        tags = self.uses_tags or (self.node_labels is not None and self.node_labels.use_tags)
        policies = frozenset([location.storage_policy] if needs_policy else ())
        return Details(tags, disks_may_move, policies, self.may_have_devices or bool(self.hardware.pci_devices))

    @property
    def has_only_preferences(self) -> bool:
        """Whether the VM could boot on any host without violating a required term, its own or another Machine's."""
        is_bound = self.constraints.requires_anything() or self.effective_policy.compute_clusters.lists
        return not (is_bound or self.is_required_peer or self.declared.obstacle)

    @property
    def is_control_plane(self) -> bool:
        return self.role.is_control_plane

    @property
    def is_etcd(self) -> bool:
        return self.role.is_etcd

    @property
    def quorum(self) -> str:
        return self.role.quorum

    @property
    def noun(self) -> str:
        """The kind of the Machine's object, for use in messages."""
        return self.handle.ref.kind.name

    @property
    def title(self) -> str:
        return str(self.handle.ref)

    @property
    def advice_if_stale(self) -> str:
        """The end of a message about a peer, if the provider has found no VM for it. Nothing else would delete it."""
        problem = self.vm_lookup.problem
        if problem is None or problem.reason is not Reason.VM_NOT_FOUND:
            return ""
        return f"; if the VM of {self.name} was destroyed, delete the stale {self.noun}"

    @property
    def has_named_pool(self) -> bool:
        """Whether `identity.pool` is a Kind/name that people know. Ownerless Machines only share a digest."""
        return not self.identity.pool.endswith("/")

    @property
    def is_outgoing(self) -> bool:
        return self.is_deleting or self.is_outdated

    def is_in_pool_of(self, other: "Machine") -> bool:
        return self.identity.own_pool == other.identity.own_pool

    def is_in_quorum_of(self, other: "Machine") -> bool:
        return self.identity.own_cluster == other.identity.own_cluster and "" != self.quorum == other.quorum

    def avoids(self, other: "Machine") -> bool:
        return any(term.peers.include(other.identity) for term in self.constraints.apart)

    def is_parted_from(self, other: "Machine") -> bool:
        return self.key != other.key and (self.avoids(other) or other.avoids(self))

    def is_tied_to(self, other: "Machine") -> bool:
        """Return whether the required affinity or the required group of either Machine selects the other."""
        return self.key != other.key and (self._seeks(other) or other._seeks(self))

    def must_share_a_host_with(self, other: "Machine") -> bool:
        return self.is_tied_to(other) and (self._seeks_the_host_of(other) or other._seeks_the_host_of(self))

    def is_bound_to(self, other: "Machine") -> bool:
        """Return whether moving one of the two Machines could make the other violate a term."""
        return self.is_parted_from(other) or self.is_tied_to(other)

    def _seeks(self, other: "Machine") -> bool:
        together, group = self.constraints.together, self.constraints.group
        is_anchor = bool(together) and all(term.peers.include(other.identity) for term in together)
        return is_anchor or bool(group and group.required and group.members.include(other.identity))

    def _seeks_the_host_of(self, other: "Machine") -> bool:
        terms = (*self.constraints.together, *(group.terms if (group := self.constraints.group) else ()))
        return any(term.key == HOSTNAME and term.peers.include(other.identity) for term in terms)

    @property
    def priority(self) -> tuple[bool, float, str]:
        """A sort key. If not all Machines can get a host, those that sort first are preferred."""
        return not (self.is_control_plane or self.is_etcd), self.created, self.key
