"""The storm over a cluster that has only Nodes. They come and go, while DRS, HA and people move their VMs."""

from dataclasses import dataclass, replace

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Ref, Unknown
from capv_affinity.inventory.model import RULE_PREFIX, Drs, Rule, RuleType
from capv_affinity.kube.slim import slim
from capv_affinity.model.sessions import Reading, SessionId
from capv_affinity.reconcile.reconciler import Reconciler
from tests import builders
from tests.simulation import nodes_promises as promises
from tests.simulation.day_two import DayTwo
from tests.simulation.process import OPTIONS, SESSION, Process
from tests.simulation.simulation import Simulation
from tests.simulation.vcenter import VCenter
from tests.unit.nodes.cluster import (
    HOME,
    METAL,
    SECOND,
    global_policy,
    installed,
    node,
    provider_for,
    role,
    swapped,
    uuid_of,
)

RIVAL = f"{RULE_PREFIX}prod-md-12345678-0"


@dataclass
class NodePool:
    name: str
    labels: dict
    is_required: bool
    conduct: dict

    @property
    def declaration(self):
        return (builders.apart() if self.is_required else builders.prefers_apart()) | self.conduct

    def asks(self, field, value):
        return self.conduct["mode"] == "Enforce" and self.conduct.get(field) == value


class NodesProcess(Process):
    """It also reads a second vCenter, which has at most a copy of a VM."""

    def __init__(self, sim):
        super().__init__(sim.api, sim.vcenter, sim.clock, lambda: sim.stormy and sim.rng.random() < 0.04)
        self.sim = sim
        self.reconciler = Reconciler(provider_for(builders.SERVER, SECOND), OPTIONS)

    def watch(self, kind, events=1_000_000):
        if kind not in self.watched:
            found, version = self.api.list(kind)
            self.stores[kind].replace(map(slim, found), version)
            self.watched[kind] = len(self.api.log[kind])
        super().watch(kind, events)

    def step(self):
        read = {kind: store.read() for kind, store in self.stores.items()}
        objects = Objects(
            {kind: found for kind, found in read.items() if not isinstance(found, Unknown)},
            {kind: found for kind, found in read.items() if isinstance(found, Unknown)},
        )
        sessions = {access: SessionId(access.server) for access in self.reconciler.accesses}
        second = (
            Reading(self.sim.second, self.clock(), self.clock()) if self.sim.second_is_up else Unknown("it is down")
        )
        result = self.reconciler.step(
            objects, sessions, {SESSION: self.reading, SessionId(SECOND): second}, self.clock()
        )
        for kind in sorted(self.reconciler.kinds):
            self.stores[kind]
        for action in result.outcome.actions:
            self.reconciler.start(action)
            self.queued.append(action)
        return result


