"""Finds the hosts that a VM could run on if there were no other VMs, and the pool and datastores to use on each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.inventory.finder import finder_for
from capv_affinity.inventory.model import Host, HostState, Inventory
from capv_affinity.inventory.paths import NotFoundError
from capv_affinity.inventory.versions import can_run
from capv_affinity.model.location import Location
from capv_affinity.placement.hosts import Hosts
from capv_affinity.placement.places import Needs, Place, place_by_attachments, place_by_names
from capv_affinity.placement.storage import Storage
from capv_affinity.scheduler.model import Eligibility, FilterReason
from capv_affinity.scheduler.topology import Mask


class Target(NamedTuple):
    location: Location
    """The location in which CAPV has to clone the VM."""
    pool: str
    """The id of the resource pool that the VM ends up in."""
    datastores: tuple[str, ...]
    """The datastores that the disks may move to. It is empty if the host can reach the disks where they are."""


@dataclass(frozen=True, eq=False)
class Candidates:
    eligibility: Eligibility
    targets: Mapping[str, Target]
    """The target for each host that is eligible, or would be if it were up and out of maintenance, by host id."""
    storages: tuple[Storage, ...] = ()
    """The storage of each place that the VM may be in."""


class Unfit(NamedTuple):
    """A reason why a host cannot run a VM."""

    reason: str
    counts: bool = False
    """Whether the host is only too small for the VM, so that its domain still counts for a spread."""
    passing: bool = False


def find_candidates(hosts: Hosts, needs: Needs) -> Candidates:
    """Return the hosts that meet `needs`. Raises NotFoundError if none of the VM's locations can be resolved."""
    targets: dict[str, Target] = {}
    by_host: dict[str, Unfit | None] = {}
    own_places = _places(hosts.inventory, needs)
    for host, unfit, target in _verdicts(hosts, needs, own_places):
        if by_host.get(host.id, True):  # If a host is in several failure domains, use the first that fits.
            by_host[host.id] = unfit
            if target:
                targets[host.id] = target
    if not by_host and needs.compute_clusters.lists:
        raise NotFoundError("computeClusters matches none of the compute clusters that are open to this Machine")

    rejected: dict[str, Mask] = defaultdict(int)
    datastores: dict[str, Mask] = defaultdict(int)
    for id, unfit in by_host.items():
        if unfit:
            rejected[unfit.reason] |= hosts.mask([id])
        for datastore in () if unfit else targets[id].datastores:
            datastores[datastore] |= hosts.mask([id])
    extent = dict(by_host)
    with suppress(NotFoundError):
        if others := _other_failure_domains(needs):
            places = _named_places(hosts.inventory, needs._replace(disks=None), others)
            extent = {host.id: unfit for host, unfit, _ in _verdicts(hosts, needs, places)} | extent
    home = _home(hosts.inventory, needs.reach.location)
    eligibility = Eligibility(
        candidates=hosts.mask(by_host),
        filter_reasons=(*(FilterReason(*item) for item in rejected.items()), *needs.ruled_out),
        home=hosts.mask(id for id in targets if hosts.inventory.hosts[id].compute_cluster in home),
        extent=hosts.mask(extent),
        usable=hosts.mask(id for id, unfit in extent.items() if not unfit or unfit.counts),
        datastores=dict(sorted(datastores.items(), key=lambda item: hosts.inventory.datastores[item[0]].name)),
    )
    return Candidates(eligibility, targets, tuple(place.storage for place in own_places))


def _places(inventory: Inventory, needs: Needs) -> list[Place]:
    """Return the VM's possible places. Until it boots, the names in its specs are used if they lead to a host."""
    if needs.attachments is None:
        return _named_places(inventory, needs, needs.reach.choices)
    if not needs.attachments.has_booted:
        with suppress(NotFoundError):
            places = _named_places(inventory, needs, needs.reach.choices)
            if any(host.compute_cluster in place.pools for place in places for host in inventory.hosts.values()):
                return places
    return [place_by_attachments(inventory, needs.attachments, needs)]


