"""Reservations and passthrough devices, which vSphere never overcommits."""

from collections.abc import Iterator

from capv_affinity.scheduler.filters.check import Check
from capv_affinity.scheduler.ledger import Ledger, Room
from capv_affinity.scheduler.model import Shape
from capv_affinity.scheduler.topology import CPUS, MEMORY, hosts_in


def checks(shape: Shape, ledger: Ledger) -> Iterator[Check]:
    for resource, amount in shape.uses.items():
        if amount and resource not in (CPUS, MEMORY):
            yield _fits(ledger.room(resource, amount), resource, f"lack(s) {resource}")


def _fits(room: Room, resource: str, reason: str) -> Check:
    return Check(
        reason,
        allowed=lambda: room.hosts,
        reads=resource,
        at_most=lambda hosts: sum(map(room.times, hosts_in(hosts))),
        declared=False,
    )
