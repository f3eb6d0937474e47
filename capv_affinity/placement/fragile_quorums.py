"""Warns of quorums that the failure of one host, compute cluster, zone or rack would end."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from capv_affinity.inventory.model import Inventory
from capv_affinity.model.machine import Machine
from capv_affinity.placement.quorum import fatal_domains, quorums
from capv_affinity.placement.scheduling import Schedule
from capv_affinity.scheduler.constraints import Peers
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME, TAG_PREFIX, ZONE

RACK = f"{TAG_PREFIX}rack"


def fragile_quorums(
    inventory: Inventory, machines: Sequence[Machine], schedule: Schedule, outsiders: Collection[Machine] = ()
) -> Iterator[tuple[list[Machine], str, str]]:
    """Yield the members, the topology key and a warning for each such quorum.

    A tag category counts as a failure domain if it is named rack, or if a term of the same Cluster uses it. A key that
    has only one domain offers no choice, and is left out. `outsiders` are no vSphere VMs, and only add to the size.
    """
    found = quorums(machine for machine in machines if machine.key in schedule.hosts)
    declared: dict[Peers, set[str]] = defaultdict(set)
    for policy in {machine.effective_policy for machine in machines} if found else ():
        declared[policy.identity.own_cluster].update(term.key for term in policy.reported.terms())

    @cache
    def has_several(key: str) -> bool:
        if key == CLUSTERNAME:
            return len(inventory.compute_clusters) > 1
        return key == HOSTNAME or len({labels[key] for labels in schedule.labels.values() if key in labels}) > 1

    for members in (members for members in found if len(members) > 1):
        tags = (key for key in {RACK, *declared[members[0].identity.own_cluster]} if key.startswith(TAG_PREFIX))
        keys = HOSTNAME, CLUSTERNAME, ZONE, *sorted(tags)
        size = len(members) + sum(each.is_in_quorum_of(members[0]) and not each.is_deleting for each in outsiders)
        for key, text in _warnings(inventory, members, size, schedule, keys, has_several):
            yield members, key, text


def _warnings(
    inventory: Inventory,
    members: Sequence[Machine],
    size: int,
    schedule: Schedule,
    keys: Sequence[str],
    has_several: Callable[[str], bool],
) -> Iterator[tuple[str, str]]:
    reported = set()
    for key in keys:
        domains = [_domain(inventory, member, schedule, key) for member in members]
        fatal = fatal_domains(sorted(filter(None, domains)), size)
        if not fatal or not (len({*filter(None, domains)}) > 1 or has_several(key)):
            continue
        worst = max(fatal, key=fatal.__getitem__)
        lost = tuple(domain == worst for domain in domains)
        if lost not in reported:  # A zone that is a compute cluster needs only one warning.
            reported.add(lost)
            share = f"{fatal[worst]} of its {size} {members[0].noun}s"
            yield key, f"the quorum is lost if {domain_noun(key)} {worst[1]} fails, which runs {share}"
        if key == HOSTNAME:  # Every wider domain contains that host.
            return


def _domain(inventory: Inventory, machine: Machine, schedule: Schedule, key: str) -> tuple[str, str] | None:
    """Return a unique path and the name of the Machine's domain."""
    host = inventory.hosts[schedule.hosts[machine.key]]
    if key in (HOSTNAME, CLUSTERNAME):
        entity = host if key == HOSTNAME else inventory.compute_cluster_of(host.id)
        return entity.path, entity.name
    name = schedule.labels[host.id].get(key)
    if key == ZONE:  # Hosts are labelled with their failure domains only if a term uses the key.
        decision = schedule.decisions.get(machine.key)
        name = (decision.target.location if decision else machine.location).failure_domain or name
    return (name, name) if name else None
