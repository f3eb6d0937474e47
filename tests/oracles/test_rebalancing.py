"""The search for rebalancing moves against brute force. REBALANCING_CASES asks for more cases."""

import os
import random
from collections import Counter

import pytest

from capv_affinity.scheduler import rebalancing
from capv_affinity.scheduler.constraints import (
    Constraints,
    HostPreference,
    HostTerms,
    Identity,
    Peers,
    Preference,
    Spread,
    Term,
)
from capv_affinity.scheduler.model import Eligibility, Shape, Vm
from capv_affinity.scheduler.rebalancing import Mover, Rebalancer
from capv_affinity.scheduler.selectors import Requirement
from capv_affinity.scheduler.topology import HOSTNAME, Host, Topology
from tests.oracles.balance import Judge, Kind, Wish, random_wishes

CASES = int(os.environ.get("REBALANCING_CASES", "60"))
HARD = (168, 351, 447, 499, 565, 850)
"""In these cases, the move that gains most is not the best one to begin with."""
KEYS = {"host": HOSTNAME, "rack": "rack"}


def random_case(seed):
    rng = random.Random(seed)
    racks = dict(enumerate(["r1", "r2", *rng.choices(["r1", "r2", "r3"], k=rng.randint(1, 2))]))
    tiers = "ab"[: rng.randint(1, 2)]
    pools = [Kind(tier, tier, random_wishes(rng, tier, tiers), rng.random() < 0.1) for tier in tiers]
    kinds = {f"vm{number}": rng.choice(pools) for number in range(rng.randint(3, 5))}
    crowded = rng.sample(sorted(racks), 2)
    layout = {vm: rng.choice([*crowded, crowded[0]]) for vm in kinds}
    return Judge(racks, kinds), layout, [vm for vm in kinds if rng.random() < 0.9]


def shape_of(kind, topology):
    def term(wish):
        return Term(KEYS[wish.key], Peers("ns", selector=(Requirement("tier", "In", (wish.about,)),)))

    def of(*kinds):
        return (wish for wish in kind.wishes if wish.kind in kinds)

    me = Identity("ns", "prod", kind.name, {"tier": kind.tier})
    constraints = Constraints(
        apart=(Term(HOSTNAME, me.own_pool),) * kind.must_be_apart,
        preferences=tuple(Preference(w.number * (-1) ** (w.kind == "apart"), term(w)) for w in of("apart", "together")),
        spreads=tuple(Spread(term(w), w.number, required=w.kind == "spread") for w in of("spread", "softSpread")),
        host_preferences=tuple(
            HostPreference(w.number, HostTerms(((Requirement("rack", "In", (w.about,)),),))) for w in of("host")
        ),
    )
    return Shape(me, constraints, Eligibility(topology.everywhere, (), 0, topology.everywhere, topology.everywhere))


def play(judge, layout, movable):
    """Plan anew before each move, as the controller does. Return the layouts, the first included."""
    topology = Topology([Host(f"h{i}", {HOSTNAME: f"h{i}", "rack": rack}) for i, rack in judge.racks.items()])
    movers = {kind: Mover(shape_of(kind, topology)) for kind in dict.fromkeys(judge.kinds.values())}
    enforced, layouts = {mover.shape: mover.shape.constraints for mover in movers.values()}, [layout]
    while True:
        vms = [Vm(vm, movers[judge.kinds[vm]].shape, host) for vm, host in layout.items()]
        seats = [(movers[judge.kinds[vm]], layout[vm]) for vm in movable]
        if (found := Rebalancer(topology, vms, enforced).next_move(seats)) is None:
            return layouts
        vm, host = movable[found[0]], found[1]
        assert judge.why_not(layout, vm, host) is None
        layouts.append(layout := layout | {vm: host})


def outcomes(seeds):
    for seed in seeds:
        judge, layout, movable = random_case(seed)
        layouts = play(judge, layout, movable)
        yield seed, (judge.total(judge.costs(layouts[-1])), len(layouts) - 1), judge.best(layout, movable)


def test_it_reaches_the_lowest_cost_in_the_fewest_moves():
    results = list(outcomes({*range(CASES), *HARD}))

    assert [(seed, ours, best) for seed, ours, best in results if ours != best] == []
    assert sum(moves > 1 for _, (_, moves), _ in results) > CASES // 5


def test_brute_force_catches_a_search_that_only_takes_the_largest_gain(monkeypatch):
    monkeypatch.setattr(rebalancing, "STEPS", 0)

    assert all(ours > best for _, ours, best in outcomes(HARD))


@pytest.mark.parametrize("kind", ["apart", "spread", "softSpread"])
def test_a_pool_too_large_to_search_is_still_evened_out_in_the_fewest_moves(kind, monkeypatch):
    monkeypatch.setattr(rebalancing, "STEPS", 100)
    pool = Kind("a", "a", (Wish(kind, "host", 1, "a"),))
    layout = {f"vm{number}": number % 2 for number in range(24)}

    layouts = play(Judge(dict.fromkeys(range(8), "r1"), dict.fromkeys(layout, pool)), layout, list(layout))

    assert (len(layouts) - 1, set(Counter(layouts[-1].values()).values())) == (18, {3})
