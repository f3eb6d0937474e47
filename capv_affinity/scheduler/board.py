"""The state of one problem, and the questions that can be asked of it: where may this VM go, and why not elsewhere?"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from capv_affinity.scheduler.filters import checks_for
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Rejection, Shape
from capv_affinity.scheduler.scores import scores_for, tiers
from capv_affinity.scheduler.topology import Mask, Topology


class Standing(NamedTuple):
    """How a VM on the board fares, with all the others where they are."""

    violations: list[str]
    given_up: list[str]


class Board(Ledger):
    def __init__(self, topology: Topology, shapes: Iterable[Shape]) -> None:
        super().__init__(topology, shapes)
        self.checks = {shape: checks_for(shape, self) for shape in self.tallies_of}
        self.scores = {shape: list(scores_for(shape, self)) for shape in self.tallies_of}
        self.favoured: dict[Shape, Mask] = {}
        """For the members of a group, the domain that was chosen for it. It outranks every score."""

    def feasible(self, shape: Shape) -> Mask:
        hosts = shape.eligibility.hosts
        for check in self.checks[shape]:
            hosts &= check.allowed()
        return hosts

    def best(self, shape: Shape, hosts: Mask) -> int:
        hosts = hosts & self.favoured.get(shape, 0) or hosts
        if scores := self.scores[shape]:
            by_total = tiers(scores, hosts)
            hosts = by_total[max(by_total)]
        return self.roomiest(hosts & shape.eligibility.home or hosts)

    def rejections(self, shape: Shape) -> list[Rejection]:
        """Each candidate that will not do, under its first reason."""
        failures = (Rejection(check.reason, ~check.allowed()) for check in self.checks[shape])
        left, found = shape.eligibility.candidates, []
        for reason, hosts in (*shape.eligibility.rejections, *failures):
            if hosts & left:
                found.append(Rejection(reason, hosts & left))
                left &= ~hosts
        return found

    def availability(self, shape: Shape) -> str:
        counts: Counter[str] = Counter()
        for reason, hosts in self.rejections(shape):
            counts[reason] += hosts.bit_count()
        total = shape.eligibility.candidates.bit_count()
        reasons = ", ".join(f"{count} {inflect(reason, count)}" for reason, count in counts.most_common())
        return f"{total - counts.total()}/{total} hosts available" + (f": {reasons}" if reasons else "")

    def standing(self, shape: Shape, host: int) -> Standing:
        checks = [(check.reason, check.kept) for check in self.checks[shape] if check.kept]
        wishes = [score for score in self.scores[shape] if score.wish]
        for tally in self.tallies_of[shape]:
            tally.change(host, -1)
        broken = [inflect(reason, 1) for reason, kept in checks if not kept() >> host & 1]
        given_up = [score.wish for score in wishes if not score.granted() >> host & 1]
        for tally in self.tallies_of[shape]:
            tally.change(host, +1)
        return Standing(list(dict.fromkeys(broken)), given_up)


def inflect(reason: str, hosts: int) -> str:
    return reason.replace("(s)", "s" if hosts == 1 else "", 1)
