"""The placement language: what an annotation or a policy says about its Machines."""

from functools import lru_cache
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from capv_affinity.api.documents import DocumentError, load_documents
from capv_affinity.api.model import InvalidError, Model, Suggesting
from capv_affinity.api.terms import ONE_OR_MORE, HostAffinity, Spread, VmTerms
from capv_affinity.api.topology import TopologyKey
from capv_affinity.api.windows import DisruptionWindow

MAX_ANNOTATION_BYTES = 64 * 1024

Ratio = Annotated[float, Field(gt=0, le=1000, allow_inf_nan=False)]
Patterns = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=256)], ...], Field(min_length=1, max_length=64)
]
EvacuationWay = Annotated[Literal["Migrate", "Shutdown", "Replace"], Suggesting]


def _each_once(ways: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [way for way in ways if ways.count(way) > 1]:
        raise ValueError(f"lists {repeated[0]} more than once")
    return ways


class GroupKey(Model):
    topology_key: TopologyKey


class Group(Model):
    min_member: int = Field(1, ge=1, le=1_000_000)
    """No Machine of the pool is released until this many fit together."""
    schedule_timeout_seconds: int | None = Field(None, ge=1, le=2**31 - 1)
    """A group that waits longer than this reports a timeout, and keeps trying."""
    required: Annotated[tuple[GroupKey, ...], Field(max_length=8), ONE_OR_MORE] = ()
    """All members must share one domain of each key."""
    preferred: Annotated[tuple[GroupKey, ...], Field(max_length=8), ONE_OR_MORE] = ()
    """These subdivide that domain, in list order. The group takes the narrowest part that fits all members."""


class Capacity(Model):
    memory_overcommit: Ratio | None = None
    """The highest ratio of VM memory, including this VM's, to host memory. 1 is no overcommit."""
    cpu_overcommit: Ratio | None = None
    """The highest ratio of vCPUs to logical processors."""


class Declaration(Model):
    mistaken_for: ClassVar = {
        "podAntiAffinity": "vmAntiAffinity",
        "affinity": "vmAntiAffinity, vmAffinity or hostAffinity, with nothing around it",
        "antiAffinity": "vmAntiAffinity",
        "podAffinity": "vmAffinity",
        "nodeAffinity": "hostAffinity",
        "nodeSelector": "hostAffinity",
        "maintenanceWindows": "disruptionWindows",
        "windows": "disruptionWindows",
    }

    vm_anti_affinity: VmTerms = VmTerms.model_construct()
    """Keeps the VM away from its peers."""
    vm_affinity: VmTerms = VmTerms.model_construct()
    """Keeps the VM with its peers."""
    host_affinity: HostAffinity = HostAffinity.model_construct()
    """Picks hosts by their labels."""
    topology_spread_constraints: Annotated[tuple[Spread, ...], Field(max_length=16), ONE_OR_MORE] = ()
    """Spreads peers evenly over domains."""
    group: Group | None = None
    """Places the Machine's pool as a whole."""
    capacity: Capacity = Capacity.model_construct()
    """Keeps the VM off full hosts. Unset, there is no limit."""
    compute_clusters: Patterns | None = None
    """Glob patterns for the names of the allowed compute clusters."""
    datastores: Patterns | None = None
    """Glob patterns for datastores that disks may move to if the chosen host cannot reach them. Unset, disks stay."""
    mode: Annotated[Literal["Enforce", "PlaceOnly", "Observe"], Suggesting] = "Enforce"
    """For this declaration alone. PlaceOnly places new Machines, but keeps no rules and repairs nothing. Observe only
    reports. Unset, it is Enforce."""
    surge: Annotated[Literal["Strict", "ShareWithOutgoing"], Suggesting] | None = None
    """When a rollout has no spare host: wait, or let the new VM share with an outgoing VM. Unset, Strict."""
    maintenance: Annotated[Literal["Hold", "Yield"], Suggesting] | None = None
    """When a host cannot be emptied within the rules: report it, or take the VM out of its rules until a valid host is
    back, and then migrate it there. Unset, Hold."""
    evacuation: Annotated[tuple[EvacuationWay, ...], Field(max_length=3), AfterValidator(_each_once)] | None = None
    """The ways by which the VM may leave a host that is entering maintenance. The first that is possible is used. An
    empty list forbids them all. Unset, the VM is left to DRS or an administrator."""
    repair: Annotated[Literal["None", "Migrate", "Replace"], Suggesting] | None = None
    """When a running VM violates a required term: report it, migrate it, or have its Machine replaced. Unset, None."""
    rebalance: Annotated[Literal["None", "Migrate", "Replace"], Suggesting] | None = None
    """When another host would be better for a running VM's spreads or preferences: report it, migrate it, or have its
    Machine replaced. Unset, None."""
    disruption_windows: (
        Annotated[tuple[DisruptionWindow, ...], Field(min_length=1, max_length=16), ONE_OR_MORE] | None
    ) = None
    """`repair` and `rebalance` begin only while one of these is open, in each declaration that has any. Unset, they
    may begin at any time."""
    node_labels: tuple[TopologyKey, ...] = Field((), max_length=16)
    """Topology keys. Each becomes the label capv-affinity.node.cluster.x-k8s.io/NAME on the Machine and its Node, where
    NAME is host, cluster, datacenter, zone or the tag's category."""

    @property
    def spans_clusters(self) -> bool:
        """Whether a term looks for peers in the whole namespace."""
        kinds = (self.vm_anti_affinity, self.vm_affinity)
        terms = [term for kind in kinds for term in (*kind.required, *(p.vm_affinity_term for p in kind.preferred))]
        return any(term.scope == "Namespace" for term in (*terms, *self.topology_spread_constraints))


@lru_cache(maxsize=4096)
def parse_annotation(text: str) -> Declaration:
    if len(text.encode(errors="replace")) > MAX_ANNOTATION_BYTES:
        raise InvalidError(f"is larger than {MAX_ANNOTATION_BYTES // 1024} KiB")
    try:
        documents = [document for document in load_documents(text) if document is not None]
    except DocumentError as error:
        raise InvalidError(f"is not valid YAML or JSON: {error}") from None
    if len(documents) != 1:
        raise InvalidError("holds several documents" if documents else "is empty")
    return Declaration.parse(documents[0])
