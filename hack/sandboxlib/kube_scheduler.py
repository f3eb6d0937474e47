"""The real kube-scheduler beside an apiserver of its own, for the tests and benchmarks that compare us with it."""

import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import urllib3

from sandboxlib.kube import Object
from sandboxlib.process import Process
from sandboxlib.sandbox import Sandbox
from sandboxlib.servers import apiserver_in
from sandboxlib.tools import kubernetes_binary

_PORT = "controller-health"  # nothing else has a use for it here


class KubeScheduler:
    """There is no kubelet, so a Pod that is bound never starts, and one that is deleted never ends."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.kube, self._folder = sandbox.kube, sandbox.folder
        self.process = Process(sandbox.folder, "kube-scheduler")

    def add_namespace(self, name: str) -> None:
        self.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.kube.request("POST", self.kube.path("ServiceAccount", name), {"metadata": {"name": "default"}})

    def create(self, kind: str, objects: Iterable[Object]) -> None:
        def post(obj: Object) -> None:
            self.kube.request("POST", self.kube.path(kind, obj["metadata"].get("namespace")), obj)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(post, objects))

    def start(self, settings: Object) -> None:
        """It lists everything before its first decision, so it sees all that has been created by now."""
        config = self._folder.state / "kube-scheduler.json"
        base = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self._folder.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
        }
        config.write_text(json.dumps(base | settings))
        flags = [
            f"--config={config}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self._folder.settings.ports[_PORT]}",
            f"--tls-cert-file={self._folder.pki / 'tls.crt'}",
            f"--tls-private-key-file={self._folder.pki / 'tls.key'}",
            "--authorization-always-allow-paths=/metrics",
        ]
        self.process.spawn([kubernetes_binary("kube-scheduler"), *flags], {})

    def metrics(self) -> dict[str, float]:
        """By name, with the labels as Prometheus writes them."""
        with urllib3.PoolManager(ca_certs=str(self._folder.pki / "ca.crt"), retries=False, timeout=30) as pool:
            text = pool.request("GET", f"https://{self._folder.settings.address(_PORT)}/metrics").data.decode()
        samples = (line.rpartition(" ") for line in text.splitlines() if line.startswith("scheduler_"))
        return {name: float(value) for name, _, value in samples}


@contextmanager
def kube_scheduler(path: Path) -> Iterator[KubeScheduler]:
    """The apiserver is ready and empty. The scheduler waits for `start`."""
    with apiserver_in(path) as sandbox:
        scheduler = KubeScheduler(sandbox)
        try:
            yield scheduler
        finally:
            scheduler.process.stop(grace=0)
