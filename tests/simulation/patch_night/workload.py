"""A workload cluster: its Nodes, an application with a disruption budget, and the apiserver that our drain talks to."""

from dataclasses import dataclass, field
from itertools import count

from capv_affinity.api.times import timestamp
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.workload.connection import StatusError
from tests.simulation.apiserver import merged

CONTROLLER_POD = "capv-affinity", "controller"
GRACE_PERIOD = 30


@dataclass
class Node:
    """What the Node object says, which follows the guest with a lag."""

    name: str
    is_ready: bool
    boot: int
    since: float
    is_unreachable: bool = False
    is_cordoned: bool = False
    annotations: dict = field(default_factory=dict)

    def to_json(self):
        ready = {"type": "Ready", "status": "Unknown" if self.is_unreachable else str(self.is_ready)}
        return {
            "kind": "Node",
            "metadata": {"name": self.name, "uid": self.name, "resourceVersion": "1", "annotations": self.annotations},
            "spec": {"unschedulable": True} if self.is_cordoned else {},
            "status": {"conditions": [ready], "nodeInfo": {"bootID": f"boot-{self.boot}"}},
        }


@dataclass(eq=False)
class Pod:
    namespace: str
    name: str
    node: str | None = None
    is_ready: bool = False
    stops_by: float | None = None

    def to_json(self):
        owner = {"kind": "DaemonSet" if self.name == "agent" else "ReplicaSet", "name": "a", "controller": True}
        metadata = {"namespace": self.namespace, "name": self.name, "uid": self.name, "ownerReferences": [owner]}
        return {"metadata": metadata | ({"deletionTimestamp": timestamp(self.stops_by)} if self.stops_by else {})}


