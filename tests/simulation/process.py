"""One life of the controller: its real stores, writer and memory, with every thread's turn taken by hand."""

import threading
from collections import defaultdict
from types import SimpleNamespace

from capv_affinity.api.objects import Objects, Unknown
from capv_affinity.controller.executor import error_of
from capv_affinity.controller.writer import ConflictError, Writer
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.scope import EVERYTHING
from capv_affinity.kube.store import Store
from capv_affinity.model.actions import EditRules, Move, Write
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.model.snapshot import Options
from capv_affinity.providers.capv import holds
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.reconcile.reconciler import Reconciler
from capv_affinity.vsphere.errors import VCenterError
from tests import builders

SESSION = SessionId(builders.SERVER, 0)
OPTIONS = Options(repair_cooldown=60)


def _stays_off(vsphere_vm):
    return holds.boot_is_held(vsphere_vm) or CAPV.is_paused_for_shutdown(vsphere_vm)


class NoWaiting(threading.Event):
    def wait(self, timeout=None):
        return False


class Lossy:
    """The apiserver, behind a network that loses the request or its answer."""

    def __init__(self, api, loses):
        self.get, self.list = api.get, api.list
        for verb in ("create", "patch", "delete"):
            setattr(self, verb, self._unreliable(getattr(api, verb), loses))

    @staticmethod
    def _unreliable(request, loses):
        def send(*arguments):
            if not loses():
                answer = request(*arguments)
                if not loses():
                    return answer
            raise KubeError("timed out")

        return send


class Process:
    def __init__(self, api, vcenter, clock, loses):
        self.api, self.vcenter, self.clock, self.loses = api, vcenter, clock, loses
        self.stores = defaultdict(Store)
        self.watched = {}
        self.reconciler = Reconciler(CAPV, OPTIONS)
        self.errors = {}
        self.writer = Writer(Lossy(api, loses), SimpleNamespace(stores=self.stores), EVERYTHING, NoWaiting())
        self.reading = Unknown("not read yet", pending=True)
        self.being_read = None
        self.queued = []
        self.done = []

    def watch(self, kind, events=1_000_000):
        log = self.api.log[kind]
        if kind not in self.watched:
            self.stores[kind].replace(*self.api.list(kind))
            self.watched[kind] = len(log)
        for event in log[self.watched[kind] :][:events]:
            self.stores[kind].on_event(*event)
            self.watched[kind] += 1

    def break_watch(self, kind):
        self.stores[kind].doubt(Unknown("the watch broke"))
        self.watched.pop(kind, None)

    def poll(self):
        """Begin a reading, or publish the one that was begun."""
        if self.being_read:
            began, inventory = self.being_read
            self.reading = Reading(inventory, began, self.clock()) if inventory else Unknown("vCenter is down")
            self.being_read = None
        else:
            self.being_read = self.clock(), self.vcenter.is_up and self.vcenter.read()

    def step(self):
        read = {kind: store.read() for kind, store in self.stores.items()}
        objects = Objects(
            {kind: found for kind, found in read.items() if not isinstance(found, Unknown)},
            {kind: found for kind, found in read.items() if isinstance(found, Unknown)},
        )
        sessions = dict.fromkeys(self.reconciler.accesses, SESSION)
        result = self.reconciler.step(objects, sessions, {SESSION: self.reading}, self.clock())
        self.errors = result.errors
        for kind in sorted(self.reconciler.kinds):
            self.stores[kind]
        for action in result.outcome.actions:
            self.reconciler.start(action)
            self.queued.append(action)
        return result

    def carry_out(self, index):
        action, error = self.queued.pop(index), None
        try:
            if isinstance(action, Write):
                self.writer.write(action)
            elif not self.vcenter.is_up:
                raise VCenterError("no answer")
            elif isinstance(action, Move) and (action.live or _stays_off(self.api.get(action.vm_object))):
                self.vcenter.start_move(action)
            elif isinstance(action, EditRules):
                self.vcenter.edit_rules(action)
            if isinstance(action, Move | EditRules) and self.loses():
                raise VCenterError("no answer")
        except (ConflictError, KubeError, VCenterError) as exception:
            error = error_of(action, exception)
        self.done.append((action, error))

    def hear_back(self, index):
        action, error = self.done.pop(index)
        self.reconciler.finish(action, self.clock(), error)
