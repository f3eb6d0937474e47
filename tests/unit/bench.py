"""Runs `step` against the simulation's model apiserver, CAPV and vCenter, with nothing late and nothing lost."""

import math
import random
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Ref, Unknown, condition_of, dig, name_of
from capv_affinity.kube.client import KubeError
from capv_affinity.model.actions import EditRules, Move, Verb, Write
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.model.snapshot import Options
from capv_affinity.providers.capv import capv_names, holds
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.reconcile.attempts import Cause, Error
from capv_affinity.reconcile.isolation import isolated_step
from capv_affinity.reconcile.reconciler import Reconciler
from capv_affinity.vsphere.errors import StaleError
from tests import builders
from tests.simulation.apiserver import Apiserver, merged
from tests.simulation.capv import FINALIZER, Capv
from tests.simulation.vcenter import VCenter


class Site(VCenter):
    """Its DRS never moves a VM, so that hosts are the controller's choice alone."""

    def __init__(self, hosts, compute_clusters, child_pools):
        named = {host.compute_cluster: builders.compute_cluster(host.compute_cluster) for host in hosts}
        super().__init__(random.Random(0), hosts, (named | {c.id: c for c in compute_clusters}).values())
        self.child_pools = child_pools
        self.storage_policies = {}

    def read(self):
        return replace(super().read(), storage_policies=self.storage_policies)

    def power_on(self, vm):
        self.change_vm(vm, powered_on=self.vms[vm].host not in self.refusing["PowerOn"])
        return self.vms[vm].powered_on

    def change_vm(self, vm, **fields):
        self.vms[vm] = replace(self.vms[vm], **fields)

    def change_host(self, host, **fields):
        self.hosts[host] = replace(self.hosts[host], **fields)


