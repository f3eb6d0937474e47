"""The time until new VMs are powered on, beside the same MachineSets in a namespace that has opted out.

A sandbox slows down with each VM that it has had, so neither side inherits one: each round of each gets its own.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from math import ceil
from statistics import median

from benchmarks.figure import BenchmarkError, Bound, Figure
from benchmarks.stage import machine_set, sandbox_of, template
from sandboxlib.inventory import Location, host, inventory_of
from sandboxlib.kube import condition
from sandboxlib.objects import cluster_objects, manifest
from sandboxlib.sandbox import Sandbox
from sandboxlib.vcenter import VCenter
from sandboxlib.waiting import wait_for

POOL = 5
ROUNDS = 3
VMS = (3, 15, 100)
"""Three are too few to use up a small machine's cores, so they show our delay alone."""
NAMESPACE, CLUSTER = "team", "prod"
INVENTORY = inventory_of({"name": "c1", "drs": "fullyAutomated", "hosts": [host(f"esx-{n}") for n in range(10)]})


def run(fraction: float) -> Iterator[Figure | Bound]:
    sizes = [max(2, round(vms * fraction)) for vms in VMS]
    turns = range(ceil(ROUNDS * fraction))
    rounds = [(_round(sizes, opted_out=False), _round(sizes, opted_out=True)) for _ in turns]
    ours, stock = (list(zip(*side, strict=True)) for side in zip(*rounds, strict=True))
    later = median(ours[0]) - median(stock[0])
    yield Bound(f"an ungoverned Machine, {_range(ours[0])} against {_range(stock[0])}, is later by", later, "s", 1)
    for vms, mine, theirs in zip(sizes, ours[1:], stock[1:], strict=True):
        what = f"until {vms} VMs are on, {_range(mine)} over {_range(theirs)} opted out"
        yield Figure(what, median(mine), median(theirs), "s", at_most=1.25)


def _range(seconds: Sequence[float]) -> str:
    return f"{min(seconds):.1f} to {max(seconds):.1f} s"


def _round(sizes: Sequence[int], *, opted_out: bool) -> list[float]:
    """The seconds for one Machine that declares nothing, and then for each size."""
    with sandbox_of(INVENTORY) as sandbox, closing(VCenter(sandbox.vcsim)) as vcenter:
        team = _Team(sandbox, vcenter, opted_out)
        team.boot(2)  # pays for logins and cold caches
        return [team.boot(1, declares=False), *map(team.boot, sizes)]


class _Team:
    def __init__(self, sandbox: Sandbox, vcenter: VCenter, opted_out: bool) -> None:
        self._kube, self._vcenter, self._opted_out, self._serials = sandbox.kube, vcenter, opted_out, count()
        labels = {"capv-affinity.io/ignore": ""} if opted_out else {}
        self._kube.apply(manifest("v1", "Namespace", None, NAMESPACE, metadata={"labels": labels}))
        self._kube.apply(template(NAMESPACE, CLUSTER, Location.first_of(INVENTORY)))
        for obj in cluster_objects(NAMESPACE, CLUSTER, sandbox.vcsim):
            self._kube.apply(obj)

    def boot(self, vms: int, *, declares: bool = True) -> float:
        """From applying the MachineSets to the last power-on that vCenter records."""
        wait_for("what came before to settle", self._is_settled, timeout=300, interval=1)
        pools = {f"pool{next(self._serials)}": min(POOL, vms - first) for first in range(0, vms, POOL)}
        began = time.time()
        for name, replicas in pools.items():
            self._kube.apply(machine_set(NAMESPACE, CLUSTER, name, replicas, governed=declares))

        def all_on() -> dict[str, float]:
            boots = {vm: at for vm, at in self._vcenter.boot_times().items() if vm.rpartition("-")[0] in pools}
            return boots if len(boots) == vms else {}

        boots = wait_for(f"{vms} VMs to power on", all_on, timeout=900, interval=2)
        ruled = sum(len(rule.vms & boots.keys()) for rule in self._vcenter.rules())
        if ruled != (vms if declares and not self._opted_out else 0):
            raise BenchmarkError(f"{ruled} of the {vms} VMs are under a rule")
        return max(boots.values()) - began

    def _is_settled(self) -> bool:
        clusters, machines = self._kube.items("Cluster"), self._kube.items("Machine")
        is_provisioned = all(condition(cluster, "InfrastructureReady").get("status") == "True" for cluster in clusters)
        return is_provisioned and all(machine.get("status", {}).get("phase") == "Running" for machine in machines)
