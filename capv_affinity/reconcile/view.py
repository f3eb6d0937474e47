"""One session's share of a step: its Machines, solved together against one reading."""

from collections.abc import Sequence

from capv_affinity.api.objects import dig
from capv_affinity.reconcile.actions import InFlight
from capv_affinity.reconcile.members import Member, Stage, observe
from capv_affinity.reconcile.rulebook import Rulebook
from capv_affinity.reconcile.world import Reading, Session, World
from capv_affinity.translate.machines import Machine
from capv_affinity.translate.site import Entry, schedule


class View:
    def __init__(
        self,
        world: World,
        in_flight: InFlight,
        session: Session,
        reading: Reading,
        machines: Sequence[Machine],
        guests: Sequence[Machine],
        decided: dict[str, str | None],
    ) -> None:
        """`guests` are possible peers on the same vCenter that another session looks after. `decided` has the hosts
        that earlier views of this step chose for them, and gains this view's."""
        self.session, self.reading, self.inventory = session, reading, reading.inventory
        self.members = [observe(machine, world, in_flight, self.inventory) for machine in machines]
        visitors = [observe(machine, world, in_flight, self.inventory) for machine in guests]

        free = [member for member in (*self.members, *visitors) if member.stage is Stage.FREE]
        placed = [Entry(member.machine, member.vm, member.host) for member in free]
        placed += [
            Entry(guest.machine, guest.vm, decided.get(guest.machine.key, guest.stored_host))
            for guest in visitors
            if _wants_a_host(guest)
        ]
        pending = [
            Entry(member.machine, member.vm, member.stored_host, member.moving.datastore if member.moving else None)
            for member in self.members
            if _wants_a_host(member) and (member.placement or member.stored_host or not _is_gathering(member, world))
        ]
        self.schedule = schedule(self.inventory, world.objects, placed, pending)
        for entry in pending:
            decision = self.schedule.decisions.get(entry.machine.key)
            decided[entry.machine.key] = decision.host.id if decision else None

        self.rulebook = Rulebook(session, self.inventory, [*self.members, *visitors], self.schedule, in_flight)
        self._unlocated = [member.machine for member in free if _may_be_anywhere(member)]

    def unlocated_peer(self, machine: Machine) -> Machine | None:
        """A peer that is beyond our holds and on no host that we know of, such as one that CAPV is just cloning."""
        return next((other for other in self._unlocated if _avoids(machine, other) or _avoids(other, machine)), None)


def _wants_a_host(member: Member) -> bool:
    machine = member.machine
    return member.stage is not Stage.FREE and machine.governed and not machine.obstacle and not machine.is_deleting


def _is_gathering(member: Member, world: World) -> bool:
    return member.machine.identity.namespace in world.windows


def _may_be_anywhere(member: Member) -> bool:
    if member.vm:
        return member.host is None
    has_booted = bool(dig(member.machine.vsphere_vm, "spec", "biosUUID"))
    return not member.machine.is_deleting and (member.host is None or not has_booted)


def _avoids(one: Machine, other: Machine) -> bool:
    return any(term.peers.include(other.identity) for term in one.constraints.apart)
