"""Bringing a sandbox up and down, and stopping and starting its parts."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from sandboxlib import SandboxError, manifests, nodes, parts, pki
from sandboxlib.environment import write_env
from sandboxlib.folder import PARTS, Folder
from sandboxlib.inventory import Inventory, Location, default_inventory
from sandboxlib.kube import Kube, KubeError, condition
from sandboxlib.objects import cluster_objects
from sandboxlib.process import Process
from sandboxlib.tools import MANAGERS, install_all
from sandboxlib.vcsim import Vcsim
from sandboxlib.waiting import TimedOutError, wait_for

CLUSTER = "sandbox"
CLUSTERS = (CLUSTER, "neighbour")
"""What `up` leaves in the default namespace, for the examples to join."""


class Sandbox:
    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.processes = {name: Process(self.folder, name) for name in PARTS}

    @cached_property
    def kube(self) -> Kube:
        return Kube(self.folder)

    @cached_property
    def vcsim(self) -> Vcsim:
        return Vcsim(self.folder.settings.vcsim_url)

    def running(self) -> list[str]:
        return [name for name, process in self.processes.items() if process.running()]

    def up(self, inventory: Inventory | None = None, *, controller: bool = True, for_nodes: bool = False) -> None:
        """Start everything, or nothing: a failure stops what was started, and leaves the logs."""
        self.folder.path.mkdir(parents=True, exist_ok=True)
        with self.folder.locked():
            if self.running():
                raise SandboxError(f"a sandbox is running in {self.folder.path}; stop it with hack/sandbox down")
            self.folder.reset()
            for client in ("kube", "vcsim"):  # They belong to the folder's previous sandbox.
                vars(self).pop(client, None)
            try:
                if for_nodes:
                    self._bring_up_nodes(inventory or nodes.stacked_inventory())
                else:
                    self._bring_up(inventory or default_inventory(), controller)
            except BaseException:
                self._bring_down()
                raise

    def down(self) -> None:
        if self.folder.is_sandbox():
            with self.folder.locked():
                self._bring_down()

    def start(self, name: str, *flags: str) -> None:
        """`flags` are added to the part's own, for this run."""
        self._check(name)
        with self.folder.locked():
            if not self.processes[name].running():
                try:
                    self._start(name, flags=flags)
                except BaseException:
                    self.processes[name].stop(grace=0)
                    raise

    def stop(self, name: str) -> None:
        self._check(name)
        with self.folder.locked():
            self.processes[name].stop()

    def kill(self, name: str) -> None:
        self._check(name)
        with self.folder.locked():
            self.processes[name].stop(grace=0)

    def _check(self, name: str) -> None:
        if name not in PARTS:
            raise SandboxError(f"no part is named {name}; there are {', '.join(PARTS)}")
        if not self.folder.is_sandbox():
            raise SandboxError(f"there is no sandbox in {self.folder.path}; run hack/sandbox up")

    def _bring_up(self, inventory: Inventory, controller: bool) -> None:
        install_all()
        pki.create(self.folder)
        self.folder.inventory.write_text(json.dumps(inventory, indent=2))
        self._start("vcsim", "etcd")
        self._start("kube-apiserver")
        manifests.install_managers(self.folder, self.kube)
        self._start(*MANAGERS)
        # The garbage collector looks for new kinds only twice a minute, so it starts after the last CRD is there.
        self._start(*(["controller"] if controller else []), "guests", "kube-controller-manager")
        self._add_clusters()
        write_env(self.folder, self.vcsim, Location.first_of(inventory))

    def _bring_up_nodes(self, inventory: Inventory) -> None:
        pki.create(self.folder)
        self.folder.inventory.write_text(json.dumps(inventory, indent=2))
        self._start("vcsim", "etcd")
        self._start("kube-apiserver")
        nodes.populate(self.folder, self.kube, self.vcsim)
        self._start("controller", "kube-controller-manager")
        write_env(self.folder, self.vcsim, Location.first_of(inventory))

    def _bring_down(self) -> None:
        """Clients first, so that they can log out. The servers hold nothing that a later `up` would use."""
        servers = ("kube-apiserver", "etcd", "vcsim")
        with ThreadPoolExecutor(len(PARTS)) as pool:
            list(pool.map(lambda name: self.processes[name].stop(grace=3), set(PARTS) - set(servers)))
        for name in servers:
            self.processes[name].stop(grace=0)

    def _start(self, *names: str, flags: tuple[str, ...] = ()) -> None:
        launches = {}
        for name in names:
            launches[name] = parts.prepare(name, self.folder, self.kube, flags)
            self.processes[name].spawn([*launches[name].command, *flags], launches[name].env)
        for name, launch in launches.items():
            self._await(name, launch)

    def _await(self, name: str, launch: parts.Launch) -> None:
        process = self.processes[name]

        def ready() -> object:
            if not process.running():
                raise SandboxError(f"{name} ended before it was ready. {process.tail()}")
            return launch.ready()

        try:
            wait_for(f"{name} to be ready", ready, tolerate=parts.NOT_YET)
        except TimedOutError as error:
            raise SandboxError(f"{error}. {process.tail()}") from error

    def _add_clusters(self) -> None:
        def provisioned() -> bool:
            clusters = self.kube.items("Cluster", "default")
            return all(condition(cluster, "InfrastructureReady").get("status") == "True" for cluster in clusters)

        for name in CLUSTERS:
            for obj in cluster_objects("default", name, self.vcsim):
                self.kube.apply(obj)
        try:
            wait_for("CAPV to reach vcsim", provisioned, tolerate=(KubeError,))
        except TimedOutError as error:
            raise SandboxError(f"{error}. {self.processes['capv'].tail()}") from error
