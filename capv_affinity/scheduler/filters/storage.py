"""Room for the disks, on the hosts that they would have to move to."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from capv_affinity.scheduler.filters.check import Check, Room
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape
from capv_affinity.scheduler.topology import Mask

DISKS = "disks"


def checks(shape: Shape, ledger: Ledger) -> Iterator[Check]:
    datastores = shape.eligibility.datastores
    if not datastores or not shape.disk:
        return
    moving = reduce(or_, datastores.values())

    def allowed() -> Mask:
        return reduce(or_, (hosts for name, hosts in datastores.items() if ledger.space[name] >= shape.disk), ~moving)

    def narrow(hosts: Mask, room: Room) -> int:
        fits = (min(ledger.space[name] // shape.disk, room(hosts & reach)) for name, reach in datastores.items())
        return room(hosts & ~moving) + sum(fits)

    yield Check(f"lack(s) {shape.disk / 1024:g} GiB of free space (datastores)", allowed, reads=(DISKS,), narrow=narrow)
