"""A patch night: an administrator takes hosts through maintenance, and the controller empties them.

Unlike the other kinds of run, this one has a clock that means something, because guests, Nodes and health checks take
time. Every model looks at the world in each turn, and the clock then jumps to the next delay that ends.
"""

import random

from capv_affinity.api import names
from capv_affinity.providers.capv import capv_names
from tests import builders
from tests.simulation.apiserver import Apiserver, merged
from tests.simulation.patch_night.cluster_api import ClusterApi
from tests.simulation.patch_night.controller import Controller
from tests.simulation.patch_night.fleet import random_hosts, random_pools
from tests.simulation.patch_night.judge import Judge
from tests.simulation.patch_night.people import People
from tests.simulation.patch_night.timers import Timers
from tests.simulation.patch_night.vsphere import Administrator, Vsphere
from tests.simulation.patch_night.workload import Workload
from tests.simulation.process import SESSION

PATIENCE = 1000
"""The seconds without a change after which a night stands still, though the controller goes on asking."""
MAX_TURNS = 3000
LAGGARDS = [None] * 5 + [names.MACHINE, capv_names.VSPHERE_VM, names.PLACEMENT, names.POLICY, SESSION]


class Management(Apiserver):
    def restore(self, obj):
        """Store an object that is older than our webhook."""
        stamp = {"uid": f"uid-{next(self._uids)}", "creationTimestamp": "2026-01-01T00:00:00Z"}
        return self._store("ADDED", merged(obj, {"metadata": stamp}))


class PatchNight:
    skipping_every = 5
    other_snapshots_every = 100

    def __init__(self, seed):
        self.seed = seed
        self.rng = rng = random.Random(seed)
        self.now = self._changed_at = 1_800_000_000.0
        self.stormy = self.has_opted_out = False
        self.steps = self.turns = 0
        self.reached = set()
        """What has happened in this run, so that a test can tell that the seeds reach the rare states."""
        self.laggard = rng.choice(LAGGARDS)
        self.loss_rate = rng.choice([0, 0, 0.01, 0.04])
        self.reaction_times = rng.choice([(0, 2, 10), (2, 30), (30, 60)])
        self.timers = Timers(rng, lambda: self.now)
        self.after = self.timers.after
        self.api = Management(self.clock)
        has_local_disks = rng.random() < 0.5
        self.vcenter = Vsphere(self, *random_hosts(rng, has_local_disks))
        self.pools = random_pools(rng, len(self.vcenter.hosts), has_local_disks)
        self.machines, self.workloads, self.login_of = {}, {}, {}
        self.cluster_api = ClusterApi(self)
        self._furnish()
        self.first_ways = {pool: pool.ways for pool in self.pools}
        self.first_hosts = {p: {m.name: self.vcenter.vms[m.name].host for m in p.machines} for p in self.pools}
        self.administrator, self.people, self.judge = Administrator(self), People(self), Judge(self)
        self.controller = Controller(self)

    def _furnish(self):
        rng, hosts = self.rng, list(self.vcenter.hosts)
        self.api.create(builders.obj("v1", "Namespace", "default", namespace=""))
        for pool in self.pools:
            if (cluster := pool.cluster) not in self.workloads:
                self.login_of[cluster] = rng.randrange(2) if self.workloads else 0
                self.workloads[cluster] = Workload(self, cluster)
                identity = {"kind": "Secret", "name": f"login-{self.login_of[cluster]}"}
                for obj in builders.cluster(cluster, identityRef=identity):
                    self.api.create(obj)
            if pool.is_control_plane:
                self.workloads[cluster].control_plane = pool.machines
            self.cluster_api.add_pool(pool)
            spread = rng.sample(hosts, len(hosts)) * 2
            for host in (
                spread[: pool.replicas] if pool.is_apart or rng.random() < 0.6 else rng.choices(hosts, k=pool.replicas)
            ):
                self.cluster_api.add_machine(pool, host)
        for workload in self.workloads.values():
            workload.deploy(rng.choice([0, 1, 2, 3]))

    def clock(self):
        self.now += 0.0001
        return self.now

    def loses(self):
        """A night that has been still for long loses nothing, or else the last call before its end might fail."""
        return self.stormy and self.now < self._changed_at + 100 and self.rng.random() < self.loss_rate

    def note_change(self):
        self._changed_at = self.now
        self.timers.fired += 1

    def crash(self):
        self.controller = None

    def on_boot(self, name):
        machine = self.machines[name]
        machine.boots, machine.is_running = machine.boots + 1, True

    def run(self):
        try:
            self._run()
        except Exception as error:
            error.add_note(f"in PatchNight({self.seed})")
            raise
        return self

    def _run(self):
        administrator, people = self.administrator, self.people
        self._adopt()
        people.prepare()
        self.stormy = True
        self._run_until_still()
        while administrator.open or people.fixes:
            self.judge.nothing_waits_silently()
            if not people.fix():
                self.reached.add("a host cannot be emptied")
                administrator.leave(self.judge.host_that_cannot_be_emptied())
            self.note_change()
            self._run_until_still()
        assert not administrator.to_patch
        self.judge.at_rest()
        self._writes_nothing()

    def _adopt(self):
        """The controller has been running for some time."""
        for _ in range(20):
            self.controller.is_answered = self.controller.is_woken
            if not self.controller.advance() and not self.controller.is_woken:
                break
            self.timers.end_turn()

    def _writes_nothing(self):
        version, self.stormy, self.controller.is_answered = self.api.version, False, True
        self.controller.advance()
        assert (self.api.version, self.controller.done) == (version, []), "a step writes though all is at rest"

    def _run_until_still(self):
        while (due := self._turn()) is not None:
            self.now = max(self.now, due)
            self.turns += 1
            assert self.turns < MAX_TURNS, "the night never ends"

    def _turn(self):
        """Let everybody act once. Return the time of the next turn, or None if nothing will happen any more."""
        before, fired = self._state(), self.timers.fired
        self.people.advance()
        self.administrator.advance()
        self.vcenter.advance()
        for workload in self.workloads.values():
            workload.advance()
        self.cluster_api.advance()
        has_changed = self.timers.fired != fired
        if self.controller is None and self.after("new leader", 2, 30, 400):
            self.controller, has_changed = Controller(self), True
        controller = self.controller
        is_busy = controller and (controller.advance() or controller.is_answered)
        if has_changed or self._state() != before:
            self._changed_at, is_busy = self.now, True
        due = self.timers.end_turn()
        if is_busy or self.timers.fired != fired:
            return self.now + 0.25
        alarm = controller and self._alarm(controller)
        if alarm and (not due or (alarm <= min(due) and self.rng.random() < 0.2)):
            controller.is_answered = True
            return alarm
        return min(due, default=None)

    def _alarm(self, controller):
        """The controller often sleeps longer than it asks to, most of all while nothing changes. That saves steps."""
        idle = self.now - self._changed_at
        if controller.has_reread:
            return self.now + 1
        if controller.wake_at is None or idle > PATIENCE or controller.wake_at > self.now + 4 * PATIENCE:
            return None
        return max(controller.wake_at, self.now + (min(8 * idle, 90) if controller.awaits_a_node else 8 * idle))

    def _state(self):
        kinds = names.MACHINE, capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM
        return [len(self.api.log[kind]) for kind in kinds], self.vcenter.contents(), dict(self.administrator.open)
