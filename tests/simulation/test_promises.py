"""SIMULATION_RUNS asks for more runs than the quick slice."""

import os

import pytest

from capv_affinity.controller.writer import Writer
from capv_affinity.reconcile import gates
from capv_affinity.reconcile.attempts import Attempts
from capv_affinity.reconcile.rulebook import Rulebook
from capv_affinity.server import admission
from tests.simulation.simulation import Simulation

RUNS = int(os.environ.get("SIMULATION_RUNS", "40"))


@pytest.mark.parametrize("seed", range(RUNS))
def test_the_promises_hold_through_crashes_lost_replies_and_stale_caches(seed):
    Simulation(seed).run()


def forget_what_is_in_flight(monkeypatch):
    monkeypatch.setattr(Attempts, "in_flight", lambda *_: {})


def let_capv_drop_the_hold(monkeypatch):
    monkeypatch.setattr(admission, "keep_holding", lambda *_: [])


def boot_before_the_rules(monkeypatch):
    monkeypatch.setattr(Rulebook, "_waiting_on", lambda *_: frozenset())


def trust_the_policy_cache(monkeypatch):
    monkeypatch.setattr(Writer, "_holds", lambda *_: True)


def leave_claims_behind(monkeypatch):
    monkeypatch.setattr(gates, "tidy_claims", lambda _: [])


@pytest.mark.parametrize(
    "sabotage",
    [
        forget_what_is_in_flight,
        let_capv_drop_the_hold,
        boot_before_the_rules,
        trust_the_policy_cache,
        leave_claims_behind,
    ],
)
def test_the_simulation_catches_a_controller_that_is_wrong(sabotage, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError):
        all(Simulation(seed).run() for seed in range(300))
