"""Measures how far running VMs are from their spreads and preferences.

Each wish of a pool is a `Goal`, whose cost is the sum of what each of the pool's VMs gives up:

    a spread                  the peers by which the VM's domain is over maxSkew; times 100 for ScheduleAnyway
    preferred anti-affinity   the weight, for each peer in the VM's domain
    preferred affinity        the weight, if the VM has peers and none is in its domain
    preferred host affinity   the weight, if the VM's host does not match

So a VM costs nothing where it is `Balanced`. A cost is a whole number that is never negative, and depends only on where
the VMs are. Moves that each lower the sum of all costs must therefore come to an end. The load of a host plays no part.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from capv_affinity.scheduler.constraints import Constraints, HostPreference, Peers, Preference, Spread, Term
from capv_affinity.scheduler.filters.spread import Skew
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape
from capv_affinity.scheduler.scores import SPREAD_WEIGHT
from capv_affinity.scheduler.topology import HOSTNAME, Mask

Wish = Spread | Preference | HostPreference


class Imbalance(NamedTuple):
    """A cost, or a change in cost. No gain in preferences makes up for a required spread."""

    required_spreads: int = 0
    preferences: int = 0

    @classmethod
    def of(cls, costs: Iterable[tuple["Goal", int]]) -> "Imbalance":
        sums = [0, 0]
        for goal, cost in costs:
            sums[not goal.is_required] += cost
        return cls(*sums)


class Goal:
    """One wish of those VMs of a pool for which it means the same. It reads the ledger's live counts."""

    def __init__(
        self, wish: Wish, owners: Sequence[Shape], ledger: Ledger, enforced: Mapping[Shape, Constraints]
    ) -> None:
        self.wish, self.is_enforced = wish, wish in _wishes(enforced[owners[0]])
        self.pool: Peers = owners[0].identity.own_pool
        self.is_required = isinstance(wish, Spread) and wish.required
        self.term = term = None if isinstance(wish, HostPreference) else wish.term
        self._selects_its_owners = term in ledger.terms_about[owners[0]]
        peers = ledger.matches[term] if term else []
        self.is_shared_by_its_peers = all(peer.leaving or wish in _wishes(enforced[peer]) for peer in peers)
        self._skew = Skew(wish, owners[0], ledger) if isinstance(wish, Spread) else None
        self.owners = ledger.tally((self, "owners"), term.key if term else HOSTNAME, lambda: owners)
        self._owners_by_host = ledger.tally((self, "hosts"), HOSTNAME, lambda: owners) if term else self.owners
        self.peers = self._skew.peers if self._skew else ledger.staying_peers_of(term) if term else self.owners
        self._matching = ledger.topology.admitted_by(wish.terms) if isinstance(wish, HostPreference) else 0
        self._one_of_each_domain = sum({domain & -domain for domain in self.owners.domains.of_host})

    def cost(self) -> int:
        owners, total = self.owners.levels.items(), 0
        for cost, hosts in self._costs():
            if domains := hosts & self._one_of_each_domain:
                total += cost * sum(count * (domains & those).bit_count() for count, those in owners)
            if keyless := hosts & ~self.owners.domains.keyed:
                by_host = self._owners_by_host.levels.items()
                total += cost * sum(count * (keyless & those).bit_count() for count, those in by_host)
        return total

    def is_given_up_on(self, host: int) -> bool:
        """Return whether an owner that is counted on this host costs anything."""
        return any(hosts >> host & 1 for _, hosts in self._costs())

    def distinctions(self, source: int) -> Iterator[Mask]:
        """Yield sets of hosts. Moves from `source` to hosts that are in the same sets change the cost alike."""
        if self.term is None:
            yield self._matching
            return
        yield from (*self.owners.levels.values(), *self.peers.levels.values())
        yield from (self.owners.domains.of_host[source], self.owners.domains.keyed)
        if self._skew:
            yield from (self._skew.extent, self._skew.usable)

    def _costs(self) -> Iterator[tuple[int, Mask]]:
        """Yield what an owner costs on each set of hosts, where that is more than nothing."""
        wish, levels, itself = self.wish, self.peers.levels, self._selects_its_owners
        if isinstance(wish, HostPreference):
            yield wish.weight, ~self._matching
        elif isinstance(wish, Spread):
            assert self._skew is not None
            weight, most = 1 if wish.required else SPREAD_WEIGHT, self._skew.smallest() + wish.max_skew
            yield from ((weight * (count - most), hosts) for count, hosts in levels.items() if count > most)
            yield weight, ~self.peers.domains.keyed
        elif wish.weight < 0:
            yield from ((-wish.weight * (count - itself), hosts) for count, hosts in levels.items() if count > itself)
        elif self.peers.counts:
            is_the_only_peer = itself and len(self.peers.counts) == 1 and 1 in levels
            with_a_peer = sum(hosts for count, hosts in levels.items() if count > itself or is_the_only_peer)
            yield wish.weight, ~with_a_peer


def goals_of(ledger: Ledger, enforced: Mapping[Shape, Constraints]) -> list[Goal]:
    """Return the goals of all shapes. Call this before any VM is added. A VM that is being deleted has none."""
    owners: dict[tuple[Wish, bool, object], list[Shape]] = defaultdict(list)
    for shape in ledger.tallies_of:
        if shape.leaving:
            continue
        for wish in _wishes(shape.constraints):
            is_peer = not isinstance(wish, HostPreference) and wish.term in ledger.terms_about[shape]
            skew = Skew(wish, shape, ledger) if isinstance(wish, Spread) else None
            meaning = shape.identity.own_pool, is_peer, skew and (skew.extent, skew.usable)
            owners[wish, wish in _wishes(enforced[shape]), meaning].append(shape)
    return [Goal(wish, shapes, ledger, enforced) for (wish, _, _), shapes in owners.items()]


def preferred_group_terms(shape: Shape) -> list[Term]:
    group = shape.constraints.group
    return [Term(key, group.members) for key in group.preferred] if group else []


def _wishes(constraints: Constraints) -> tuple[Wish, ...]:
    return *constraints.spreads, *constraints.preferences, *constraints.host_preferences
