"""SIMULATION_RUNS asks for more patch nights than the quick slice, and SIMULATION_FIRST for other seeds."""

import os

import pytest

from tests.simulation.patch_night.fleet import WAYS
from tests.simulation.patch_night.night import PatchNight
from tests.simulation.patch_night.people import CUES, STEPS
from tests.simulation.patch_night.search import nights, plans

FIRST = int(os.environ.get("SIMULATION_FIRST", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SIMULATION_RUNS", "25")))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_through_a_patch_night(seed):
    PatchNight(seed).run()


def at_each_step(trouble, steps=STEPS, marks=pytest.mark.long):
    return [pytest.param(trouble, step, marks=marks) for step in steps]


@pytest.mark.parametrize(
    ("trouble", "step"),
    [
        *at_each_step("crash", STEPS[:4], marks=()),
        *at_each_step("crash", STEPS[4:]),
        *at_each_step("cancel"),
        *at_each_step("enter_host"),
        *at_each_step("delete"),
        *at_each_step("remove_field"),
        *at_each_step("opt_out"),
        *at_each_step("roll_out"),
        *at_each_step("fail_host"),
        *at_each_step("kill_workload_cluster"),
    ],
)
def test_some_seed_has_the_trouble_strike_at_the_step(trouble, step):
    assert any((trouble, step) in night.run().reached for night in nights(plans(trouble, step)))


def declares(way):
    return lambda night: any(pool.ways and pool.ways[0] == way for pool in night.pools)


RARE_STATES = {
    **{trouble: plans(trouble) for trouble in CUES},
    **{way: declares(way) for way in WAYS},
    "a member goes down": declares("Shutdown"),
    "a budget refuses": plans("block_drain"),
    "the controller evicts itself": plans("run_controller_there"),
    "a health check replaces a Machine": plans("freeze_peer"),
    "two hosts at once": plans("enter_host"),
    "a host cannot be emptied": declares("Migrate"),
}


@pytest.mark.long
@pytest.mark.parametrize("state", RARE_STATES)
def test_some_seed_reaches(state):
    assert any(state in night.run().reached for night in nights(RARE_STATES[state]))
