"""Batches that are too large to search whole, beside HiGHS. They use the terms for which order is immaterial."""

from collections import Counter
from dataclasses import replace
from itertools import combinations_with_replacement
from random import Random

import highspy
import pytest

from tests.oracles import exhaustive, reference
from tests.oracles.cases import TIERS, seeds
from tests.oracles.reference import RACK, REQUIRED
from tests.scenario import Host, Scenario, Vm, plan


def crowded(seed):
    """New VMs that ask for about as much memory as there is."""
    rng = Random(seed)
    hosts = [
        Host(f"h{n}", memory=rng.choice([12, 16, 24]), tags={"rack": rng.choice("1234")})
        for n in range(rng.randint(6, 14))
    ]
    vms = []
    while sum(vm.memory for vm in vms) < 0.9 * sum(host.memory for host in hosts):
        layers = [{"capacity": {"memoryOvercommit": 1}}]
        if rng.random() < 0.6:
            others = {"labelSelector": {"matchLabels": {"tier": rng.choice(TIERS)}}} if rng.random() < 0.3 else {}
            layers.append({"vmAntiAffinity": {REQUIRED: [{"topologyKey": rng.choice(["host"] * 4 + [RACK])} | others]}})
        if rng.random() < 0.3:
            racks = {"matchExpressions": [{"key": RACK, "operator": "In", "values": rng.sample("1234", 2)}]}
            layers.append({"hostAffinity": {REQUIRED: {"hostSelectorTerms": [racks]}}})
        labels, memory = {"tier": rng.choice(TIERS)}, rng.choice([3, 4, 5, 6, 8])
        kind = Vm("", f"pool{len(vms)}", tuple(layers), labels=labels, memory=memory)
        vms += [replace(kind, name=f"{kind.pool}-{n}") for n in range(rng.randint(2, 7))]
    return Scenario(hosts, vms)


def most_that_fit(scenario):
    model = highspy.Highs()
    model.silent()
    model.setOptionValue("threads", 1)
    kinds, replicas = {vm.pool: vm for vm in scenario.vms}, Counter(vm.pool for vm in scenario.vms)
    count = {
        (pool, host.name): model.addIntegral(ub=replicas[pool] * reference.suits(vm, host))
        for pool, vm in kinds.items()
        for host in scenario.hosts
    }
    for pool in kinds:
        model.addConstr(model.qsum(count[pool, host.name] for host in scenario.hosts) <= replicas[pool])
    for host in scenario.hosts:
        model.addConstr(model.qsum(count[pool, host.name] * vm.memory for pool, vm in kinds.items()) <= host.memory)
    for one, other in combinations_with_replacement(kinds, 2):
        for key in sorted(reference.keys_that_part(kinds[one], kinds[other])):
            for domain in sorted({reference.label(host, key) for host in scenario.hosts}):
                inside = [host.name for host in scenario.hosts if reference.label(host, key) == domain]
                left, right = (model.qsum(count[pool, host] for host in inside) for pool in (one, other))
                if one == other:
                    model.addConstr(left <= 1)
                else:
                    is_left = model.addBinary()
                    model.addConstr(left <= replicas[one] * is_left)
                    model.addConstr(right <= replicas[other] * (1 - is_left))
    model.maximize(model.qsum(count.values()))
    assert model.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return round(model.getObjectiveValue())


@pytest.mark.parametrize("seed", [seed for chunk in seeds(4) for seed in chunk])
def test_a_plan_is_valid_and_places_the_most_unless_it_says_that_the_budget_was_spent(seed):
    scenario = crowded(seed)

    output = plan(scenario)

    seats, most = exhaustive.seats_in(scenario, output), most_that_fit(scenario)
    is_proven = not any("budget" in (row["reason"] or "") for row in output["placements"])
    print(f"{len(scenario.vms)} VMs, {most} fit, {len(seats)} placed, {'proven' if is_proven else 'budget spent'}")
    assert all(reference.suits(seat.vm, seat.host) for seat in seats)
    assert all(reference.passes(scenario, seat, seats[:index]) for index, seat in enumerate(seats))
    assert most - (0 if is_proven else 1) <= len(seats) <= most
