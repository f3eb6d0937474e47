"""SIMULATION_RUNS asks for more patch nights than the quick slice, and SIMULATION_FIRST for other seeds."""

import os

import pytest

from tests.simulation.patch_night.night import PatchNight

FIRST = int(os.environ.get("SIMULATION_FIRST", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SIMULATION_RUNS", "25")))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_through_a_patch_night(seed):
    PatchNight(seed).run()
