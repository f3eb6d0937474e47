"""A model of an owner of Machines, and of its MachineHealthCheck, a single write at a time."""

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of, condition_of, is_deleting


class Owner:
    def __init__(self, sim, pool, replicas, max_surge):
        self.sim, self.pool, self.replicas, self.max_surge = sim, pool, replicas, max_surge
        self.revision = 0
        self.revision_of = {}

    def machines(self):
        return [name for name in self.revision_of if self.sim.machine(name)]

    def is_outdated(self, name):
        return self.revision_of[name] != self.revision

    def has_ended(self):
        return len(self.machines()) == self.replicas and all(
            self._is_ready(name) and not self.is_outdated(name) for name in self.machines()
        )

    def reconcile(self):
        """Whether it wrote anything. It removes outdated Machines in no particular order."""
        sim, all_machines = self.sim, self.machines()
        staying = [name for name in all_machines if not is_deleting(sim.machine(name))]
        for name in staying:
            if self._report(name):
                return True
        outdated = [name for name in staying if self.is_outdated(name)]
        ready = [name for name in staying if self._is_ready(name)]
        doomed = [name for name in staying if names.REMEDIATE in annotations_of(sim.machine(name))]
        doomed += [name for name in outdated if name not in ready]
        if len(ready) > self.replicas - (not self.max_surge):
            doomed += outdated or (staying if len(staying) > self.replicas else [])
        if doomed:
            sim.ever_outgoing.add(name := sim.rng.choice(doomed))
            sim.api.delete(Ref(names.MACHINE, "default", name))
            return True
        wants_more = len(staying) - len(outdated) < self.replicas and len(all_machines) < self.replicas + self.max_surge
        if wants_more and (name := sim.add_machine(self.pool)):
            self.revision_of[name] = self.revision
            return True
        return False

    def _is_ready(self, name):
        return name in self.sim.vcenter.vms and self.sim.vcenter.vms[name].powered_on

    def _report(self, name):
        conditions = [
            {"type": "Ready", "status": str(self._is_ready(name))},
            {"type": "UpToDate", "status": str(not self.is_outdated(name)), "reason": "NotUpToDate"},
        ]
        if all(condition_of(self.sim.machine(name), each["type"]) == each for each in conditions):
            return False
        self.sim.ever_outgoing.update([name] if self.is_outdated(name) else [])
        self.sim.api.patch(Ref(names.MACHINE, "default", name), {"status": {"conditions": conditions}})
        return True
