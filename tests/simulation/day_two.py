"""The same storm over a fleet that runs: with rollouts and reverts, maintenance, DRS, HA and meddling people."""

from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, dig
from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.reconcile.actions import Move, Write
from capv_affinity.reconcile.world import Reading
from tests import builders
from tests.simulation import day_two_promises as promises
from tests.simulation.fleet import Pool
from tests.simulation.owners import Owner
from tests.simulation.process import SESSION
from tests.simulation.simulation import Simulation
from tests.simulation.vcenter import VCenter


class DayTwo(Simulation):
    max_machines = 40
    other_worlds_every = 10

    def __init__(self, seed):
        super().__init__(seed)
        self.rollouts = [
            Owner(self, pool, self.rng.choice([2, 3, 3, 3]), self.rng.choice([0, 1, 1, 3])) for pool in self.pools
        ]
        self.disturbed = {}
        """By VM, when somebody last moved it with no rule to stop them; under None, when rules were last undone."""
        self.released_by = {}
        """By Machine, when the reading began on which it was released."""
        self.partners = {}
        """By Machine, the sharesWith on record when it was released."""
        self.ever_outgoing = set()
        self.cornered = set()

    def draw(self):
        rng = self.rng
        compute_cluster = builders.compute_cluster("c1", drs=rng.choice([*Drs, Drs.FULLY_AUTOMATED, Drs.DISABLED]))
        pools = [Pool("pool0", "prod", "c1", "host", None, "a", rng.choice(["owner", "policy"]), self._conduct())]
        if rng.random() < 0.3:
            cluster, avoids = rng.choice([("test", None), ("prod", None), ("prod", "a")])
            pools.append(Pool("pool1", cluster, "c1", "host", avoids, "b", "owner", self._conduct()))
        return VCenter(rng, builders.hosts(rng.choice([3, 3, 3, 4])), [compute_cluster]), pools

    def _conduct(self):
        choices = {
            "mode": ["Enforce"] * 10 + ["PlaceOnly", "Observe"],
            "surge": ["Strict", "ShareWithOutgoing", "ShareWithOutgoing"],
            "maintenance": ["Hold", "Yield", "Yield"],
            "repair": ["None", "Migrate", "Migrate", "Replace"],
        }
        return {field: self.rng.choice(values) for field, values in choices.items()}

    def run(self, turns=400):
        self.settle(quiet_rounds=1)
        troubles = self._troubles()
        for kind in troubles:
            next(iter(kind))()
        self.storm(self.weights() | {move: weight for kind in troubles for move, weight in kind.items()}, turns)
        self.settle()
        promises.at_rest(self)
        return self

    def _troubles(self):
        """Each run has only some kinds, so that they get far enough to matter. Each begins with its first move."""
        kinds = [
            {self.roll: 1.2, self.revert: 0.3},
            {self.drain: 1.8, self.evacuate: 8, self.restore_host: 0.5},
            {self.fail_host: 0.6, self.restore_host: 0.8, self.misplace: 0.7},
            {self.tamper: 0.6, self.switch_drs: 0.4},
        ]
        return self.rng.sample(kinds, self.rng.randint(1, 3))

    def weights(self):
        weights = super().weights() | {self.own: 12, self.reconcile: 24, self.round: 5}
        for move in (self.add_machine, self.delete_machine, self.toggle_maintenance, self.add_host):
            del weights[move]
        return weights

    def round(self):
        wrote = False
        for owner in self.rollouts:
            while owner.reconcile():
                wrote = True
        return super().round() or wrote

    def decide(self):
        world, outcome = super().decide()
        if isinstance(reading := world.readings[SESSION], Reading):
            self.cornered.update(name for name in self.released_by if promises.is_cornered(self, reading, name))
        for action in outcome.actions:
            if isinstance(action, Write) and action.ref.kind == names.VSPHERE_VM:
                self.released_by[action.ref.name] = getattr(world.readings[SESSION], "began", 0)
                placement = self.api.get(Ref(names.PLACEMENT, "default", action.ref.name))
                record = placement or world.objects.get(names.PLACEMENT, "default", action.ref.name)
                self.partners[action.ref.name] = dig(record, "spec", "sharesWith")
            elif isinstance(action, Move) and action.live:
                promises.migration_is_called_for(self, world, action)
        return world, outcome

    def on_boot(self, name):
        promises.first_boot_is_right(self, name)

    # Owners

    def own(self):
        self.rng.choice(self.rollouts).reconcile()

    def roll(self):
        owner = self.rng.choice(self.rollouts)
        if not any(map(owner.is_outdated, owner.machines())):
            owner.revision += 1

    def revert(self):
        owner = self.rng.choice(self.rollouts)
        if any(owner.revision_of[name] == owner.revision - 1 for name in owner.machines()):
            owner.revision -= 1

    # Administrators, DRS and HA

    def drain(self):
        if (host := self._spare_host()) is not None:
            self.vcenter.set_state(host, HostState.ENTERING_MAINTENANCE)

    def evacuate(self):
        """By DRS where it is fully automated, and by hand elsewhere. Neither goes against a rule."""
        vcenter = self.vcenter
        for host in [id for id, host in vcenter.hosts.items() if host.state is HostState.ENTERING_MAINTENANCE]:
            if not vcenter.running_on(host):
                vcenter.set_state(host, HostState.MAINTENANCE)
            for vm in [vm for vm in vcenter.running_on(host) if vm not in vcenter.moving][:1]:
                if others := [other for other in vcenter.usable("c1") if vcenter.rules_allow(vm, other)]:
                    vcenter.put(vm, self.rng.choice(others))
                    if vcenter.clusters["c1"].drs is not Drs.FULLY_AUTOMATED:
                        self.disturbed[vm] = self.now

    def restore_host(self):
        self.vcenter.set_state(self.rng.choice(list(self.vcenter.hosts)), HostState.CONNECTED)

    def fail_host(self):
        if (host := self._spare_host()) is not None:
            self.vcenter.set_state(host, HostState.DISCONNECTED)
            for vm in self.vcenter.running_on(host):
                self._force(vm)

    def misplace(self):
        if running := [name for name in self.alive() if name in self.vcenter.vms and self.vcenter.vms[name].powered_on]:
            self._force(self.rng.choice(running))

    def tamper(self):
        rules = self.vcenter.rules("c1")
        if ours := [name for name in rules if name not in self.foreign_rules]:
            rule = rules.pop(self.rng.choice(ours))
            self.vcenter.set_rules("c1", [*rules.values(), *self.rng.choice([[], [replace(rule, enabled=False)]])])
            self.disturbed[None] = self.now

    def switch_drs(self):
        self.vcenter.clusters["c1"] = replace(self.vcenter.clusters["c1"], drs=self.rng.choice(list(Drs)))
        self.disturbed[None] = self.now

    def _spare_host(self):
        usable = self.vcenter.usable("c1")
        return self.rng.choice(usable) if len(usable) == len(self.vcenter.hosts) else None

    def _force(self, vm):
        self.vcenter.moving.pop(vm, None)
        self.vcenter.put(vm, self.rng.choice(self.vcenter.usable("c1")))
        self.disturbed[vm] = self.now