class Bench:
    """The Cluster prod in the default namespace, and one vCenter; by default h1 to h3 in c1, with DRS off."""

    def __init__(self, hosts=None, compute_clusters=(), child_pools=(), **vsphere_cluster):
        self.now = 1_800_000_000.0
        self.api = Apiserver(self.clock)
        self.vcenter = Site(builders.hosts(3) if hosts is None else hosts, compute_clusters, child_pools)
        self.capv = Capv(_NeverLate(), self.api, self.vcenter, on_boot=self._on_boot)
        self.unreadable = {}
        """Kinds that cannot be read, and why."""
        self.reconciler = Reconciler(CAPV, Options(batches=False))
        self.errors = {}
        self.expects_errors = False
        self.login_error = ""
        """Why we cannot read vCenter, though CAPV can."""
        self.looked_at = set()
        """The Clusters that the last step did not leave out."""
        self.powered_off = set()
        self.wake_at = None
        self.actions = []
        self.first_boots = {}
        self.pools = {}
        """Where each VM was moved to."""
        self.add(builders.obj("v1", "Namespace", "default", namespace=""), builders.cluster(**vsphere_cluster))

    def clock(self):
        return self.now

    def add(self, *groups):
        """Each argument is an object or a list of them. Returns the last as it is stored."""
        for obj in (obj for group in groups for obj in (group if isinstance(group, list) else [group])):
            self.now += 1
            stored = self.api.create(merged(obj, FINALIZER) if obj["kind"].endswith("Machine") else obj)
        return stored

    def add_machines(self, machines, declares=None, **fields):
        self.add(*(builders.machine(name, declares, **fields) for name in machines.split()))

    def get(self, kind, name):
        return self.api.get(_ref(kind, name))

    def patch(self, kind, name, changes):
        self.api.patch(_ref(kind, name), changes)

    def delete(self, kind, name):
        self.api.delete(_ref(kind, name))

    def decide(self):
        """The actions of one step, not carried out."""
        reconciler = self.reconciler
        asked = reconciler.kinds, reconciler.accesses
        known = {kind: {} for kind in reconciler.kinds} | dict(Objects.of(self.api.objects.values()).known)
        unknown = {kind: Unknown(reason) for kind, reason in self.unreadable.items()}
        objects = Objects({kind: found for kind, found in known.items() if kind not in unknown}, unknown)
        sessions = {access: self.session_of(access) for access in reconciler.accesses}
        readings = {session: self._read(session.server) for session in sessions.values()}
        snapshot, in_flight, outcome, self.errors, was_partial = reconciler.step(objects, sessions, readings, self.now)
        assert self.expects_errors or not self.errors, self.errors
        assert not was_partial or outcome == isolated_step(snapshot, in_flight, self.now)[0]
        self.wake_at = outcome.wake_at
        self.powered_off = outcome.powered_off
        self.looked_at = {cell.cluster for cell in outcome.summaries}
        return outcome.actions if asked == (reconciler.kinds, reconciler.accesses) else self.decide()

    def session_of(self, access):
        return SessionId(access.server, 0)

    def restart(self, **options):
        self.reconciler = Reconciler(CAPV, Options(batches=False, **options))

    def end(self, action, error=None):
        """Tell the controller of an action that has begun and ended."""
        self.reconciler.start(action)
        self.reconciler.finish(action, self.now, error)

    def settle(self, *, capv=True, until=None):
        """Take turns with CAPV until neither has anything left to do. Returns the controller's actions."""
        begin = len(self.actions)
        for _ in range(100):
            before = self._state()
            for action in self.decide():
                self._carry_out(action)
            for machine in self.api.list(names.MACHINE, "default")[0] if capv else ():
                with suppress(KubeError):  # a webhook has said no
                    self.capv.reconcile(name_of(machine))
            self.api.collect_garbage()
            if until and until():
                return self.actions[begin:]
            if self._state() == before:
                assert not until, "came to rest before the condition held"
                return self.actions[begin:]
        raise AssertionError(f"never came to rest; the last actions were {self.actions[-3:]}")

    def run_for(self, seconds, *, every=1):
        for _ in range(seconds // every):
            self.now += every
            self.settle()

    def settle_until_cloned(self, name):
        self.settle(until=lambda: name in self.vcenter.vms)
        assert holds.boot_is_held(self.get(capv_names.VSPHERE_VM, name))

    def status(self, name):
        return dig(self.get(names.PLACEMENT, name), "status") or {}

    def condition(self, name, kind):
        condition = condition_of(self.get(names.PLACEMENT, name), kind)
        return condition.get("status"), condition.get("reason")

    def why_waiting(self, name):
        """What the Placement says of a Machine that CAPV has not been allowed to clone."""
        assert holds.clone_is_held(self.get(capv_names.VSPHERE_MACHINE, name))
        assert (self.status(name)["phase"], self.get(capv_names.VSPHERE_VM, name)) == ("Pending", None)
        return self.status(name)["message"]

    def rules(self, compute_cluster="c1"):
        return sorted(sorted(rule.vms) for rule in self.vcenter.rules(compute_cluster).values())

    def warnings(self):
        """The messages of warning Events, by the kind and name of what they are about."""
        found = defaultdict(list)
        for event in self.api.list(names.EVENT)[0]:
            if event["type"] == "Warning":
                found[event["involvedObject"]["kind"], event["involvedObject"]["name"]].append(event["message"])
        return found

    def _read(self, server):
        if server == builders.SERVER and self.vcenter.is_up and not self.login_error:
            return Reading(self.vcenter.read(), math.nextafter(self.now, math.inf), self.now)  # after every action
        return Unknown(f"vCenter {server}: {self.login_error or 'no answer'}")

    def _carry_out(self, action):
        self.actions.append(action)
        if isinstance(action, Move) and action.host in self.vcenter.refusing["Move"]:
            self.vcenter.refused.append((action.vm, action.host))
            self.end(action, Error("the host is not compatible", Cause.HOST))
            return
        if isinstance(action, Write):
            self._write(action)
        elif isinstance(action, Move):
            self._move(action)
        elif isinstance(action, EditRules):
            with suppress(StaleError):
                self.vcenter.edit_rules(action)
        self.end(action)

    def _move(self, move):
        vcenter, vm = self.vcenter, self.vcenter.vms[move.vm]
        self.pools[move.vm] = move.pool
        datastores = frozenset([move.datastore, *vm.volumes.datastores]) if move.datastore else vm.datastores
        vcenter.moving[move.vm] = move.host, datastores
        vcenter.finish_move(move.vm)

    def _write(self, write):
        for event in write.events:
            if not self.api.get(Ref.to(event)):
                self.api.create(event)
        if write.verb is Verb.CREATE:
            self.api.create(write.body)
        elif write.verb is Verb.DELETE:
            self.api.delete(write.ref, write.body["metadata"])
        else:
            self.api.patch(write.ref, write.body)

    def _on_boot(self, name):
        self.first_boots[name] = self.vcenter.vms[name].host

    def _state(self):
        vcenter = self.vcenter
        return self.api.version, dict(vcenter.vms), dict(vcenter.clusters), len(vcenter.refused), self.powered_off


class _NeverLate(random.Random):
    """CAPV's cache has always seen the failure domain."""

    def random(self):
        return 0.0


def _ref(kind, name):
    cluster_scoped = kind in (names.NAMESPACE, capv_names.DEPLOYMENT_ZONE, capv_names.FAILURE_DOMAIN)
    return Ref(kind, "" if cluster_scoped else "default", name)
