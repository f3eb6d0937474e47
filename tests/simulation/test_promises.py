"""SIMULATION_RUNS asks for more runs than the quick slice, and SIMULATION_FIRST for other seeds."""

import os

import pytest

from capv_affinity.api.declaration import Declaration
from tests.simulation.all_terms import AllTerms
from tests.simulation.day_two import DayTwo
from tests.simulation.never_worse import NeverWorse
from tests.simulation.node_labels import Labelled
from tests.simulation.patch_night.night import PatchNight
from tests.simulation.rebalancing import Rebalancing
from tests.simulation.simulation import Simulation

FIRST = int(os.environ.get("SIMULATION_FIRST", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SIMULATION_RUNS", "25")))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_through_crashes_lost_replies_and_stale_caches(seed):
    Simulation(seed).run()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_through_rollouts_maintenance_drs_and_ha(seed):
    DayTwo(seed).run()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_site_is_worse_off_for_odd_hosts_refusals_volumes_outages_or_a_bad_tenant(seed):
    NeverWorse(seed).run()


@pytest.mark.parametrize("seed", sorted({*SEEDS, 199, 1206, 4881, 7178}))  # These seeds reach rare states.
def test_every_term_keeps_its_promises_through_day_two(seed):
    AllTerms(seed).run()


def test_the_pools_declare_every_field_of_the_language():
    def fields_in(value):
        if isinstance(value, dict):
            return set(value).union(*map(fields_in, value.values()))
        return set().union(*map(fields_in, value)) if isinstance(value, list) else set()

    schema = Declaration.model_json_schema(by_alias=True)
    language = {name for model in (schema, *schema["$defs"].values()) for name in model.get("properties", ())}

    declared = fields_in([pool.declaration for seed in range(300) for pool in Labelled(seed).pools])
    declared |= fields_in([pool.declaration for seed in range(20) for pool in Rebalancing(seed).pools])
    declared |= fields_in([pool.declaration for seed in range(20) for pool in PatchNight(seed).pools])

    assert language - declared == set()
