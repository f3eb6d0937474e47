"""One life of the controller on a patch night. As the real loop does, it steps only when something has woken it."""

from dataclasses import dataclass

from capv_affinity.api.objects import Objects, Unknown
from capv_affinity.controller.executor import error_of
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.workload.drain import Drain
from capv_affinity.kube.workload.nodes import read_node, report_of, uncordon
from capv_affinity.model.actions import NodeCall, Reread, ShutDown, VCenterAction, Verb, Write
from capv_affinity.model.nodes import NodeTask
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.vsphere.errors import StaleError, VCenterError
from tests import builders
from tests.simulation.patch_night.workload import CONTROLLER_POD
from tests.simulation.process import Process


def result_of(coroutine):
    """The model answers at once, so no event loop is needed."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("the call waits for something")


@dataclass
class Login:
    reading: Reading | Unknown
    inventory: object = None
    """That of the latest reading that was begun."""
    is_due: bool = True
    being_read: tuple | None = None


class Controller(Process):
    def __init__(self, sim):
        super().__init__(sim.api, sim.vcenter, sim.clock, sim.loses)
        self.sim = sim
        self.logins = {}
        self.is_woken = True
        self.is_answered = False
        """Whether an action has ended that the next one may be waiting for."""
        self.wake_at = None
        """When the next step is due. The end of a status write only sets this, so that it shares a step."""
        self.awaits_a_node = False
        """Whether its last call only read a Node. It then has to remember its answers, so it may not sleep for long."""
        self.has_reread = False
        """Whether a new reading has come that shows nothing new."""
        self._inputs_of, self._reports, self._drains = {}, {}, {}

    def advance(self):
        """Whether it ran a step."""
        for index in reversed(range(len(self.done))):
            if self._after(("answer", self.done[index][0].key), 10):
                self.hear_back(index)
        for kind in self.stores:
            is_behind = self.watched.get(kind) != len(self.api.log[kind])
            if is_behind and self._after(("watch", kind), 10, is_slow=kind == self.sim.laggard):
                before = self.stores[kind].read()
                self.watch(kind)
                self.is_woken |= self.stores[kind].read() is not before
        for session, login in self.logins.items():
            self._read(session, login)
        # A controller with other work answers late, and then sees several changes at once.
        steps = self.is_answered or (self.is_woken and self.sim.after("step", *self.sim.reaction_times))
        if steps:
            self._step()
        for action in self.sim.rng.sample(self.queued, len(self.queued)):
            if self._after(("action", action.key), 10):
                self.carry_out(self.queued.index(action))
        return steps

    def _after(self, key, longest, is_slow=False):
        if not self.sim.stormy:
            return True
        return self.sim.after(key, *((2, longest, 3 * longest) if is_slow else (0,) * 22 + (2, longest)))

    def _read(self, session, login):
        if login.being_read is None and (login.is_due or login.inventory is not self.vcenter.read()):
            login.inventory, login.is_due = self.vcenter.read(), False
            login.being_read = self.clock()
        if login.being_read and self._after(("read", session), 10, is_slow=session == self.sim.laggard):
            if getattr(login.reading, "inventory", None) is login.inventory:
                self.has_reread = True
            else:
                self.is_woken = True
            reading = Reading(login.inventory, login.being_read, self.clock())
            login.reading, login.being_read = reading if login.inventory else Unknown("vCenter is down"), None

    def _step(self):
        read = {kind: store.read() for kind, store in self.stores.items()}
        objects = Objects(
            {kind: found for kind, found in read.items() if not isinstance(found, Unknown)},
            {kind: found for kind, found in read.items() if isinstance(found, Unknown)},
        )
        sessions = {each: SessionId(builders.SERVER, int(each.identity.name[-1])) for each in self.reconciler.accesses}
        readings = {session: login.reading for session, login in self.logins.items()}
        result = self.reconciler.step(objects, sessions, readings, self.clock())
        self.is_woken = self.is_answered = self.has_reread = False
        self.wake_at = result.outcome.wake_at
        for kind in sorted(self.reconciler.kinds):
            self.stores[kind]
        for serial in sorted({int(access.identity.name[-1]) for access in self.reconciler.accesses}):
            self.logins.setdefault(SessionId(builders.SERVER, serial), Login(Unknown("not read yet", pending=True)))
        self.is_woken = sessions.keys() != self.reconciler.accesses
        for action in result.outcome.actions:
            self.reconciler.start(action)
            self.queued.append(action)
            self._inputs_of[action.key] = result.inputs
        self.sim.judge.step(result)

    def carry_out(self, index):
        action = self.queued[index]
        with self.sim.judge.action(action, self._inputs_of.pop(action.key)):
            if not isinstance(action, NodeCall | ShutDown):
                return super().carry_out(index)
            del self.queued[index]
            try:
                self._call(action) if isinstance(action, NodeCall) else self._shut_down(action)
            except (KubeError, VCenterError) as exception:
                return self.done.append((action, error_of(action, exception)))
            return self.done.append((action, None))

    def _shut_down(self, action):
        if not CAPV.is_paused_for_shutdown(self.api.get(action.vm_object)):
            raise StaleError("the VM is no longer paused")
        self.vcenter.shut_down(action)
        if self.loses():
            raise VCenterError("no answer")

    def _call(self, action):
        node, workload = action.node, self.sim.workloads[action.node.cluster]
        self.awaits_a_node = action.task is NodeTask.READ
        if action.task is NodeTask.DRAIN:
            drain = self._drains.setdefault(node, Drain(node.name, CONTROLLER_POD))
            self._reports[action.key] = result_of(drain.run_round(workload, self.clock()))
        else:
            self._drains.pop(node, None)
            task = uncordon if action.task is NodeTask.UNCORDON else read_node
            self._reports[action.key] = report_of(result_of(task(workload, node.name)))

    def hear_back(self, index):
        action, error = self.done.pop(index)
        self.reconciler.finish(action, self.clock(), error, self._reports.pop(action.key, None))
        if isinstance(action, Write) and action.verb is Verb.PATCH_STATUS:
            self.wake_at = self.clock()
        elif not isinstance(action, Reread):
            self.is_answered = True
        if isinstance(action, VCenterAction):
            for login in self.logins.values():
                login.is_due = True
