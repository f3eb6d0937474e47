"""`DayTwo` for pools with spreads and preferences that ask for `rebalance`, some only within disruption windows.

People stack their VMs and protect Machines with the annotation. `tests.oracles.balance` judges every move.
"""

import json
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of, condition_of, dig, is_deleting, name_of
from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.model.actions import Move, Write
from tests import builders
from tests.oracles.balance import Judge, Kind, random_wishes
from tests.simulation.day_two import DayTwo
from tests.simulation.fleet import Pool
from tests.simulation.vcenter import VCenter

OFFSETS = {"UTC": 0, "Asia/Kolkata": 330, "Asia/Kathmandu": 345}
"""In minutes. These zones have no daylight saving time."""
PERIOD = 4


class Window(NamedTuple):
    """It opens every PERIOD minutes."""

    first_minute: int
    minutes: int
    zone: str

    def is_open(self, now):
        return (now // 60 + OFFSETS[self.zone] - self.first_minute) % PERIOD < self.minutes

    def declared(self):
        schedule = f"{self.first_minute}-59/{PERIOD} * * * *"
        return {"schedule": schedule, "duration": f"{self.minutes}m", "timeZone": self.zone}


@dataclass
class WishingPool(Pool):
    wishes: tuple = ()
    window: Window | None = None

    @property
    def kind(self):
        return Kind(self.name, self.tier, self.wishes, self.key == "host")

    @property
    def declaration(self):
        declared = (builders.apart() if self.key else {}) | self.conduct
        for wish in self.wishes:
            key = builders.RACK if wish.key == "rack" else "host"
            term = {"topologyKey": key, "labelSelector": {"matchLabels": {"tier": wish.about}}, "scope": "Namespace"}
            if wish.kind in ("spread", "softSpread"):
                when = "DoNotSchedule" if wish.kind == "spread" else "ScheduleAnyway"
                spreads = declared.setdefault("topologySpreadConstraints", [])
                spreads.append(term | {"maxSkew": wish.number, "whenUnsatisfiable": when})
                continue
            field = {"apart": "vmAntiAffinity", "together": "vmAffinity", "host": "hostAffinity"}[wish.kind]
            hosts = {"matchExpressions": [{"key": key, "operator": "In", "values": [wish.about]}]}
            what = {"preference": hosts} if wish.kind == "host" else {"vmAffinityTerm": term}
            declared.setdefault(field, {}).setdefault(builders.PREFERRED, []).append({"weight": wish.number} | what)
        return declared | ({"disruptionWindows": [self.window.declared()]} if self.window else {})


class Rebalancing(DayTwo):
    has_failure_domains = False
    other_snapshots_every = 25

    def __init__(self, seed):
        super().__init__(seed)
        self.moves = []
        """The name of the VM of each rebalancing move that has been asked for."""
        self.judged = 0
        if len(self.pools) == 1 and not self.pools[0].key:
            self.rollouts[0].replicas = self.rng.choice([3, 3, 4, 5])
        for cluster in ("prod", "test"):
            spec = {"clusterName": cluster, "selector": {"matchLabels": {names.CLUSTER_NAME: cluster}}}
            self.api.create(builders.obj(builders.CAPI, "MachineHealthCheck", cluster, spec))

    def draw(self):
        rng, tiers = self.rng, "ab"[: self.rng.choice([1, 1, 2])]
        drs = rng.choice([Drs.DISABLED, Drs.DISABLED, Drs.FULLY_AUTOMATED, *Drs])
        racks = ["r1", "r2", *rng.choices(["r1", "r2", "r3"], k=rng.randint(1, 2))]
        hosts = [builders.host(f"h{n}", tags={"rack": (rack,)}) for n, rack in enumerate(racks, 1)]
        pools = [self._pool(tier, tiers) for tier in tiers]
        return VCenter(rng, hosts, [builders.compute_cluster("c1", drs=drs)]), pools

    def _pool(self, tier, tiers):
        rng = self.rng
        conduct = {"rebalance": rng.choice(["Migrate"] * 12 + ["Replace"] * 4 + ["None"]), "repair": "Migrate"}
        window = Window(rng.randrange(PERIOD), rng.randint(2, 3), rng.choice(sorted(OFFSETS)))
        key = "host" if rng.random() < 0.2 else None
        return WishingPool(
            *(f"pool-{tier}", rng.choice(["prod", "test"]), "c1", key, None, tier, "owner"),
            conduct=conduct | {"surge": "ShareWithOutgoing"},
            wishes=random_wishes(rng, tier, tiers),
            window=rng.choice([None, window]),
        )

    def run(self, turns=250):
        self.settle(quiet_rounds=1)
        self.stack()
        self.brave_troubles(turns)
        if self.rng.random() < 0.5:
            self.stack()
        self.settle(quiet_rounds=PERIOD + 1)
        self._nothing_is_left_to_do()
        if self.vcenter.clusters["c1"].drs is Drs.FULLY_AUTOMATED:
            self._drs_is_not_fought()
        return self

    def kinds_of_trouble(self):
        return [
            {self.stack: 0.5, self.misplace: 1},
            {self.protect: 3},
            {self.roll: 0.3},
            {self.drain: 1, self.evacuate: 4, self.restore_host: 1},
            {self.fail_host: 0.5, self.restore_host: 1},
        ]

    def weights(self):
        return super().weights() | {self.pass_a_minute: 4}

    def pass_a_minute(self):
        self.now += 61

    def stack(self):
        host = self.rng.choice(self.vcenter.usable("c1"))
        for vm in self.running():
            if vm not in self.vcenter.moving and self.rng.random() < 0.8:
                self.vcenter.put(vm, host)
                self.disturbed[vm] = self.now

    def protect(self):
        if alive := self.alive():
            annotations = {names.DO_NOT_DISRUPT: self.rng.choice(["true", "true", "false", None])}
            self.api.patch(
                Ref(names.MACHINE, "default", self.rng.choice(alive)), {"metadata": {"annotations": annotations}}
            )

    # The promises

    def decide(self):
        snapshot, outcome = super(DayTwo, self).decide()
        for action in outcome.actions:
            if isinstance(action, Move) and action.live:
                self._may_be_disrupted(snapshot, action.vm, action.host)
            elif isinstance(action, Write) and dig(action.body, "metadata", "annotations", names.REMEDIATE):
                self._may_be_disrupted(snapshot, action.ref.name, None)
        return snapshot, outcome

    def on_boot(self, name):
        """The other kinds of run judge first boots."""

    def _may_be_disrupted(self, snapshot, name, host):
        """This is judged by what the controller could see. `host` is None for a replacement."""
        pool, inventory = self.pool_of[name], self.reading_in(snapshot).inventory
        machines = {name_of(machine): machine for machine in snapshot.objects.all(names.MACHINE)}
        vms = [vm for vm in inventory.vms.values() if vm.id in machines and vm.powered_on]
        assert not _is_protected(machines[name]), f"{name} is disrupted against its annotation"
        assert pool.window is None or pool.window.is_open(self.now), f"{name} is disrupted outside its window"
        own = [vm for vm in vms if self.pool_of[vm.id].cluster == pool.cluster]
        assert all(inventory.hosts[vm.host].state is not HostState.ENTERING_MAINTENANCE for vm in own)
        log = annotations_of(snapshot.objects.get(names.CLUSTER, "default", pool.cluster))[names.REPAIRS]
        if "rebalanced" not in json.loads(log)[-1]["subject"]:
            assert any(
                vm.id != name and self.pool_of[vm.id] is pool and vm.host == inventory.vms[name].host for vm in vms
            )
            return
        self.moves.append(name)
        assert pool.conduct["rebalance"] == ("Migrate" if host else "Replace")
        if len(vms) == len(machines) and not any(map(is_deleting, machines.values())):
            judge, layout = self._judge(inventory.hosts), {vm.id: vm.host for vm in vms}
            why_not = [judge.why_not(layout, name, each) for each in ([host] if host else inventory.hosts)]
            assert None in why_not, f"{name} is rebalanced from {layout}, but {why_not}"
            self.judged += 1

    def _judge(self, hosts):
        usable = {id for id, host in hosts.items() if host.state is HostState.CONNECTED}
        kinds = {name: pool.kind for name, pool in self.pool_of.items()}
        return Judge({id: host.tags["rack"][0] for id, host in hosts.items()}, kinds, usable)

    def _nothing_is_left_to_do(self):
        """A VM that a migration would improve has a lasting reason to stay, and its Placement gives it."""
        assert not any(names.REMEDIATE in annotations_of(self.machine(name)) for name in self.alive())
        judge, layout = self._judge(self.vcenter.hosts), {vm: self.vcenter.vms[vm].host for vm in self.running()}
        is_automated = self.vcenter.clusters["c1"].drs is Drs.FULLY_AUTOMATED
        for name in layout:
            pool, balanced = self.pool_of[name], condition_of(self.placement(name), "Balanced")
            gives_up = any(judge.cost(wish, name, layout) for wish in pool.wishes)
            assert balanced["status"] == str(not gives_up), f"{name}: {balanced}"
            assert ("rebalance" in balanced["message"]) == (gives_up and pool.conduct["rebalance"] != "None")
            if pool.conduct["rebalance"] == "Migrate" and judge.improvements(layout, [name]):
                lasting = {
                    "attempts in a day": self._attempts_of(name) >= 2,
                    "DRS": is_automated,
                    "do-not-disrupt": _is_protected(self.machine(name)),
                    "violates a required term": condition_of(self.placement(name), "Compliant")["status"] == "False",
                    "is not healthy": len(layout) < len(self.alive()),
                    "scaled or rolled": not all(owner.has_ended() for owner in self.rollouts),
                }
                assert any(holds and why in balanced["message"] for why, holds in lasting.items()), balanced

    def _attempts_of(self, name):
        cluster = self.api.get(Ref(names.CLUSTER, "default", self.pool_of[name].cluster))
        return sum(entry["machine"] == name for entry in json.loads(annotations_of(cluster).get(names.REPAIRS, "[]")))

    def _drs_is_not_fought(self):
        """DRS goes on moving VMs, and neither the repeat limit nor the cool-down restrains the controller."""
        begin = len(self.moves)
        for _ in range(12):
            self.vcenter.balance()
            for cluster in ("prod", "test"):
                self.api.patch(
                    Ref(names.CLUSTER, "default", cluster), {"metadata": {"annotations": {names.REPAIRS: None}}}
                )
            self.pass_a_minute()
            for _ in range(20):
                if not self.round():
                    break
        times = Counter(self.pool_of[name].name for name in self.moves[begin:])
        assert all(times[owner.pool.name] <= owner.replicas for owner in self.rollouts), f"it fights DRS: {times}"


def _is_protected(machine):
    return annotations_of(machine).get(names.DO_NOT_DISRUPT) == "true"
