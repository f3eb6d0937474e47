"""SIMULATION_RUNS and SIMULATION_FIRST work as in test_promises.py."""

import os

import pytest

from capv_affinity.placement.rebalance import turns
from capv_affinity.placement.rebalance.drs import LastingGains
from capv_affinity.policy.windows import Windows
from capv_affinity.providers.capv import reader
from capv_affinity.scheduler.imbalance import Imbalance
from capv_affinity.scheduler.rebalancing import Rebalancer
from tests.simulation.rebalancing import Rebalancing

FIRST = int(os.environ.get("SIMULATION_FIRST", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SIMULATION_RUNS", "10")))
CHANGE = Rebalancer._change


@pytest.mark.parametrize("seed", SEEDS)
def test_every_move_is_an_improvement_at_an_allowed_time_and_the_fleet_comes_to_rest(seed):
    Rebalancing(seed).run()


FAULTS = {
    "moves for no gain": (8, "is rebalanced from", Rebalancer, "_change", lambda *a: CHANGE(*a) or Imbalance(0, -1)),
    "ignores windows": (3, "outside its window", Windows, "of", lambda _: Windows()),
    "ignores the annotation": (7, "against its annotation", reader, "is_not_to_be_disrupted", lambda _: False),
    "fights DRS": (12, "it fights DRS", LastingGains, "__call__", lambda *_: -1),
    "never begins": (5, "rebalance waits", turns.Turns, "_next_move", lambda *_: None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_simulation_catches_a_controller_that(fault, monkeypatch):
    first, complaint, *patch = FAULTS[fault]
    monkeypatch.setattr(*patch)

    caught = next((seed for seed in range(first, first + 300) if complaint in failure_of(seed)), None)

    assert caught is not None
    monkeypatch.undo()
    assert failure_of(caught) == ""


def failure_of(seed):
    try:
        Rebalancing(seed).run()
    except AssertionError as error:
        return repr(error)
    return ""