class Workload:
    def __init__(self, sim, name):
        self.sim, self.name = sim, name
        self.nodes, self.pods = {}, []
        self.control_plane = []
        self.replicas = 0
        self.max_unavailable = 1
        self.is_dead = False
        self._numbers = count()

    @property
    def is_up(self):
        members = [machine for machine in self.control_plane if machine.is_member]
        return not self.is_dead and (not members or 2 * sum(each.is_healthy for each in members) > len(members))

    def join(self, machine, is_ready=False):
        self.nodes[machine.name] = Node(machine.name, is_ready, machine.boots, self.sim.now)

    def deploy(self, replicas):
        self.replicas = replicas
        for node in self.sim.rng.choices(list(self.nodes), k=replicas):
            self.pods.append(Pod("shop", f"web-{next(self._numbers)}", node, is_ready=True))

    def remove(self, machine):
        self.nodes.pop(machine.name, None)
        self.pods = [pod for pod in self.pods if pod.node != machine.name]

    def pods_on(self, node):
        return [pod for pod in self.pods if pod.node == node]

    def budget_refuses(self, pod):
        """As the eviction API does under `unhealthyPodEvictionPolicy: AlwaysAllow`."""
        healthy = sum(each.is_ready and not each.stops_by for each in self.pods if each.namespace == "shop")
        is_covered = pod.namespace == "shop" and pod.is_ready and not pod.stops_by
        return is_covered and healthy <= self.replicas - self.max_unavailable

    def _evict(self, pod):
        if not pod.stops_by:
            pod.stops_by = self.sim.now + GRACE_PERIOD
            self.sim.note_change()

    def drain_for_deletion(self, machine):
        """Cluster API's own drain. It does not wait for the Pods of a Node that is unreachable."""
        if (node := self.nodes.get(machine.name)) is None:
            return True
        if not self.is_up:
            return False
        node.is_cordoned = True
        for pod in self.pods_on(node.name):
            if not self.budget_refuses(pod):
                self._evict(pod)
        return all(pod.stops_by and node.is_unreachable for pod in self.pods_on(node.name))

    # Kubelets, etcd and the controllers

    def advance(self):
        is_up = self.is_up
        for machine in self.sim.machines.values():
            if machine.pool.cluster == self.name:
                if is_up:
                    self._report(machine)
                self._catch_up(machine, is_up)
        if is_up:
            for pod in list(self.pods):
                self._run(pod)
            if sum(pod.namespace == "shop" and not pod.stops_by for pod in self.pods) < self.replicas:
                self.pods.append(Pod("shop", f"web-{next(self._numbers)}"))
                self._run(self.pods[-1])

    def _report(self, machine):
        """A Node goes on saying Ready, with its old boot ID, for a while after its guest has stopped."""
        name, node, after = machine.name, self.nodes.get(machine.name), self.sim.after
        if node is None:
            if machine.is_running and after(("join", name), 30):
                self.join(machine, is_ready=True)
                machine.is_member = machine.pool.is_control_plane
        elif not machine.is_running or node.boot != machine.boots:
            if machine.is_running and after(("kubelet", name), 10, 30, 100):
                node.boot, node.is_ready, node.is_unreachable = machine.boots, self.sim.rng.random() < 0.6, False
                node.since = self.sim.now
            elif not node.is_unreachable and after(("unreachable", name), 50):
                node.is_ready, node.is_unreachable, node.since = False, True, self.sim.now
        elif not node.is_ready and after(("Ready", name), 10):
            node.is_ready, node.is_unreachable = True, False

    def _catch_up(self, machine, is_up):
        """etcd needs no apiserver, so a quorum that was lost comes back by itself."""
        if machine.is_healthy or not machine.is_running:
            return
        node = self.nodes.get(machine.name)
        has_node = node is not None and node.is_ready and node.boot == machine.boots
        delays = (2, 10, 30) if machine.pool.is_control_plane else (0,)
        if (has_node or (machine.is_member and not is_up)) and self.sim.after(("etcd", machine.name), *delays):
            machine.is_healthy = True
            machine.is_down_by_us = machine.is_stopping

    def _run(self, pod):
        after, node = self.sim.after, self.nodes.get(pod.node)
        if node is None:
            if targets := [each.name for each in self.nodes.values() if each.is_ready and not each.is_cordoned]:
                pod.node = self.sim.rng.choice(targets)
        elif not node.is_ready:
            pod.is_ready = False
        elif pod.stops_by:
            if self.sim.machines[pod.node].is_running and after(("Pod stops", pod), 0, 0, 2, GRACE_PERIOD):
                self.pods.remove(pod)
        elif not pod.is_ready:
            pod.is_ready = after(("Pod starts", pod), 2, 30, 100)

    # The methods of `kube.workload.connection.Connection`

    async def items(self, path, **query):
        self._answer()
        if path == "/api/v1/pods":
            node = query["fieldSelector"].removeprefix("spec.nodeName=")
            for pod in (Pod("kube-system", "agent"), *self.pods_on(node)):
                yield pod.to_json()

    async def request(self, method, path, body=None):
        self._answer()
        if method == "POST":
            answer = self._post_eviction(body["metadata"]["name"])
        elif (node := self.nodes.get(name := path.rpartition("/")[2])) is None:
            raise StatusError(404, {"details": {"name": name}})
        else:
            if method == "PATCH":
                self._patch(node, body)
            answer = node.to_json()
        if method != "GET":
            self._answer()
        return answer

    def _answer(self):
        if not self.is_up or self.sim.loses():
            raise KubeError("no answer from the workload cluster")

    def _patch(self, node, changes):
        patched = merged(node.to_json(), changes)
        is_cordoned = bool(patched["spec"].get("unschedulable"))
        if is_cordoned and not node.is_cordoned:
            self.sim.judge.cordon(self.sim.machines[node.name])
        elif node.is_cordoned and not is_cordoned:
            self.sim.judge.uncordon(self.sim.machines[node.name])
        node.is_cordoned, node.annotations = is_cordoned, patched["metadata"]["annotations"]
        self.sim.note_change()

    def _post_eviction(self, name):
        pod = next(pod for pod in self.pods if pod.name == name)
        self.sim.judge.eviction(self.sim.machines[pod.node], pod)
        if self.budget_refuses(pod):
            self.sim.reached.add("a budget refuses")
            raise StatusError(429, {"details": {"causes": [{"message": "The disruption budget web needs more Pods"}]}})
        self._evict(pod)
        return {}
