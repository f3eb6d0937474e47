"""The state of one problem, and the questions that can be asked of it: where may this VM go, and why not elsewhere?"""

from collections import Counter
from collections.abc import Iterable

from capv_affinity.scheduler.filters import checks_for
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Rejection, Shape
from capv_affinity.scheduler.topology import Mask, Topology


class Board(Ledger):
    def __init__(self, topology: Topology, shapes: Iterable[Shape]) -> None:
        super().__init__(topology, shapes)
        self.checks = {shape: checks_for(shape, self) for shape in self.tallies_of}
        self._eligible = {shape: shape.eligibility.hosts for shape in self.checks}

    def feasible(self, shape: Shape) -> Mask:
        hosts = self._eligible[shape]
        for check in self.checks[shape]:
            hosts &= check.allowed()
        return hosts

    def best(self, shape: Shape, hosts: Mask) -> int:
        return self.roomiest(hosts & shape.eligibility.home or hosts)

    def at_most(self, shape: Shape, hosts: Mask, wanted: int) -> int:
        """An upper bound on how many of `wanted` more VMs can go on `hosts`, whatever else is added."""
        hosts &= self.feasible(shape)
        if not hosts:
            return 0
        return min([wanted, *(check.at_most(hosts) for check in self.checks[shape] if check.at_most)])

    def rejections(self, shape: Shape) -> list[Rejection]:
        """Each candidate that will not do, under its first reason."""
        failures = (Rejection(check.reason, ~check.allowed()) for check in self.checks[shape])
        left, found = shape.eligibility.candidates, []
        for reason, hosts in (*shape.eligibility.rejections, *failures):
            if hosts & left:
                found.append(Rejection(reason, hosts & left))
                left &= ~hosts
        return found

    def why_not(self, shape: Shape) -> str:
        counts: Counter[str] = Counter()
        for reason, hosts in self.rejections(shape):
            counts[reason] += hosts.bit_count()
        total = shape.eligibility.candidates.bit_count()
        reasons = ", ".join(f"{count} {inflect(reason, count)}" for reason, count in counts.most_common())
        return f"{total - counts.total()}/{total} hosts available: {reasons or 'there is no candidate host'}"

    def violations(self, shape: Shape, host: int) -> list[str]:
        """What is wrong with the host of a VM that is already on the board."""
        self.remove(shape, host)
        failed = [check.reason for check in self.checks[shape] if check.declared and not check.allowed() >> host & 1]
        self.add(shape, host)
        return [inflect(reason, 1) for reason in dict.fromkeys(failed)]


def inflect(reason: str, hosts: int) -> str:
    return reason.replace("(s)", "s" if hosts == 1 else "", 1)
