"""A group's required keys: the first member to be placed pins the domain for all the others."""

from collections.abc import Iterator

from capv_affinity.scheduler.constraints import Term
from capv_affinity.scheduler.counters import Tally
from capv_affinity.scheduler.filters.check import Check, Room, domain_noun, room_in_one
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape
from capv_affinity.scheduler.topology import Mask


def checks(shape: Shape, ledger: Ledger) -> Iterator[Check]:
    for term in shape.constraints.group.terms if shape.constraints.group else ():
        yield _stay(term, ledger.staying_peers_of(term))


def _stay(term: Term, members: Tally) -> Check:
    def allowed() -> Mask:
        return members.occupied or -1

    def narrow(hosts: Mask, room: Room) -> int:
        return room(hosts & members.occupied) if members.occupied else room_in_one(members.domains, hosts, room)

    reason = f"lie(s) outside the group's {domain_noun(term.key)} (group.required on {term.key})"
    return Check(reason, allowed, kept=lambda: members.fullest, reads=(members,), narrow=narrow)
