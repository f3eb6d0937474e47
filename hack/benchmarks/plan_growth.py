"""The time and peak memory of `plan` for 50,000 VMs on 5,000 hosts, beside a tenth of that."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.figure import Figure
from benchmarks.planning import cost_of_plan
from benchmarks.workload import Term, Workload


def run(fraction: float) -> Iterator[Figure]:
    for term in Term:
        workload = Workload.of(term, fraction)
        small, large = cost_of_plan(workload), cost_of_plan(replace(workload, hosts=10 * workload.hosts))
        what = f"{term.value}, plan for {10 * workload.vms:,} VMs over {workload.vms:,}"
        yield Figure(f"{what}, time", large.seconds, small.seconds, "s", at_most=12)
        yield Figure(f"{what}, peak memory", large.megabytes, small.megabytes, "MB", at_most=12)
