"""What `rebalance` may do, by plain counting and without any of the product's code."""

from collections import Counter
from typing import NamedTuple


class Wish(NamedTuple):
    kind: str
    """apart, together, host, spread or softSpread."""
    key: str
    """host or rack."""
    number: int
    """The weight, or a spread's maxSkew."""
    about: str
    """The `tier` of the peers, or the name of the preferred domain."""


class Kind(NamedTuple):
    """The VMs of one pool."""

    name: str
    tier: str
    wishes: tuple[Wish, ...]
    must_be_apart: bool = False


class Judge:
    """`racks` has each host's rack, and `kinds` each VM's Kind. A layout has each VM's host."""

    def __init__(self, racks, kinds, usable=None):
        self.racks, self.kinds, self.usable = racks, kinds, racks.keys() if usable is None else usable

    def domain(self, key, host):
        return host if key == "host" else self.racks[host]

    def peers(self, wish, layout):
        return Counter(self.domain(wish.key, host) for vm, host in layout.items() if self.kinds[vm].tier == wish.about)

    def excess(self, wish, vm, layout):
        peers = self.peers(wish, layout)
        smallest = min(peers[self.domain(wish.key, host)] for host in self.usable)
        return max(0, peers[self.domain(wish.key, layout[vm])] - smallest - wish.number)

    def cost(self, wish, vm, layout):
        here = self.domain(wish.key, layout[vm])
        if wish.kind in ("spread", "softSpread"):
            return self.excess(wish, vm, layout) * (1 if wish.kind == "spread" else 100)
        if wish.kind == "host":
            return wish.number * (here != wish.about)
        others = self.peers(wish, {other: host for other, host in layout.items() if other != vm})
        return wish.number * (others[here] if wish.kind == "apart" else bool(others) and not others[here])

    def costs(self, layout):
        costs = Counter()
        for vm in layout:
            for wish in self.kinds[vm].wishes:
                costs[self.kinds[vm].name, wish] += self.cost(wish, vm, layout)
        return costs

    @staticmethod
    def total(costs, pool=None):
        own = [(wish.kind == "spread", cost) for (name, wish), cost in costs.items() if pool in (None, name)]
        return sum(cost for required, cost in own if required), sum(cost for required, cost in own if not required)

    def why_not(self, layout, vm, host):
        """Why a move is not an improvement, or None if it is one."""
        kind, moved = self.kinds[vm], layout | {vm: host}
        if host not in self.usable or not any(self.cost(wish, vm, layout) for wish in kind.wishes):
            return "the host is unusable, or the VM gives nothing up"
        if kind.must_be_apart and any(self.kinds[other] == kind and at == host for other, at in layout.items()):
            return "it violates required anti-affinity"
        others = {other: at for other, at in layout.items() if other != vm}
        for wish in (wish for wish in kind.wishes if wish.kind == "spread"):
            peers = self.peers(wish, others)
            smallest = min(peers[self.domain(wish.key, each)] for each in self.usable)
            if peers[self.domain(wish.key, host)] + (kind.tier == wish.about) - smallest > wish.number:
                return "its required spread rules the host out"
        before, after = self.costs(layout), self.costs(moved)
        if any(self.total(after, pool) >= self.total(before, pool) for pool in (None, kind.name)):
            return "its own pool, or all pools together, gain nothing"
        kept = ("spread",) if self.total(after)[0] < self.total(before)[0] else ("spread", "softSpread")
        if any(wish.kind in kept and cost > before[name, wish] for (name, wish), cost in after.items()):
            return "a spread gets worse"
        return None

    def improvements(self, layout, movable):
        return [(vm, host) for vm in movable for host in self.racks if not self.why_not(layout, vm, host)]

    def best(self, layout, movable):
        """The lowest cost that improvements can reach and the fewest that do, found by trying every series."""
        level, moves, best = {tuple(layout.items())}, 0, (self.total(self.costs(layout)), 0)
        seen = set(level)
        while level:
            layouts, moves = list(map(dict, level)), moves + 1
            after = (each | {vm: host} for each in layouts for vm, host in self.improvements(each, movable))
            level = {tuple(each.items()) for each in after} - seen
            seen |= level
            best = min([best, *((self.total(self.costs(dict(each))), moves) for each in level)])
        return best


def random_wishes(rng, tier, tiers):
    def wish():
        kind = rng.choice(["apart", "apart", "apart", "together", "host", "spread", "spread", "softSpread"])
        key = rng.choice(["host", "host", "rack"])
        if kind == "host":
            return Wish(kind, "rack", rng.choice([10, 50]), rng.choice(["r1", "r2"]))
        number = rng.choice([1, 1, 2]) if kind in ("spread", "softSpread") else rng.choice([10, 50, 100])
        return Wish(kind, key, number, rng.choice([tier, tier, *tiers]))

    return tuple(dict.fromkeys(wish() for _ in range(rng.choice([1, 1, 2, 3]))))