class Nodes(DayTwo):
    """A Node has the name of its VM's id. `pool_of` has every VM that was ever meant to become one."""

    def __init__(self, seed):
        self.disturbed = {}
        self.second, self.second_is_up = _second_vcenter(), True
        self.unregistered = []
        self.copied = None
        """The VM of which there is a copy with the same BIOS UUID."""
        Simulation.__init__(self, seed)
        self.laggard = self.rng.choice([None, names.NODE, names.GLOBAL_POLICY, names.PLACEMENT])
        for pool in self.pools:
            for _ in range(self.rng.randint(2, 3)):
                self.boot(pool)
                self.register()

    def draw(self):
        rng = self.rng
        masters = rng.choice([role("master"), role("control-plane"), role("control-plane", "etcd", value="true")])
        pools = [NodePool("master", masters, True, self._conduct())]
        if rng.random() < 0.5:
            pools.append(NodePool("worker", role("worker"), rng.random() < 0.5, self._conduct()))
        compute_cluster = builders.compute_cluster("c1", drs=rng.choice([*Drs, Drs.FULLY_AUTOMATED]))
        return VCenter(rng, builders.hosts(rng.choice([3, 3, 4, 5])), [compute_cluster]), pools

    def _conduct(self):
        choices = {
            "mode": ["Enforce"] * 10 + ["Observe"],
            "maintenance": ["Hold", "Yield"],
            "repair": ["None", "Migrate", "Migrate"],
            "evacuation": [[], ["Migrate"]],
            "rebalance": ["None", "Migrate"],
            "nodeLabels": [[], ["host"]],
        }
        return {field: self.rng.choice(values) for field, values in choices.items()}

    def _furnish(self):
        policies = (global_policy(pool.name, pool.declaration, pool.labels) for pool in self.pools)
        for obj in (*installed(), *policies, node("metal", system_uuid=METAL, labels=self.pools[0].labels)):
            self.api.create(obj)
        for name, host in (("theirs-1", "h1"), ("theirs-2", "h2")):
            self.vcenter.vms[name] = builders.vm(name, host)
        for name in ("databases", f"{RULE_PREFIX}other-12345678-0", f"{RULE_PREFIX}_nodes-local-worker-12345678-0"):
            self.foreign_rules[name] = Rule(name, RuleType.ANTI_AFFINITY, frozenset({"theirs-1", "theirs-2"})), "c1"
        self.vcenter.set_rules("c1", [rule for rule, _ in self.foreign_rules.values()])

    def run(self, turns=400):
        if self.rng.random() < 0.7:  # Otherwise the storm hits the installation.
            self.settle(quiet_rounds=1)
        self.brave_troubles(turns)
        self.second_is_up = True
        self.settle()
        promises.at_rest(self)
        self.remove_copy()
        self.remove_rival()
        for name in self.alive():
            if name in self.vcenter.vms:
                self.report(name, "True")
            else:
                self.api.delete(Ref(names.NODE, "", name))
        self.settle()
        promises.at_rest(self)
        promises.ends_well(self)
        return self

    def kinds_of_trouble(self):
        return [
            {self.boot: 1, self.register: 2, self.delete_node: 0.5, self.destroy: 0.5},
            {self.drain: 1.8, self.evacuate: 8, self.restore_host: 0.5},
            {self.fail_host: 0.6, self.restore_host: 0.8, self.misplace: 0.7},
            {self.tamper: 0.6, self.switch_drs: 0.4},
            {self.copy: 0.6, self.remove_copy: 0.4, self.toggle_second: 0.8, self.misplace: 0.3},
            {self.add_rival: 0.3, self.misplace: 0.6, self.remove_rival: 0.3},
        ]

    def weights(self):
        controller = {self.decide: 12, self.carry_out: 22, self.hear_back: 22, self.watch: 40, self.poll: 14}
        failures = {self.toggle_vcenter: 1, self.break_watch: 0.3, self.lose_placement: 0.3, self.crash: 0.4}
        others = {self.finish_move: 3, self.api.collect_garbage: 1, self.vcenter.balance: 2, self.pass_time: 5}
        return controller | failures | others | {self.heartbeat: 4, self.round: 5}

    def round(self):
        return self.controller_round()

    def decide(self):
        inputs, in_flight, outcome, errors, was_partial = self.process.step()
        assert not errors, errors
        promises.after_step(self, inputs, in_flight, outcome, was_partial=was_partial)

    def crash(self):
        self.process = NodesProcess(self)

    def machine(self, name):
        return self.api.get(Ref(names.NODE, "", name))

    def placement(self, name):
        return self.api.get(Ref(names.PLACEMENT, HOME, name))

    # Whatever makes and removes Nodes

    def boot(self, pool=None):
        if len(self.running()) < 7:
            pool = pool or self.rng.choice(self.pools)
            name = f"{pool.name}-{len(self.pool_of)}"
            self.pool_of[name] = pool
            fields = {"bios_uuid": uuid_of(name), "memory_mib": 2048, "datastores": frozenset({"shared"})}
            self.vcenter.vms[name] = builders.vm(name, self.rng.choice(self.vcenter.usable("c1")), **fields)
            self.unregistered.append(name)

    def register(self):
        if self.unregistered:
            name = self.unregistered.pop(0)
            uuid = uuid_of(name)
            clues = [{"provider_id": f"vsphere://{uuid}"}, {"system_uuid": swapped(uuid).upper()}, {"system_uuid": ""}]
            annotations = {names.DO_NOT_DISRUPT: "true"} if self.rng.random() < 0.1 else {}
            labels = self.pool_of[name].labels
            self.api.create(node(name, labels=labels, annotations=annotations, **self.rng.choice(clues)))

    def delete_node(self):
        """Its VM goes on running."""
        if alive := self.alive():
            self.api.delete(Ref(names.NODE, "", self.rng.choice(alive)))

    def destroy(self):
        """Its Node stays."""
        if running := [name for name in self.running() if name != self.copied]:
            self.vcenter.destroy(self.rng.choice(running))

    def heartbeat(self):
        if alive := self.alive():
            self.report(self.rng.choice(alive), "True" if self.rng.random() < 0.9 else "Unknown")

    def report(self, name, ready):
        condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": str(self.clock())}
        self.api.patch(Ref(names.NODE, "", name), {"status": {"conditions": [condition]}})

    # Backups, and a management cluster

    def copy(self):
        if self.copied is None and (running := self.running()):
            self.copied = self.rng.choice(running)
            copy = replace(self.vcenter.vms[self.copied], id="copy", path=f"/dc/vm/backup/{self.copied}", host="h1")
            if self.rng.random() < 0.5:
                self.second = _second_vcenter(copy)
            else:
                self.vcenter.vms["copy"] = replace(copy, powered_on=False)

    def remove_copy(self):
        self.copied, self.second = None, _second_vcenter()
        self.vcenter.vms.pop("copy", None)

    def toggle_second(self):
        self.second_is_up = self.rng.random() < 0.5

    def add_rival(self):
        vms, rules = self.vcenter.vms, self.vcenter.rules("c1")
        if RIVAL not in rules and len(apart := list({vms[name].host: name for name in self.running()}.values())) > 1:
            self.vcenter.set_rules("c1", [*rules.values(), Rule(RIVAL, RuleType.ANTI_AFFINITY, frozenset(apart[:2]))])

    def remove_rival(self):
        self.vcenter.set_rules("c1", [rule for rule in self.vcenter.clusters["c1"].rules if rule.name != RIVAL])

    def our_rules(self):
        return [(id, rule) for id, rule in super().our_rules() if rule.name != RIVAL]

    def rival_in(self, rules):
        return next((rule for rule in rules if rule.name == RIVAL and not rule.is_void), None)


def _second_vcenter(*vms):
    return builders.inventory(builders.hosts(1), vms=vms)
