"""A bench for a patch night. Guests, Nodes and hosts react at once, unless a test holds them back."""

from collections import defaultdict
from dataclasses import dataclass, field

from capv_affinity.api import names
from capv_affinity.api.objects import annotations_of, condition_of, name_of
from capv_affinity.inventory.model import HostState
from capv_affinity.model.actions import NodeCall, ShutDown
from capv_affinity.model.evacuation import EvacuationRecord
from capv_affinity.model.nodes import NodeReport, NodeTask
from capv_affinity.providers.capv import capv_names
from capv_affinity.reconcile.attempts import Error
from tests.builders import CAPI, obj
from tests.unit.day_two.pool import DOWN, DRAINING, Pool


@dataclass
class Node:
    boots: int = 0
    cordon: str = ""
    """Who has cordoned it."""
    protected: set = field(default_factory=set)
    """The Pods whose budget refuses their eviction."""


class Night(Pool):
    """By default the control plane a, b and c on h1, h2 and h3, without DRS, that may be shut down."""

    def __init__(self, machines="a b c", *, kind="KubeadmControlPlane", drs="disabled", **more):
        self.nodes = defaultdict(Node)
        self.hanging = set()
        """The guests that do not stop."""
        self.broken = set()
        """The guests whose Node is not Ready."""
        self.silent = set()
        """The Clusters whose apiserver does not answer."""
        super().__init__(machines, kind=kind, drs=drs, **({"evacuation": ["Shutdown"]} | more))

    def join(self, name):
        super().join(name)
        self._register(name)

    def add_workers(self, machines, declares, pool="workers", cluster="prod", **fields):
        """Takes a mapping from each Machine's name to the host that its VM ends up on."""
        owner = self.add(obj(CAPI, "MachineDeployment", pool, {"replicas": len(machines)}, declares=declares))
        for name, host in machines.items():
            self.add_machines(name, owner=owner, cluster=cluster, **fields)
            self.settle()
            self.put(name, host)
            self._register(name)
        return owner

    def add_health_check(self):
        self.add(obj(CAPI, "MachineHealthCheck", "all", {"clusterName": "prod", "selector": {}}))

    def annotate(self, name, key, value, kind=names.MACHINE):
        self.patch(kind, name, {"metadata": {"annotations": {key: value}}})

    def enter(self, hosts):
        for host in hosts.split():
            self.vcenter.set_state(host, DRAINING)
        self.wait(5)

    def leave(self, host):
        self.vcenter.set_state(host, HostState.CONNECTED)
        self.wait(5)

    def wait(self, seconds):
        self.settle()
        for _ in range(3):
            self.now += seconds / 3
            self.settle()

    def off(self):
        return sorted(vm.id for vm in self.vcenter.vms.values() if not vm.powered_on)

    def in_maintenance(self):
        return sorted(id for id, host in self.vcenter.hosts.items() if host.state is DOWN)

    def step_of(self, name):
        text = annotations_of(self.get(names.MACHINE, name)).get(names.EVACUATION)
        return text and EvacuationRecord.parse(text).step

    def note(self, name):
        condition = condition_of(self.get(names.PLACEMENT, name), "Compliant")
        return f"{condition['reason']}: {condition['message']}"

    def traces(self):
        """All that an evacuation can leave behind, whoever has set it."""
        keys = names.EVACUATION, names.SKIP_REMEDIATION, names.REMEDIATE, names.PAUSED, names.YIELDED
        objects = [*self.api.list(names.MACHINE)[0], *self.api.list(capv_names.VSPHERE_VM)[0]]
        found = {(name_of(each), key) for each in objects for key in keys if key in annotations_of(each)}
        return found | {(name, "cordon") for name, node in self.nodes.items() if node.cordon}

    def _register(self, name):
        if name in self.first_boots:
            self.patch(names.MACHINE, name, {"status": {"nodeRef": {"name": name}}})
            self.report(name, Ready=True)
            self.settle()

    def decide(self):
        for id, host in self.vcenter.hosts.items():
            if host.state is DRAINING and not self.vcenter.running_on(id):
                self.vcenter.set_state(id, DOWN)
        return super().decide()

    def _carry_out(self, action):
        if isinstance(action, NodeCall):
            self.actions.append(action)
            self.reconciler.start(action)
            if action.node.cluster in self.silent:
                self.reconciler.finish(action, self.now, Error("no answer"))
            else:
                self.reconciler.finish(action, self.now, report=self._answer(action.node.name, action.task))
            return
        if isinstance(action, ShutDown) and action.vm not in self.hanging:
            self.stop(action.vm)
        super()._carry_out(action)

    def stop(self, name):
        self.vcenter.change_vm(name, powered_on=False)

    def _answer(self, name, task):
        node, is_drain = self.nodes[name], task is NodeTask.DRAIN
        if is_drain:
            node.cordon = node.cordon or "us"
        elif task is NodeTask.UNCORDON and node.cordon == "us":
            node.cordon = ""
        is_ready = self.vcenter.vms[name].powered_on and name not in self.broken
        left = ", ".join(sorted(node.protected)) if is_drain else ""
        return NodeReport(True, is_ready, f"boot-{node.boots}", node.cordon == "us", left, bool(left))

    def _on_boot(self, name):
        self.nodes[name].boots += 1
        if name not in self.first_boots:
            super()._on_boot(name)

    def _state(self):
        return *super()._state(), dict(self.vcenter.hosts), len(self.actions) - sum(map(_is_a_read, self.actions))


def _is_a_read(action):
    return action.purpose == "read vCenter"


def shuts_down(**more):
    return {"evacuation": ["Shutdown"]} | more
