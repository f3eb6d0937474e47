"""One test's own part of the sandbox: a namespace, and a datacenter of the same name."""

import json
import secrets
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from sandboxlib.admin import Migration
from sandboxlib.inventory import TEMPLATE, Location, inventory_of
from sandboxlib.kube import Object, condition
from sandboxlib.objects import CAPV, KUBEADM, cluster_objects, manifest, reference
from sandboxlib.sandbox import Sandbox
from sandboxlib.vcenter import Host, Rule, VCenter
from sandboxlib.waiting import TimedOutError, wait_for
from tests.e2e.support import report
from tests.e2e.support.builders import CLUSTER, compute_cluster
from tests.e2e.support.rule_editor import RuleEditor

T = TypeVar("T")

PACE = 0.5
PATIENCE = 240


class Site:
    def __init__(self, sandbox: Sandbox, inventory: Object, labels: dict[str, str], abandoned: threading.Event) -> None:
        self.sandbox = sandbox
        self.name = f"site-{secrets.token_hex(3)}"
        self.user = sandbox.vcsim.username
        """Who the Clusters that are added from now on log in as."""
        self.is_closed = False
        self._abandoned = abandoned
        self._global_policies: set[str] = set()
        fields = {key: value for key, value in inventory.items() if key != "computeClusters"}
        self.location = Location.first_of(self.add_to_vcenter(*inventory["computeClusters"], **fields))
        self.vcenter = VCenter(sandbox.vcsim, self.name)
        self.admin = sandbox.vcsim.admin(self.name)
        self.rule_editor = RuleEditor(self.vcenter)
        sandbox.kube.apply(manifest("v1", "Namespace", None, self.name, metadata={"labels": labels}))

    def close(self) -> None:
        """Deleting a Machine costs as much CPU as making it, so they are only put out of every controller's way."""
        self.is_closed = True
        self.patch("Namespace", self.name, {"metadata": {"labels": {"capv-affinity.io/ignore": ""}}})
        for cluster in self.items("Cluster"):
            self.patch("Cluster", cluster["metadata"]["name"], {"spec": {"paused": True}})
        for name in self._global_policies:
            self.delete("GlobalPlacementPolicy", name)
        self.vcenter.close()
        self.admin.remove()  # Each reading of the controller's covers the whole vCenter.

    def use_own_login(self) -> None:
        """So that vCenter's counts, faults and privileges can be had for this site alone. It costs a session."""
        self.user = f"{self.sandbox.vcsim.username}-{self.name}"

    def add_to_vcenter(self, *compute_clusters: Object, **fields: Any) -> Object:
        """Add compute clusters and hosts, or change those that exist."""
        inventory = inventory_of(*({**each, "datacenter": self.name} for each in compute_clusters)) | fields
        self.sandbox.vcsim.apply(inventory)
        return inventory

    def add_cluster(self, name: str = CLUSTER, *, control_plane: str | None = None, zones: bool = False) -> None:
        """A Cluster, and a VSphereMachineTemplate of its name in the first compute cluster."""
        credentials, bootstrap, infrastructure, cluster = cluster_objects(self.name, name, self.sandbox.vcsim)
        credentials["stringData"]["username"] = self.user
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
        spec = {field: value for field, value in (spec | overrides).items() if value is not None}
        return manifest(CAPV, "VSphereMachineTemplate", None, name, spec={"template": {"spec": spec}})

    def apply(self, *objects: Object) -> None:
        for obj in objects:
            scope = {"namespace": self.name} if self.sandbox.kube.resource(obj["kind"]).namespaced else {}
            self.sandbox.kube.apply({**obj, "metadata": obj["metadata"] | scope})
            if obj["kind"] == "GlobalPlacementPolicy":
                self._global_policies.add(obj["metadata"]["name"])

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

    def message(self, machine: str) -> str:
        """What its Placement says that it waits for, or violates."""
        return (self.get("Placement", machine) or {}).get("status", {}).get("message", "")

    def compliance(self, machine: str) -> Object:
        return condition(self.get("Placement", machine) or {}, "Compliant")

    def hosts(self, pool: str = "") -> dict[str, str]:
        """The name of the host that each VM is on now, or each VM of that pool."""
        return {vm: host.name for vm, host in self.vcenter.vms().items() if vm.startswith(pool)}

    def live_moves(self) -> list[Migration]:
        """The running VMs that the controller has moved. CAPV, which shares its login, moves none."""
        return [move for move in self.admin.migrations(by=self.user) if move.running]

    def writes(self) -> list[str]:
        """All that the controller has asked the apiserver to write in this namespace, from the audit log."""
        lines = self.sandbox.folder.audit_log.read_text().splitlines(keepends=True)
        entries = (json.loads(line) for line in lines if self.name in line and line.endswith("\n"))
        return [f"{entry['verb']} {entry['requestURI']}" for entry in entries]

    def eventually(self, what: str, probe: Callable[[], T | None], timeout: float = PATIENCE) -> T:
        """The first true value that `probe` returns. A failure says what the site looks like."""
        __tracebackhide__ = True

        def unless_abandoned() -> T | None:
            assert not self._abandoned.is_set(), "the test run has ended"
            return probe()

        try:
            return wait_for(what, unless_abandoned, timeout=timeout, interval=PACE)
        except TimedOutError as error:
            raise AssertionError(f"{error}\n{report.describe(self)}") from None

    def booted(self, count: int) -> dict[str, Host]:
        """Where each VM first powered on, once that many have."""
        self.eventually(f"{count} VMs to power on", lambda: len(self.vcenter.first_boots()) >= count)
        return self.vcenter.first_boots()

    def running(
        self, count: int, selector: str = "", *, ready: bool = False, timeout: float = PATIENCE
    ) -> list[Object]:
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

    def judged(self, status: str, *machines: str, reason: str = "", timeout: float = PATIENCE) -> None:
        """Wait until these Machines' Compliant conditions have that status, and that reason if one is given."""
        wanted = {"status": status} | ({"reason": reason} if reason else {})
        what = f"{', '.join(machines)} to be Compliant={status} {reason}"
        self.eventually(what, lambda: all(wanted.items() <= self.compliance(m).items() for m in machines), timeout)

    def one_rule_over(self, *vms: str) -> Rule:
        def find() -> Rule | None:
            rules = self.vcenter.rules()
            return rules[0] if [(rule.enabled, rule.vms) for rule in rules] == [(True, set(vms))] else None

        return self.eventually(f"one enabled rule over {', '.join(vms)}", find)

    def event(self, about: str, text: str) -> str:
        """The message of an Event about the object of that name, once there is one with this text."""

        def find() -> str | None:
            events = (each for each in self.items("Event") if each["involvedObject"]["name"] == about)
            return next((each["message"] for each in events if text in each["message"]), None)

        return self.eventually(f"an Event on {about} with {text!r}", find)


class Sites:
    """Makes one test's sites."""

    def __init__(self, sandbox: Sandbox, abandoned: threading.Event | None = None) -> None:
        self._sandbox = sandbox
        self._abandoned = abandoned or threading.Event()
        self._made: list[Site] = []

    def __call__(self, *compute_clusters: Object, labels: dict[str, str] | None = None) -> Site:
        """A site with these compute clusters and namespace labels, and no Cluster yet."""
        return self.from_inventory(inventory_of(*compute_clusters), labels)

    def from_inventory(self, inventory: Object, labels: dict[str, str] | None = None) -> Site:
        self._made.append(Site(self._sandbox, inventory, labels or {}, self._abandoned))
        return self._made[-1]

    def with_cluster(self, hosts: int | list[Object] = 3, drs: str = "fullyAutomated", **cluster: Any) -> Site:
        """The usual site: the compute cluster c1, and the Cluster prod."""
        site = self(compute_cluster("c1", hosts, drs=drs))
        site.add_cluster(**cluster)
        return site

    def close(self) -> None:
        for site in self._made:
            site.close()
