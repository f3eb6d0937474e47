"""One test's own part of the sandbox: a namespace, and a datacenter of the same name."""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from sandboxlib.inventory import TEMPLATE, Location, inventory_of
from sandboxlib.kube import Object, condition
from sandboxlib.objects import CAPV, KUBEADM, cluster_objects, manifest, reference
from sandboxlib.sandbox import Sandbox
from sandboxlib.vcenter import Host, VCenter
from sandboxlib.waiting import TimedOutError, wait_for
from tests.e2e.support import report
from tests.e2e.support.builders import CLUSTER

T = TypeVar("T")


class Site:
    def __init__(self, sandbox: Sandbox, compute_clusters: list[Object], labels: dict[str, str]) -> None:
        self.sandbox = sandbox
        self.name = f"site-{secrets.token_hex(3)}"
        self.location = Location.first_of(self.add_to_vcenter(*compute_clusters))
        self.vcenter = VCenter(sandbox.vcsim, self.name)
        self.apply(manifest("v1", "Namespace", None, self.name, metadata={"labels": labels}))

    def close(self) -> None:
        """Nothing is waited for: the next test has another namespace and another datacenter."""
        for cluster in self.items("Cluster"):
            self.delete("Cluster", cluster["metadata"]["name"])
        for zone in self.items("VSphereDeploymentZone", f"site={self.name}"):
            self.delete("VSphereDeploymentZone", zone["metadata"]["name"])
        self.vcenter.close()

    def add_to_vcenter(self, *compute_clusters: Object) -> Object:
        """Add compute clusters and hosts, or change those that exist."""
        inventory = inventory_of(*({**each, "datacenter": self.name} for each in compute_clusters))
        self.sandbox.vcsim.apply(inventory)
        return inventory

    def add_cluster(self, name: str = CLUSTER, *, control_plane: str | None = None, zones: bool = False) -> None:
        """A Cluster, and a VSphereMachineTemplate of its name in the first compute cluster."""
        credentials, bootstrap, infrastructure, cluster = cluster_objects(self.name, name, self.sandbox.vcsim)
        if control_plane:
            cluster["spec"]["controlPlaneRef"] = reference(KUBEADM, "KubeadmControlPlane", control_plane)
        if zones:
            infrastructure["spec"]["failureDomainSelector"] = {"matchLabels": {"site": self.name}}
        self.apply(credentials, bootstrap, self.template(name), infrastructure, cluster)

    def template(self, name: str = CLUSTER, compute_cluster: str | None = None, **overrides: Any) -> Object:
        spec = {
            "template": TEMPLATE,
            "datacenter": self.name,
            "resourcePool": self.location.resource_pool(compute_cluster),
            "datastore": self.location.datastore,
            "network": {"devices": [{"networkName": self.location.network, "dhcp4": True}]},
            "numCPUs": 2,
            "memoryMiB": 4096,
        }
        return manifest(CAPV, "VSphereMachineTemplate", None, name, spec={"template": {"spec": spec | overrides}})

    def apply(self, *objects: Object) -> None:
        for obj in objects:
            scope = {"namespace": self.name} if self.sandbox.kube.resource(obj["kind"]).namespaced else {}
            self.sandbox.kube.apply({**obj, "metadata": obj["metadata"] | scope})

    def get(self, kind: str, name: str) -> Object | None:
        return self.sandbox.kube.get(kind, self.name, name)

    def items(self, kind: str, selector: str = "") -> list[Object]:
        return self.sandbox.kube.items(kind, self.name, selector)

    def names(self, kind: str, selector: str = "") -> set[str]:
        return {obj["metadata"]["name"] for obj in self.items(kind, selector)}

    def patch(self, kind: str, name: str, patch: Object) -> None:
        self.sandbox.kube.patch(kind, self.name, name, patch)

    def scale(self, kind: str, name: str, replicas: int) -> None:
        self.patch(kind, name, {"spec": {"replicas": replicas}})

    def delete(self, kind: str, name: str) -> None:
        self.sandbox.kube.delete(kind, self.name, name)

    def eventually(self, what: str, probe: Callable[[], T | None], timeout: float = 120) -> T:
        """The first true value that `probe` returns. A failure says what the site looks like."""
        __tracebackhide__ = True
        try:
            return wait_for(what, probe, timeout=timeout, interval=0.25)
        except TimedOutError as error:
            raise AssertionError(f"{error}\n{report.describe(self)}") from None

    def booted(self, count: int) -> dict[str, Host]:
        """Where each VM first powered on, once that many have."""
        self.eventually(f"{count} VMs to power on", lambda: len(self.vcenter.first_boots()) >= count)
        return self.vcenter.first_boots()

    def running(self, count: int, selector: str = "", *, ready: bool = False, timeout: float = 120) -> list[Object]:
        """The Machines, once there are just that many, and all are Running (and Ready, if asked)."""

        def is_up(machine: Object) -> bool:
            status = machine.get("status", {})
            is_ready = condition(machine, "Ready").get("status") == "True"
            return status.get("phase") == "Running" and "nodeRef" in status and (is_ready or not ready)

        def all_up() -> list[Object] | None:
            machines = self.items("Machine", selector)
            return machines if len(machines) == count and all(map(is_up, machines)) else None

        return self.eventually(f"{count} Machines to be {'Ready' if ready else 'Running'}", all_up, timeout)

    def waiting(self, text: str, name: str | None = None) -> tuple[str, str]:
        """The name and reason of a Machine, or of the named one, that is Pending for a reason with this text."""

        def find() -> tuple[str, str] | None:
            for placement in self.items("Placement"):
                found, reason = placement["metadata"]["name"], condition(placement, "Scheduled").get("message", "")
                if name in (None, found) and placement.get("status", {}).get("phase") == "Pending" and text in reason:
                    return found, reason
            return None

        return self.eventually(f"a Placement to wait with {text!r}", find)
