"""A vSphere administrator who patches hosts, and the verdict on it from vCenter's journal and the apiserver."""

import datetime
from collections import Counter

from pyVmomi import vim

from sandboxlib.admin import PowerChange
from sandboxlib.kube import Object, condition
from sandboxlib.objects import CAPI, CONTROL_PLANE, manifest
from tests.e2e.support import pods
from tests.e2e.support.history import History
from tests.e2e.support.site import Site

UNHEALTHY_AFTER = 1
"""The seconds for which the MachineHealthCheck lets a Node be down."""
PAUSED = "cluster.x-k8s.io/paused"
MARKS = {
    "Machine": {
        "capv-affinity.io/evacuation",
        "capv-affinity.io/yielded-from",
        "cluster.x-k8s.io/skip-remediation",
        "cluster.x-k8s.io/remediate-machine",
    },
    "VSphereVM": {PAUSED},
    "Node": {"capv-affinity.io/cordoned"},
}


def add_health_check(site: Site, pool: str) -> None:
    """For the Cluster that is named as its site. Returns once it watches every Machine of the pool."""
    checks = {"unhealthyNodeConditions": [{"type": "Ready", "status": "Unknown", "timeoutSeconds": UNHEALTHY_AFTER}]}
    spec = {"clusterName": site.name, "selector": {"matchLabels": {"pool": pool}}, "checks": checks}
    site.apply(manifest(CAPI, "MachineHealthCheck", None, pool, spec=spec))

    def healthy() -> int | None:
        return site.get("MachineHealthCheck", pool).get("status", {}).get("currentHealthy")

    site.eventually("the health check to begin", lambda: healthy() == len(site.items("Machine", f"pool={pool}")))


