"""The time until new VMs are powered on, beside the same MachineSets in a namespace that has opted out."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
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
ROUNDS = {3: 3, 15: 5, 100: 1}
"""By the number of VMs. Three are too few to use up a small machine's cores, so they show our delay alone."""
CLUSTER = "prod"
OURS, STOCK = "ours", "stock"
INVENTORY = inventory_of({"name": "c1", "drs": "fullyAutomated", "hosts": [host(f"esx-{n}") for n in range(10)]})


def run(fraction: float) -> Iterator[Figure | Bound]:
    with sandbox_of(INVENTORY) as sandbox, closing(VCenter(sandbox.vcsim)) as vcenter:
        race = _Race(sandbox, vcenter)
        ours, stock = race.medians(1, rounds=3, governed=False)
        yield Bound(f"an ungoverned Machine, {ours:.2f} s against {stock:.2f} s, is later by", ours - stock, "s", 1)
        for vms, rounds in ROUNDS.items():
            vms = max(2, round(vms * fraction))
            yield Figure(f"until {vms} VMs are on, over stock CAPV", *race.medians(vms, rounds), "s", at_most=1.25)


class _Race:
    def __init__(self, sandbox: Sandbox, vcenter: VCenter) -> None:
        self._kube, self._vcenter, self._serials = sandbox.kube, vcenter, count()
        for namespace, labels in ((OURS, {}), (STOCK, {"capv-affinity.io/ignore": ""})):
            self._kube.apply(manifest("v1", "Namespace", None, namespace, metadata={"labels": labels}))
            self._kube.apply(template(namespace, CLUSTER, Location.first_of(INVENTORY)))
            for obj in cluster_objects(namespace, CLUSTER, sandbox.vcsim):
                self._kube.apply(obj)
        wait_for("CAPV to reach vcsim", self._are_provisioned)

    def medians(self, vms: int, rounds: int, *, governed: bool = True) -> tuple[float, float]:
        """Ours and stock, which take turns to go first."""
        seconds: dict[str, list[float]] = {OURS: [], STOCK: []}
        for turn in range(rounds):
            for namespace in (STOCK, OURS) if turn % 2 == 0 else (OURS, STOCK):
                seconds[namespace].append(self._time(namespace, vms, governed))
        return median(seconds[OURS]), median(seconds[STOCK])

    def _time(self, namespace: str, vms: int, governed: bool) -> float:
        self._clear()
        sizes = {f"pool{next(self._serials)}": min(POOL, vms - first) for first in range(0, vms, POOL)}
        began = time.time()
        for name, replicas in sizes.items():
            self._kube.apply(machine_set(namespace, CLUSTER, name, replicas, governed=governed))

        def all_on() -> list[float]:
            moments = [at for vm, at in self._vcenter.boot_times().items() if vm.rpartition("-")[0] in sizes]
            return moments if len(moments) == vms else []

        seconds = max(wait_for(f"{vms} VMs to power on", all_on, timeout=900, interval=1)) - began
        ruled = sum(len(rule.vms) for rule in self._vcenter.rules())
        if ruled != (vms if governed and namespace == OURS else 0):
            raise BenchmarkError(f"{ruled} of the {vms} VMs in namespace {namespace} are under a rule")
        return seconds

    def _clear(self) -> None:
        for pool in self._kube.items("MachineSet"):
            self._kube.delete("MachineSet", pool["metadata"]["namespace"], pool["metadata"]["name"])
        wait_for("the pools to go", lambda: not self._kube.items("Machine"), timeout=900, interval=1)

    def _are_provisioned(self) -> bool:
        clusters = self._kube.items("Cluster")
        return all(condition(cluster, "InfrastructureReady").get("status") == "True" for cluster in clusters)
