"""What goes wrong on a patch night, and what people do meanwhile. Each trouble strikes one Machine on its cue."""

import json

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of
from capv_affinity.inventory.model import HostState
from capv_affinity.providers.capv import capv_names
from tests.simulation.patch_night.cluster_api import ref
from tests.simulation.patch_night.workload import CONTROLLER_POD, Pod

BEFORE, ENTERING = "before the night", "entering"
STEPS = ("Draining", "ShuttingDown", "Starting", "Settling", "Uncordoning", "Replacing")
ANY_TIME = (ENTERING, *STEPS)
CUES = {
    "crash": ANY_TIME,
    "cancel": ANY_TIME,
    "enter_host": STEPS,
    "delete": ANY_TIME,
    "remove_field": ANY_TIME,
    "opt_out": ANY_TIME,
    "roll_out": (BEFORE, *ANY_TIME),
    "fail_host": (BEFORE, *ANY_TIME),
    "freeze_peer": (BEFORE, ENTERING, "Draining", "Starting", "Settling", "Replacing"),
    "lose_vcenter": ANY_TIME,
    "kill_workload_cluster": ANY_TIME,
    "forbid_disruption": (BEFORE, ENTERING, "Draining", "ShuttingDown"),
    "break_watch": ANY_TIME,
    "cordon": (BEFORE,),
    "pause": (BEFORE, "Draining", "ShuttingDown"),
    "skip_remediation": (BEFORE, "Draining"),
    "block_drain": (BEFORE,),
    "remove_tools": (BEFORE,),
    "hang_guest": (BEFORE,),
    "lose_host": (BEFORE,),
    "run_controller_there": (BEFORE,),
}
"""The moments at which each trouble may strike. The steps of our record only tell when, and judge nothing."""


def step_of(obj):
    text = annotations_of(obj).get(names.EVACUATION)
    return text and json.loads(text)["step"]