class Night:
    """Begins with a site whose Machines are all Ready, and remembers how it was."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.home = site.hosts()
        self.members = site.names("Machine", CONTROL_PLANE)
        self._disks, self._identities = site.vcenter.datastores(), self._identify()
        self._earlier_changes, self._earlier_writes = len(site.admin.power_changes()), len(site.admin.writes())
        self._nodes, self._pods = History(site, "Node"), History(site, "Pod")

    def patch(self, *hosts: str) -> None:
        """Enter maintenance on all of them at once."""
        for host in hosts:
            self.site.admin.enter_maintenance(host)
        self.finish(*hosts)

    def finish(self, *hosts: str) -> None:
        """Exit maintenance on each host once it has got there. Like Lifecycle Manager, it waits for no VM's return."""
        left = set(hosts)
        while left:
            host = self.emptied(*left)
            self._outlast_the_health_check(host)
            self.site.admin.exit_maintenance(host)
            left.remove(host)

    def emptied(self, *hosts: str) -> str:
        def find() -> str | None:
            return next((host for host in hosts if self.site.admin.host_state(host) == "maintenance"), None)

        return self.site.eventually(f"{' or '.join(hosts)} to be in maintenance", find)

    def node(self, machine: str) -> Object:
        return self.site.get("Node", pods.node_name(self.site, machine))

    def is_cordoned(self, machine: str) -> bool:
        return self.node(machine)["spec"].get("unschedulable", False)

    def says(self, machine: str, reason: str, text: str = "") -> None:
        def is_said() -> bool:
            said = self.site.compliance(machine)
            return said.get("reason") == reason and text in said.get("message", "")

        self.site.eventually(f"{machine} to be {reason} with {text!r}", is_said)

    def power_changes(self) -> list[PowerChange]:
        return self.site.admin.power_changes()[self._earlier_changes :]

    def shutdowns(self) -> Counter[str]:
        return Counter(each.vm for each in self.power_changes() if each.change == "guestShutdown")

    def marks(self) -> set[str]:
        """Everything that an evacuation sets and has to remove again, and that is set now."""
        objects = {kind: self.site.items(kind) for kind in MARKS}
        objects["Node"] = [node for node in objects["Node"] if node["metadata"]["name"].endswith(f".{self.site.name}")]
        found = {
            f"cordon on {node['metadata']['name']}" for node in objects["Node"] if node["spec"].get("unschedulable")
        }
        for kind, keys in MARKS.items():
            for metadata in (obj["metadata"] for obj in objects[kind]):
                found |= {f"{key} on {metadata['name']}" for key in keys & metadata.get("annotations", {}).keys()}
        return found

    def comes_to_rest(self, count: int) -> None:
        __tracebackhide__ = True
        self.site.eventually("nothing to be paused, cordoned or marked", lambda: not self.marks())
        self.site.running(count, ready=True)
        self.site.judged("True", *self.site.hosts(), reason="Compliant")

    def ends_as_it_began(self) -> None:
        """The same Machines and VMs run on the same hosts and disks, and no promise was broken on the way."""
        self.site.eventually("every VM to be on its own host", lambda: self.site.hosts() == self.home)
        self.comes_to_rest(len(self.home))
        assert self._identify() == self._identities
        assert self.site.vcenter.datastores() == self._disks
        assert "PowerOffVM_Task" not in {write.method for write in self.site.admin.writes()[self._earlier_writes :]}
        assert self._replay_power() == set()
        self._check_nodes()

    def fewest_ready_pods(self) -> int:
        """It also checks that every Pod was evicted, and none went down with its Node."""
        counts = []
        for state in self._pods.states():
            live = [pod for pod in state.values() if "deletionTimestamp" not in pod["metadata"]]
            assert not [pod for pod in state.values() if condition(pod, "Ready").get("status") == "False"]
            counts.append(sum(map(pods.is_ready, live)))
        return min(counts)

    def _replay_power(self) -> set[str]:
        """Returns the VMs that are off in the end."""
        changes, off = self.power_changes(), set()
        for each in changes:
            if each.change == "powerOn":
                off.remove(each.vm)
                continue
            assert each.change == "guestShutdown", changes
            off.add(each.vm)
            assert len(off & self.members) <= 1, f"two members were down: {changes}"
            assert len({self.home[vm] for vm in off}) == 1, f"VMs of two hosts were down: {changes}"
            if each.vm in self.members:
                beside = {vm for vm in self.shutdowns() if self.home[vm] == each.host}
                assert beside <= off, f"a member went down before a worker: {changes}"
        return off

    def _check_nodes(self) -> None:
        for state in self._nodes.states():
            down = {name for name, node in state.items() if not pods.is_ready(node)}
            cordoned = {name for name, node in state.items() if node["spec"].get("unschedulable")}
            assert down <= cordoned, "a Node was down without a cordon"
            assert len(cordoned & self.members) <= 1, "a member was drained before the last one was back"

    def _identify(self) -> tuple[set[str], set[str]]:
        machines = self.site.items("Machine")
        assert not [machine for machine in machines if "deletionTimestamp" in machine["metadata"]]
        vms = self.site.vcenter.read(vim.VirtualMachine, "config.uuid").values()
        return {machine["metadata"]["uid"] for machine in machines}, {vm["config.uuid"] for vm in vms}

    def _outlast_the_health_check(self, host: str) -> None:
        """Wait until Cluster API has seen each Node of the host down, for longer than the health check allows."""

        def is_overdue(name: str) -> bool:
            machine = self.site.get("Machine", name)
            if machine is None or "deletionTimestamp" in machine["metadata"]:
                return True
            ready = condition(machine, "NodeReady")
            since = datetime.datetime.fromisoformat(ready["lastTransitionTime"])
            waited = datetime.datetime.now(datetime.UTC) - since
            return ready["status"] != "True" and waited.total_seconds() > UNHEALTHY_AFTER + 2

        left = [vm for vm, on in self.site.hosts().items() if on == host and vm in self.home]
        self.site.eventually(f"the Nodes on {host} to be down", lambda: all(map(is_overdue, left)))
