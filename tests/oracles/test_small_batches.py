"""On small cases, `plan` is valid, places as many as any assignment does, and knows that it has."""

import pytest

from tests.oracles import exhaustive
from tests.oracles.cases import Cases, seeds
from tests.scenario import plan


@pytest.mark.parametrize("chunk", seeds(400), ids=str)
def test_a_plan_is_valid_and_no_assignment_is_better(chunk):
    for seed in chunk:
        scenario = Cases(seed).scenario()

        output = plan(scenario)

        seats = exhaustive.seats_in(scenario, output)
        assert exhaustive.is_valid(scenario, seats), f"seed {seed}"
        if left_out := [row["reason"] for row in output["placements"] if not row["host"]]:
            assert {seat.vm.name for seat in seats} == exhaustive.best(scenario), f"seed {seed}"
            assert not any("budget" in reason for reason in left_out), f"seed {seed}"