def _named_places(inventory: Inventory, needs: Needs, locations: Iterable[Location]) -> list[Place]:
    places, errors = [], []
    for location in locations:
        try:
            places.append(place_by_names(inventory, location, needs))
        except NotFoundError as error:
            domain = location.failure_domain
            errors.append(f"failure domain {domain}: {error}" if domain else str(error))
    if not places:
        raise NotFoundError(errors[0])
    return places


def _other_failure_domains(needs: Needs) -> tuple[Location, ...]:
    """Return the failure domains that a spread still counts, although the VM can no longer choose among them."""
    reach, has_booted = needs.reach, needs.attachments and needs.attachments.has_booted
    return reach.alternatives or (reach.choices if has_booted and reach.choices != (reach.location,) else ())


def _home(inventory: Inventory, location: Location) -> set[str]:
    try:
        return {pool.compute_cluster for pool in finder_for(inventory, location.datacenter).pools(location.pool)}
    except NotFoundError:  # The template may leave its whole location to the failure domains.
        return set()


def _verdicts(
    hosts: Hosts, needs: Needs, places: Iterable[Place]
) -> Iterator[tuple[Host, Unfit | None, Target | None]]:
    for place in places:
        for host in hosts.all:
            if host.compute_cluster in place.compute_clusters:
                reasons, target = list(_reasons_against(host, place, needs, hosts.ambiguous[host.id])), None
                if all(unfit.passing for unfit in reasons):
                    target_datastores = place.storage.destinations_on(host)
                    target = Target(place.location, place.pools[host.compute_cluster].id, target_datastores)
                yield host, next(iter(reasons), None), target


def _reasons_against(host: Host, place: Place, needs: Needs, ambiguous_keys: set[str]) -> Iterator[Unfit]:
    location, hardware = place.location, needs.hardware
    if place.domain_cluster not in ("", host.compute_cluster):
        yield Unfit(f"outside failure domain {location.failure_domain} (resourcePool lies elsewhere)")
    elif place.domain_hosts is not None and host.id not in place.domain_hosts:
        yield Unfit(f"outside failure domain {location.failure_domain}")
    if host.state is not HostState.CONNECTED:
        yield Unfit(host.state.value, passing=True)
    if host.failover:
        yield Unfit("reserved for HA failover")
    if host.quarantined:
        yield Unfit("in quarantine")
    if not can_run(host.version, needs.hardware_version):
        yield Unfit(f"cannot run hardware version vmx-{needs.hardware_version}")
    if host.compute_cluster not in place.pools:
        yield Unfit(f"lack(s) resource pool {place.pool_path}")
    for key in sorted(needs.keys & ambiguous_keys):
        yield Unfit(f"list(s) several tags for {key}")
    for network in place.networks:
        if network.id not in host.networks:
            yield Unfit(f"cannot reach network {network.name}")
    yield from _storage_reasons(host, place.storage, location, needs)
    for profile in hardware.vgpu_profiles:
        if profile not in host.vgpu_profiles:
            yield Unfit(f"lack(s) vGPU profile {profile}")
    if host.cpus < hardware.cpus:
        yield Unfit(f"lack(s) {hardware.cpus} logical processors (numCPUs)", counts=True)


def _storage_reasons(host: Host, storage: Storage, location: Location, needs: Needs) -> Iterator[Unfit]:
    for datastore in storage.volumes:
        if not datastore.is_reached_by(host):
            yield Unfit(f"cannot reach datastore {datastore.name}, which has an attached volume")
    if storage.is_reached_by(host) or storage.destinations_on(host):
        return
    advice = "or any that datastores allows" if needs.datastores.lists else "(datastores lets disks move)"
    advice = "(DRS moves no disks)" if needs.disks_stay else advice
    for datastore in storage.disks:
        if host.id in datastore.inaccessible_from:
            yield Unfit(f"lost the mount of datastore {datastore.name}")
        elif not datastore.is_reached_by(host):
            yield Unfit(f"cannot reach datastore {datastore.name} {advice}")
    if storage.choices:
        policy = location.storage_policy
        yield Unfit(f"cannot reach a datastore that CAPV may pick for storage policy {policy} {advice}")
