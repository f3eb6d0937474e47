"""Required topology spread: count(domain) + 1 - smallest count <= maxSkew."""

from collections.abc import Iterator

from capv_affinity.scheduler.constraints import Spread
from capv_affinity.scheduler.filters.check import Check, Room
from capv_affinity.scheduler.filters.host_filters import hosts_passing_host_filters
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape
from capv_affinity.scheduler.topology import Mask


def checks(shape: Shape, ledger: Ledger) -> Iterator[Check]:
    for spread in shape.constraints.spreads:
        if spread.required:
            skew = Skew(spread, shape, ledger)
            term = f"topologySpreadConstraints on {spread.term.key}, maxSkew {spread.max_skew}"
            term += f", minDomains {spread.min_domains}" if skew.too_few_domains else ""
            reason = f"would skew the spread ({term})"
            peers = (skew.peers,)
            yield Check(reason, skew.allowed, reads=peers, opened_by=peers, narrow=skew.narrow, spread=term)


class Skew:
    """Computes the skew over the domains that the VM's host affinity allows. A full domain still sets the minimum. A
    domain with no usable host does not, because one host in maintenance could then block the whole pool."""

    def __init__(self, spread: Spread, shape: Shape, ledger: Ledger) -> None:
        topology, constraints = ledger.topology, shape.constraints
        extent = shape.eligibility.extent & hosts_passing_host_filters(constraints, topology)
        for other in constraints.spreads:
            if other.required == spread.required:
                extent &= topology.domains(other.term.key).keyed
        self.peers = ledger.staying_peers_of(spread.term, extent)
        self.extent, self.usable = extent, extent & shape.eligibility.usable
        self._is_peer = spread.term in ledger.terms_about[shape]
        self._max_skew = spread.max_skew
        domains = self.peers.domains.within(self.usable)
        self.too_few_domains = spread.min_domains > 1 and sum(1 for _ in domains) < spread.min_domains

    def smallest(self) -> int:
        if self.too_few_domains or self.usable & ~self.peers.occupied:
            return 0
        return min((count for count, hosts in self.peers.levels.items() if hosts & self.usable), default=0)

    def allowed(self) -> Mask:
        levels, smallest = self.peers.levels, self.smallest()
        return ~sum(hosts for count, hosts in levels.items() if count + self._is_peer - smallest > self._max_skew)

    def narrow(self, hosts: Mask, room: Room) -> int:
        if not self._is_peer:
            return room(hosts & self.allowed())
        domains = self.peers.domains.within(self.usable)
        states = [(self.peers.counts.get(domain, 0), room(hosts & domain)) for domain in domains]
        smallest = 0 if self.too_few_domains else min((count + more for count, more in states), default=0)
        return sum(max(0, min(more, smallest + self._max_skew - count)) for count, more in states)
