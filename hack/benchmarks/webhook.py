"""The webhook's 99th percentile while the solver is busy, beside its budget of 100 ms.

A real `capv-affinity run` faces a real apiserver and vcsim, without Cluster API's managers. So its Machines are never
cloned, and each step solves all of them. Their pools are larger than the hosts are many, and their labels keep
changing. Requests come one at a time on a connection that is kept alive, as the apiserver's do.
"""

import json
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.figure import BenchmarkError, Figure
from sandboxlib import manifests
from sandboxlib.inventory import TEMPLATE, host, inventory_of
from sandboxlib.kube import Object
from sandboxlib.objects import CAPI, CAPV, CLUSTER_NAME, cluster_objects, manifest, reference
from sandboxlib.sandbox import Sandbox
from sandboxlib.servers import apiserver_in
from sandboxlib.tools import manager_folder
from sandboxlib.waiting import wait_for

MACHINES, HOSTS, POOL, REQUESTS = 1000, 40, 50, 2000
BUDGET_MS = 100
LEAST_BUSY = 0.35
"""The deciding thread rests at least as long as it has worked, so it is never busy for more than half of the time."""

_SPEC = {"template": TEMPLATE, "datacenter": "dc1", "network": {"devices": [{"networkName": "VM Network"}]}}


def run(fraction: float) -> Iterator[Figure]:
    machines, requests = max(POOL, int(MACHINES * fraction)), max(100, int(REQUESTS * fraction))
    with _servers() as sandbox:
        _load(sandbox, machines)
        sandbox.start("controller")
        wait_for("Placements", lambda: _metric(sandbox, "machines_pending") == machines, timeout=900, interval=1)
        with _churn(sandbox, machines):
            began, worked = time.monotonic(), _metric(sandbox, "step_duration_seconds_sum")
            clone = _latencies(sandbox, "hold-clone", manifest(CAPV, "VSphereMachine", "default", "new"), requests)
            boot = _latencies(sandbox, "hold-boot", _vsphere_vm(sandbox), requests)
            busy = (_metric(sandbox, "step_duration_seconds_sum") - worked) / (time.monotonic() - began)
    if busy < LEAST_BUSY * fraction:
        raise BenchmarkError(f"the solver was busy for only {busy:.0%} of the time")
    for name, latencies in (("hold-clone", clone), ("hold-boot, with its read from the apiserver", boot)):
        what = f"{name}; solver busy {busy:.0%}, median {statistics.median(latencies):.1f} ms; 99th percentile"
        yield Figure(what, statistics.quantiles(latencies, n=100)[98], BUDGET_MS, "ms", at_most=1)


@contextmanager
def _servers() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as folder, apiserver_in(Path(folder)) as sandbox:
        hosts = [host(f"esx-{number}") for number in range(HOSTS)]
        sandbox.folder.inventory.write_text(json.dumps(inventory_of({"name": "c1", "hosts": hosts})))
        sandbox.start("vcsim")
        files = (file for name in ("capi", "capv") for file in manager_folder(name).glob("crds/*.yaml"))
        manifests.establish(sandbox.kube, manifests.read(*files))
        yield sandbox


def _load(sandbox: Sandbox, machines: int) -> None:
    objects = list(cluster_objects("default", "prod", sandbox.vcsim))
    for number in range(machines):
        name, labels = f"m-{number}", {CLUSTER_NAME: "prod", "pool": str(number // POOL)}
        term = {"topologyKey": "host", "labelSelector": {"matchLabels": {"pool": labels["pool"]}}}
        declaration = {"vmAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        held = {"labels": labels, "annotations": {"cluster.x-k8s.io/paused": "capv-affinity"}}
        governed = {"labels": labels, "annotations": {"capv-affinity.io/placement": json.dumps(declaration)}}
        spec = {"clusterName": "prod", "bootstrap": {"dataSecretName": "prod-bootstrap"}}
        infrastructure = {"infrastructureRef": reference(CAPV, "VSphereMachine", name)}
        objects.append(manifest(CAPV, "VSphereMachine", "default", name, metadata=held, spec=_SPEC))
        objects.append(manifest(CAPI, "Machine", "default", name, metadata=governed, spec=spec | infrastructure))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sandbox.kube.apply, objects))


@contextmanager
def _churn(sandbox: Sandbox, machines: int) -> Iterator[None]:
    done = threading.Event()

    def relabel() -> None:
        for turn in count():
            sandbox.kube.patch("Machine", "default", f"m-{turn % machines}", {"metadata": {"labels": {"t": str(turn)}}})
            if done.wait(0.1):
                return

    with ThreadPoolExecutor(1) as pool:
        relabelling = pool.submit(relabel)
        try:
            yield
        finally:
            done.set()
        relabelling.result()


def _vsphere_vm(sandbox: Sandbox) -> Object:
    """What CAPV would create for the first Machine, once that has been let through."""

    def location() -> str | None:
        owner = sandbox.kube.get("VSphereMachine", "default", "m-0") or {}
        return str(owner["metadata"].get("annotations", {}).get("capv-affinity.io/location", ""))

    spec = _SPEC | json.loads(wait_for("m-0 to be let through", location))
    owners = [{"apiVersion": CAPV, "kind": "VSphereMachine", "name": "m-0"}]
    return manifest(CAPV, "VSphereVM", "default", "new", metadata={"ownerReferences": owners}, spec=spec)


def _latencies(sandbox: Sandbox, hook: str, obj: Object, requests: int) -> list[float]:
    """In milliseconds."""
    port, authority = sandbox.folder.settings.ports["controller-webhook"], str(sandbox.folder.pki / "ca.crt")
    latencies = []
    with urllib3.HTTPSConnectionPool("127.0.0.1", port, ca_certs=authority, retries=False, timeout=30) as connection:
        for _ in range(requests):
            began = time.perf_counter()
            answer = connection.request("POST", f"/{hook}", json={"request": {"uid": "1", "object": obj}})
            latencies.append((time.perf_counter() - began) * 1000)
            if answer.status != 200 or "patch" not in answer.json()["response"]:
                raise BenchmarkError(f"{hook} answered {answer.status}: {answer.data.decode()}")
            time.sleep(0.01)
    return latencies


def _metric(sandbox: Sandbox, name: str) -> float:
    url = f"http://{sandbox.folder.settings.address('controller-metrics')}/metrics"
    families = text_string_to_metric_families(urllib3.request("GET", url, timeout=30).data.decode())
    return float(sum(s.value for family in families for s in family.samples if s.name == f"capv_affinity_{name}"))
