"""The objects of a vCenter. They refer to each other by managed object id, since names are not unique."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

RULE_PREFIX = "capv-affinity-"


class HostState(StrEnum):
    CONNECTED = "connected"
    ENTERING_MAINTENANCE = "entering maintenance"
    MAINTENANCE = "in maintenance"
    DISCONNECTED = "disconnected"
    STANDBY = "in standby"
    UNREADABLE = "unreadable"


class Drs(StrEnum):
    DISABLED = "disabled"
    MANUAL = "manual"
    PARTIALLY_AUTOMATED = "partiallyAutomated"
    FULLY_AUTOMATED = "fullyAutomated"

    @property
    def picks_at_power_on(self) -> bool:
        return self in (Drs.PARTIALLY_AUTOMATED, Drs.FULLY_AUTOMATED)


class Naming(StrEnum):
    """How the names in CAPV's specs are resolved."""

    STRICT = "as CAPV does"
    PLANNED = "likewise, but a pool that is unset stands for every compute cluster"
    SKETCHED = "by their last segment, in an inventory that came from a file"


class RuleType(StrEnum):
    ANTI_AFFINITY = "antiAffinity"
    AFFINITY = "affinity"
    VM_HOST = "vmHost"


@dataclass(frozen=True)
class Rule:
    """A DRS rule. A VM-host rule includes the contents of its two groups: `hosts` is where its VMs may run."""

    name: str
    type: RuleType
    vms: frozenset[str]
    hosts: frozenset[str] = frozenset()
    mandatory: bool = True
    enabled: bool = True

    @property
    def has_our_prefix(self) -> bool:
        """Another management cluster's rules have it too. Their VMs tell them apart."""
        return self.name.startswith(RULE_PREFIX)

    @property
    def is_void(self) -> bool:
        """Whether too few VMs are left for the rule to mean anything."""
        return len(self.vms) < (1 if self.type is RuleType.VM_HOST else 2)


@dataclass(frozen=True, kw_only=True)
class Entity:
    id: str
    path: str
    """The inventory path. As in vCenter, a slash within a name is written %2f."""
    datacenter: str = ""

    @cached_property
    def name(self) -> str:
        return self.path.rpartition("/")[2].replace("%2f", "/").replace("%5c", "\\").replace("%25", "%")


@dataclass(frozen=True, kw_only=True)
class Tagged(Entity):
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By category, which may allow several."""


@dataclass(frozen=True, kw_only=True)
class Datacenter(Tagged):
    pass


@dataclass(frozen=True, kw_only=True)
class Folder(Entity):
    pass


@dataclass(frozen=True, kw_only=True)
class ComputeCluster(Tagged):
    """A standalone host is its own compute cluster, without DRS."""

    drs: Drs = Drs.DISABLED
    drs_overrides: Mapping[str, Drs] = field(default_factory=dict)
    """By VM. They are kept while DRS is off, though they then have no effect."""
    host_groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    standalone: bool = False
    readable: bool = True
    """False when vCenter withheld the configuration, so that the fields above say nothing."""

    @property
    def rules_in_force(self) -> list[Rule]:
        return [] if self.drs is Drs.DISABLED else [rule for rule in self.rules if rule.enabled]

    def drs_of(self, vm: str) -> Drs:
        return self.drs if self.drs is Drs.DISABLED else self.drs_overrides.get(vm, self.drs)


@dataclass(frozen=True, kw_only=True)
class Host(Tagged):
    compute_cluster: str
    state: HostState = HostState.CONNECTED
    cpus: int
    """Logical processors."""
    cpu_mhz: int = 0
    """Of all cores together."""
    memory_mib: int
    datastores: frozenset[str] = frozenset()
    networks: frozenset[str] = frozenset()
    pci_devices: tuple[tuple[int, int], ...] = ()
    """Vendor and device id of each device that is set up for passthrough."""
    vgpu_profiles: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Pool(Entity):
    compute_cluster: str


@dataclass(frozen=True, kw_only=True)
class Datastore(Entity):
    free_mib: int | None = None
    """None when it is taken to have room."""


@dataclass(frozen=True, kw_only=True)
class Network(Entity):
    aliases: frozenset[str] = frozenset()
    """An NSX port group also goes by its logical switch and its segment."""


@dataclass(frozen=True, kw_only=True)
class Vm(Entity):
    host: str | None
    """None when vCenter cannot say."""
    powered_on: bool = True
    busy: bool = False
    """Whether a task may be running on it."""
    instance_uuid: str = ""
    bios_uuid: str = ""
    cpus: int = 0
    memory_mib: int = 0
    reserved_mhz: int = 0
    reserved_mib: int = 0
    disk_mib: int = 0
    """What its files may grow to."""
    datastores: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Inventory:
    datacenters: Mapping[str, Datacenter]
    compute_clusters: Mapping[str, ComputeCluster]
    hosts: Mapping[str, Host]
    pools: Mapping[str, Pool]
    datastores: Mapping[str, Datastore]
    networks: Mapping[str, Network]
    vms: Mapping[str, Vm]
    has_tags: bool = True
    """False when tags were not asked for, or could not be read. Their absence then says nothing."""
    tag_error: str = ""
    naming: Naming = Naming.STRICT
    folders: Mapping[str, Folder] = field(default_factory=dict)

    def compute_cluster_of(self, host: str) -> ComputeCluster:
        return self.compute_clusters[self.hosts[host].compute_cluster]

    def path_below_root(self, pool: Pool) -> str:
        """Without the root pool, whose own name a localised vCenter translates."""
        return pool.path.removeprefix(f"{self.compute_clusters[pool.compute_cluster].path}/").partition("/")[2]

    @cached_property
    def vms_by_instance_uuid(self) -> Mapping[str, Vm]:
        return {vm.instance_uuid.lower(): vm for vm in self.vms.values() if vm.instance_uuid}

    @cached_property
    def vms_by_bios_uuid(self) -> Mapping[str, Vm]:
        # A replica or a restored copy keeps the BIOS UUID. The one that runs is ours.
        running_last = sorted(self.vms.values(), key=lambda vm: vm.powered_on)
        return {vm.bios_uuid.lower(): vm for vm in running_last if vm.bios_uuid}

    @cached_property
    def vms_by_name(self) -> Mapping[str, list[Vm]]:
        named: dict[str, list[Vm]] = {}
        for vm in self.vms.values():
            named.setdefault(vm.name, []).append(vm)
        return named
