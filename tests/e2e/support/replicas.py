"""Controllers that a test starts itself, in the place of the sandbox's."""

import os
import subprocess
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from sandboxlib import commands
from sandboxlib.folder import free_address
from sandboxlib.sandbox import Sandbox
from sandboxlib.waiting import wait_for
from tests.e2e.support.front import Front


class Replica(subprocess.Popen):
    def __init__(self, command: list, environment: dict[str, str], log: Path) -> None:
        self._health, self._metrics, self._log = free_address(), free_address(), log
        listeners = [f"--health-addr={self._health}", f"--metrics-addr={self._metrics}"]
        with log.open("w") as output:
            super().__init__([*command, *listeners], env=os.environ | environment, stderr=output)

    def log(self) -> str:
        return self._log.read_text()

    def ready(self) -> "Replica":
        def answers() -> bool:
            assert self.poll() is None, self.log()
            return urllib3.request("GET", f"http://{self._health}/readyz", retries=False, timeout=30).status == 200

        wait_for("a replica to be ready", answers, tolerate=(urllib3.exceptions.HTTPError,))
        return self

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        text = urllib3.request("GET", f"http://{self._metrics}/metrics", retries=False, timeout=30).data.decode()
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return sum(s.value for s in samples if s.name == f"capv_affinity_{name}" and labels.items() <= s.labels.items())


class Replicas:
    """Each runs as the shipped service account."""

    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        self._sandbox, self._folder = sandbox, folder
        self._started: list[Replica] = []
        self._fronts: list[Front] = []
        sandbox.stop("controller")

    def front(self) -> Front:
        self._fronts.append(Front(self._sandbox.folder, self._folder / f"front-{len(self._fronts)}.kubeconfig"))
        return self._fronts[-1]

    def start(
        self, *options: str, behind: Front | None = None, webhook: bool = True, source: Path | None = None
    ) -> Replica:
        """With `webhook`, it is the replica that the apiserver calls. `source` has another version of the package."""
        folder = self._sandbox.folder
        command = [*commands.controller(folder), *options, *([] if webhook else [f"--webhook-addr={free_address()}"])]
        if source:  # The first release lacks these flags.
            command = [word for word in command if word not in commands.EVACUATION_FLAGS]
        kubeconfig = behind.kubeconfig if behind else folder.state / "controller.kubeconfig"
        environment = {"KUBECONFIG": str(kubeconfig)} | ({"PYTHONPATH": str(source)} if source else {})
        self._started.append(Replica(command, environment, self._folder / f"replica-{len(self._started)}.log"))
        return self._started[-1]

    def close(self) -> None:
        for replica in self._started:
            replica.kill()
            replica.wait()
            print(*replica.log().splitlines()[-30:], sep="\n")  # which pytest shows if the test has failed
        for front in self._fronts:
            front.close()
        self._sandbox.kube.delete("Lease", "capv-affinity-system", "capv-affinity")
        self._sandbox.start("controller")