class People:
    def __init__(self, sim):
        self.sim, self.api, rng = sim, sim.api, sim.rng
        kinds = rng.choices(
            [*CUES, "crash", "crash", "cancel", "cancel", "freeze_peer"], k=rng.choice([0, 1, 1, 2, 2, 3])
        )
        ways = {way for pool in sim.pools for way in pool.ways or ()}
        cues = {
            BEFORE,
            ENTERING,
            *(STEPS[:-1] if "Shutdown" in ways else ()),
            *(STEPS[-1:] if "Replace" in ways else ()),
        }
        choices = {kind: [cue for cue in CUES[kind] if cue in cues] for kind in kinds}
        self.planned = [(kind, rng.choice(choices[kind])) for kind in kinds if choices[kind]]
        if any(cue == "Uncordoning" for _, cue in self.planned):
            self.planned.append(("cancel", "Draining"))
        self.fixes = []
        """What ends each trouble that lasts until somebody sees to it."""
        self.marks = {}
        """By object, the annotations that people have set."""
        self.cordoned = set()
        self._struck = {}

    def prepare(self):
        first = self.sim.administrator.to_patch[0]
        names_there = self.sim.vcenter.running_on(first) or list(self.sim.machines)
        for kind, cue in list(self.planned):
            if cue == BEFORE:
                self._strike(kind, cue, self.sim.machines[self.sim.rng.choice(names_there)])

    def advance(self):
        for kind, cue in dict.fromkeys(self.planned):
            machine = self._struck.get((kind, cue)) or self._on_cue(cue)
            if machine:
                self._struck[kind, cue] = machine
                if machine.name not in self.sim.vcenter.vms:
                    del self._struck[kind, cue]
                elif self.sim.after((kind, cue), 0, 0, 1, 2, 10, 60):
                    del self._struck[kind, cue]
                    self._strike(kind, cue, machine)
        for workload in self.sim.workloads.values():
            if workload.is_dead and self.sim.after(("revived", workload), 30, 200, 700):
                workload.is_dead = False
            if any((pod.namespace, pod.name) == CONTROLLER_POD and pod.stops_by for pod in workload.pods):
                workload.pods = [pod for pod in workload.pods if (pod.namespace, pod.name) != CONTROLLER_POD]
                self.sim.reached.add("the controller evicts itself")
                self.sim.crash()

    def _on_cue(self, cue):
        vsphere = self.sim.vcenter
        for name, machine in self.sim.machines.items():
            if name in vsphere.vms and (obj := self.api.get(ref(names.MACHINE, name))):
                is_entering = vsphere.hosts[vsphere.vms[name].host].state is HostState.ENTERING_MAINTENANCE
                if is_entering if cue == ENTERING else step_of(obj) == cue:
                    return machine
        return None

    def _strike(self, kind, cue, machine):
        self.planned.remove((kind, cue))
        step = step_of(self.api.get(ref(names.MACHINE, machine.name)))
        if getattr(self, kind)(machine) is not False:
            self.sim.reached |= {kind, (kind, step)}

    def fix(self):
        """End the lasting troubles. Return whether there were any."""
        fixes, self.fixes = self.fixes, []
        for fix in fixes:
            fix()
        return bool(fixes)

    def _annotate(self, target, key, value):
        if self.api.get(target):
            self.api.patch(target, {"metadata": {"annotations": {key: value}}})
            self.marks[target, key] = value
            if value is None:
                del self.marks[target, key]

    def _host_of(self, machine):
        return self.sim.vcenter.vms[machine.name].host

    # The troubles. One that cannot happen now returns False.

    def crash(self, _):
        self.sim.crash()

    def break_watch(self, _):
        if controller := self.sim.controller:
            controller.break_watch(self.sim.rng.choice([names.MACHINE, capv_names.VSPHERE_VM, names.PLACEMENT]))
            controller.is_woken = True

    def cancel(self, machine):
        """Sometimes the administrator then tries the same host again at once."""
        administrator, host = self.sim.administrator, self._host_of(machine)
        if not (entering := self.sim.vcenter.hosts_in(HostState.ENTERING_MAINTENANCE)):
            return False
        host = host if host in entering else entering[0]
        administrator.leave(host)
        if self.sim.rng.random() < 0.4:
            administrator.to_patch.insert(0, host)
        return True

    def enter_host(self, machine):
        """Another host out of turn, or the same one again before its VMs are back."""
        hosts, own = self.sim.vcenter.hosts_in(HostState.CONNECTED), self._host_of(machine)
        if not hosts:
            return False
        self.sim.administrator.enter(self.sim.rng.choice([*hosts, *([own] * 2 if own in hosts else [])]))
        return True

    def delete(self, machine):
        """Nobody deletes the only member of a control plane, or a second one."""
        pool = machine.pool
        if pool.is_control_plane and sum(each.is_member and not each.is_deleting for each in pool.machines) < 3:
            return False
        self.sim.cluster_api.delete(machine)
        return True

    def remove_field(self, machine):
        machine.pool.ways = None
        declared = {"metadata": {"annotations": {names.DECLARATION: json.dumps(machine.pool.declaration)}}}
        changes = declared if machine.pool.carrier == "owner" else {"spec": {"evacuation": None}}
        self.api.patch(self.sim.cluster_api.carriers[machine.pool], changes)

    def opt_out(self, _):
        self.sim.has_opted_out = True
        self.api.patch(Ref(names.NAMESPACE, "", "default"), {"metadata": {"labels": {names.IGNORE: "true"}}})

    def roll_out(self, machine):
        machine.pool.revision += 1

    def fail_host(self, _):
        vsphere = self.sim.vcenter
        hosts = vsphere.hosts_in(HostState.CONNECTED) + vsphere.hosts_in(HostState.ENTERING_MAINTENANCE)
        if not hosts:
            return False
        vsphere.fail(self.sim.rng.choice(hosts))
        return True

    def freeze_peer(self, machine):
        """Its guest hangs with the VM powered on, until a watchdog reboots it."""
        peers = [other for other in machine.pool.machines if other is not machine and other.is_healthy]
        peers = [other for other in peers if not other.is_stopping]
        if not peers:
            return False
        self.sim.vcenter.freeze(self.sim.rng.choice(peers).name)
        return True

    def lose_vcenter(self, _):
        self.sim.vcenter.is_up = False

    def kill_workload_cluster(self, machine):
        self.sim.workloads[machine.pool.cluster].is_dead = True

    def forbid_disruption(self, machine):
        self._annotate(target := ref(names.MACHINE, machine.name), names.DO_NOT_DISRUPT, "true")
        self.fixes.append(lambda: self._annotate(target, names.DO_NOT_DISRUPT, None))

    def cordon(self, machine):
        self.sim.workloads[machine.pool.cluster].nodes[machine.name].is_cordoned = True
        self.cordoned.add(machine)

    def pause(self, machine):
        self._annotate(target := ref(capv_names.VSPHERE_VM, machine.name), names.PAUSED, "true")
        self.fixes.append(lambda: self._annotate(target, names.PAUSED, None))

    def skip_remediation(self, machine):
        self._annotate(ref(names.MACHINE, machine.name), names.SKIP_REMEDIATION, "")

    def block_drain(self, machine):
        workload = self.sim.workloads[machine.pool.cluster]
        workload.pods.append(Pod("shop", f"database-{len(workload.pods)}", machine.name, is_ready=True))
        workload.replicas, workload.max_unavailable = workload.replicas + 1, 0
        self.fixes.append(lambda: setattr(workload, "max_unavailable", 1))

    def remove_tools(self, machine):
        machine.has_tools = False
        self.fixes.append(lambda: setattr(machine, "has_tools", True))

    def hang_guest(self, machine):
        def stop_by_hand():
            """Nobody stops a guest whose shutdown we have called off and undone."""
            machine.ignores_shutdown = False
            step = step_of(self.api.get(ref(names.MACHINE, machine.name)))
            if machine.was_asked_to_stop and step in ("ShuttingDown", "Starting"):
                machine.is_stopping = machine.is_down_by_us = True

        machine.ignores_shutdown = True
        self.fixes.append(stop_by_hand)

    def lose_host(self, machine):
        self.sim.administrator.lost.add(self._host_of(machine))
        self.fixes.append(self.sim.administrator.lost.clear)

    def run_controller_there(self, machine):
        workload = self.sim.workloads[machine.pool.cluster]
        if all(pod.namespace == "shop" for pod in workload.pods):
            workload.pods.append(Pod(*CONTROLLER_POD, machine.name, is_ready=True))
