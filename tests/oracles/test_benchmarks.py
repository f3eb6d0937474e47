"""The benchmarks of `plan` still run. At this size their figures mean nothing, so no goal is asked for."""

import subprocess

import pytest

from benchmarks.figure import BenchmarkError
from benchmarks.workload import Term, Workload
from sandboxlib import ROOT


@pytest.mark.long
def test_each_comparison_gives_a_figure():
    command = [ROOT / "hack/benchmark", "plan-speed", "plan-growth", "--fraction", "0.04"]

    result = subprocess.run(command, capture_output=True, text=True)

    assert (result.stderr, result.stdout.count("(goal: ")) == ("", 9)


@pytest.mark.parametrize(
    ("term", "host_of", "complaint"),
    [
        (Term.PREFERRED, lambda pool, vm: None, "placed 0 of 200"),
        (Term.PREFERRED, lambda pool, vm: "esx-0", "broke the CPU ceiling"),
        (Term.REQUIRED, lambda pool, vm: f"esx-{pool}", "broke the required anti-affinity"),
        (Term.SPREAD, lambda pool, vm: f"esx-{pool}", "broke the spread"),
    ],
)
def test_a_wrong_answer_is_not_timed(term, host_of, complaint):
    placements = [(f"pool{pool}-{vm}", host_of(pool, vm)) for pool in range(20) for vm in range(10)]

    with pytest.raises(BenchmarkError, match=complaint):
        Workload(term, 20).check("plan", placements)
