"""The whole `plan` process for 5,000 VMs on 500 hosts, beside kube-scheduler's algorithm for as many Pods.

kube-scheduler runs with its default profile, and reports its own time: filtering and scoring, without the queue,
binding or the apiserver. Its bindings go on meanwhile, so on a machine with few cores they slow it down.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from urllib3.exceptions import HTTPError

from benchmarks.figure import BenchmarkError, Figure
from benchmarks.planning import cost_of_plan
from benchmarks.workload import HOST_CPUS, POOL_SIZE, VM_CPUS, Term, Workload
from sandboxlib.kube import Object
from sandboxlib.kube_scheduler import kube_scheduler
from sandboxlib.waiting import wait_for

_NAMESPACE = "fleet"
_SECONDS = "scheduler_scheduling_algorithm_duration_seconds_sum"
_SCHEDULED = 'scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"}'


def run(fraction: float) -> Iterator[Figure]:
    for term in Term:
        workload = Workload.of(term, fraction)
        what = f"{term.value}, {workload.vms:,} VMs, kube-scheduler's algorithm over plan"
        yield Figure(what, _algorithm_seconds(workload), cost_of_plan(workload).seconds, "s", at_least=20)


def _algorithm_seconds(workload: Workload) -> float:
    with TemporaryDirectory() as folder, kube_scheduler(Path(folder)) as scheduler:
        scheduler.add_namespace(_NAMESPACE)
        scheduler.create("Node", (_node(name, rack) for name, rack in workload.racks.items()))
        scheduler.create("Pod", (_pod(workload.term, pool, n) for pool in workload.pools for n in range(POOL_SIZE)))
        scheduler.start({})

        def all_are_bound() -> bool:
            if not scheduler.process.running():
                raise BenchmarkError(f"kube-scheduler ended. {scheduler.process.tail()}")
            return scheduler.metrics().get(_SCHEDULED, 0) >= workload.vms

        wait_for("kube-scheduler to bind every Pod", all_are_bound, timeout=900, interval=2, tolerate=(HTTPError,))
        seconds, pods = scheduler.metrics()[_SECONDS], scheduler.kube.items("Pod")
    workload.check("kube-scheduler", ((pod["metadata"]["name"], pod["spec"].get("nodeName")) for pod in pods))
    return seconds


def _node(name: str, rack: str) -> Object:
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "rack": rack}},
        "status": {"allocatable": {"cpu": HOST_CPUS, "memory": "512Gi", "pods": 110}},
    }


def _pod(term: Term, pool: str, number: int) -> Object:
    peers = {"labelSelector": {"matchLabels": {"pool": pool}}}
    host = peers | {"topologyKey": "kubernetes.io/hostname"}
    spread = peers | {"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    wish = {"weight": 100, "podAffinityTerm": host}
    terms: dict[Term, Object] = {
        Term.REQUIRED: {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [host]}}},
        Term.PREFERRED: {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}},
        Term.SPREAD: {"topologySpreadConstraints": [spread]},
    }
    return {
        "metadata": {"name": f"{pool}-{number}", "namespace": _NAMESPACE, "labels": {"pool": pool}},
        "spec": {"containers": [{"name": "vm", "image": "vm", "resources": {"requests": {"cpu": VM_CPUS}}}]}
        | terms[term],
    }
