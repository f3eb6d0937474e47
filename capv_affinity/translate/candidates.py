"""Which hosts a VM could run on if it were alone, and how it would get to each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.inventory.finder import NotFoundError, finder_for
from capv_affinity.inventory.model import Host, HostState, Inventory, Pool
from capv_affinity.scheduler.model import Eligibility, Rejection
from capv_affinity.scheduler.topology import Mask
from capv_affinity.translate.hardware import Hardware
from capv_affinity.translate.location import Location


class Needs(NamedTuple):
    choices: tuple[Location, ...]
    home: Location
    roams: bool
    hardware: Hardware
    disks: frozenset[str] | None
    """The datastores that the clone is on, once there is one."""


class Target(NamedTuple):
    location: Location
    """Where CAPV has to clone."""
    pool: str
    """The id of the resource pool that the VM ends up in."""


@dataclass(frozen=True)
class Candidates:
    eligibility: Eligibility
    targets: Mapping[str, Target]
    """By host id, for the hosts that are eligible."""


def find_candidates(inventory: Inventory, position: Mapping[str, int], needs: Needs) -> Candidates:
    """Raises NotFoundError when no choice of location can be resolved."""
    targets: dict[str, Target] = {}
    reasons: dict[str, str] = {}
    errors = []
    for location in needs.choices:
        try:
            for host, verdict in _Place(inventory, location, needs).verdicts():
                if isinstance(verdict, Target):
                    targets.setdefault(host.id, verdict)
                else:
                    reasons.setdefault(host.id, verdict)
        except NotFoundError as error:
            errors.append(
                f"failure domain {location.failure_domain}: {error}" if location.failure_domain else str(error)
            )
    if len(errors) == len(needs.choices):
        raise NotFoundError(errors[0])

    rejected: dict[str, Mask] = defaultdict(int)
    for host_id, reason in reasons.items():
        if host_id not in targets:
            rejected[reason] |= 1 << position[host_id]
    home = _home(inventory, needs.home)
    eligibility = Eligibility(
        candidates=sum(1 << position[host_id] for host_id in {*targets, *reasons}),
        rejections=tuple(Rejection(*item) for item in rejected.items()),
        home=sum(1 << position[host_id] for host_id in targets if inventory.hosts[host_id].compute_cluster in home),
    )
    return Candidates(eligibility, targets)


def _home(inventory: Inventory, location: Location) -> set[str]:
    try:
        return {pool.compute_cluster for pool in finder_for(inventory, location.datacenter).pools(location.pool)}
    except NotFoundError:  # a template that leaves everything to its failure domains
        return set()


class _Place:
    """One location, resolved."""

    def __init__(self, inventory: Inventory, location: Location, needs: Needs) -> None:
        finder = finder_for(inventory, location.datacenter)
        self.inventory, self.location, self.needs = inventory, location, needs
        self.pools = {pool.compute_cluster: pool for pool in finder.pools(location.pool)}
        self.compute_clusters = set(self.pools)
        self.pool_path = _below_its_cluster(inventory, next(iter(self.pools.values())))
        if needs.roams:
            self.compute_clusters = {compute_cluster.id for compute_cluster in finder.compute_clusters()}
            self.pools = {
                pool.compute_cluster: pool
                for pool in inventory.pools.values()
                if _below_its_cluster(inventory, pool) == self.pool_path
            } | self.pools
        self.networks = [finder.network(name) for name in location.networks if name]
        if needs.disks is not None:
            self.datastores = [inventory.datastores[id] for id in sorted(needs.disks) if id in inventory.datastores]
        else:
            self.datastores = [finder.datastore(location.datastore)] if location.datastore else []
        self.domain = finder.compute_cluster(location.compute_cluster) if location.compute_cluster else None

    def verdicts(self) -> Iterator[tuple[Host, Target | str]]:
        for host in self.inventory.hosts.values():
            if host.compute_cluster in self.compute_clusters:
                objection = next(self._objections(host), None)
                yield host, objection or Target(self.location, self.pools[host.compute_cluster].id)

    def _objections(self, host: Host) -> Iterator[str]:
        location, hardware = self.location, self.needs.hardware
        if self.domain and (
            host.compute_cluster != self.domain.id
            or (location.host_group and host.id not in self.domain.host_groups.get(location.host_group, ()))
        ):
            yield f"outside failure domain {location.failure_domain}"
        if host.state is not HostState.CONNECTED:
            yield host.state.value
        if host.compute_cluster not in self.pools:
            yield f"lack(s) resource pool {self.pool_path}"
        if host.cpus < hardware.cpus:
            yield f"lack(s) {hardware.cpus} logical processors (numCPUs)"
        for network in self.networks:
            if network.id not in host.networks:
                yield f"cannot reach network {network.name}"
        for datastore in self.datastores:
            if datastore.id not in host.datastores:
                yield f"cannot reach datastore {datastore.name}"
        for profile in hardware.vgpu_profiles:
            if profile not in host.vgpu_profiles:
                yield f"lack(s) vGPU profile {profile}"


def _below_its_cluster(inventory: Inventory, pool: Pool) -> str:
    """The path below the root pool, whose own name a localised vCenter translates."""
    below = pool.path.removeprefix(inventory.compute_clusters[pool.compute_cluster].path + "/")
    return below.partition("/")[2]
