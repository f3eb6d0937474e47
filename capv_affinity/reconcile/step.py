"""One pass over the whole world."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Ref, Unknown, is_deleting, namespace_of, owner_of
from capv_affinity.reconcile import gates
from capv_affinity.reconcile.actions import Action, InFlight, Reread, delete
from capv_affinity.reconcile.lifecycle import advance
from capv_affinity.reconcile.members import Member, Stage, access_of, observe, session_of
from capv_affinity.reconcile.policies import PolicyReports
from capv_affinity.reconcile.progress import Progress
from capv_affinity.reconcile.record import record
from capv_affinity.reconcile.view import View
from capv_affinity.reconcile.world import KINDS, Access, Reading, Session, World
from capv_affinity.translate.conduct import Repair
from capv_affinity.translate.machines import Machine, has_opted_out, read_machines
from capv_affinity.translate.obstacle import Obstacle, Reason

PATIENCE = 10.0
"""Seconds for which an object that a new Machine refers to may be missing before that is worth reporting."""


@dataclass
class Outcome:
    actions: list[Action] = field(default_factory=list)
    wake_at: float | None = None
    """When to step again even if nothing has changed."""
    kinds: set[names.Kind] = field(default_factory=set)
    """What to watch from now on."""
    accesses: set[Access] | None = None
    """Which vCenters to read from now on; None when the step could not tell."""
    tagged: set[Access] = field(default_factory=set)
    """Which of them to read tags from as well."""


def step(world: World, in_flight: InFlight, now: float) -> Outcome:
    return _Step(world, in_flight, now).run()


class _Step:
    def __init__(self, world: World, in_flight: InFlight, now: float) -> None:
        owners = {owner.kind for obj in world.objects.all(names.MACHINE) if (owner := owner_of(obj))}
        self.outcome = Outcome(kinds={*KINDS, *owners})
        unread = Unknown("not read yet", pending=True)
        unknown = dict.fromkeys(self.outcome.kinds - world.objects.known.keys(), unread)
        self.objects = Objects(world.objects.known, unknown | dict(world.objects.unknown))
        self.world = replace(world, objects=self.objects)
        self.in_flight, self.now = in_flight, now
        self.observing = world.options.observing
        self._keys = set(in_flight)
        self._policies = PolicyReports(self.objects)

    def run(self) -> Outcome:
        objects = self.objects
        if names.CLUSTER not in objects.unknown:
            self._do(gates.withdraw(objects, everywhere=self.observing))
        if objects.unknown.keys() & KINDS:
            return self.outcome
        self._do(gates.tidy_claims(objects))
        self._do(
            delete("its namespace has opted out", placement)
            for placement in objects.all(names.PLACEMENT)
            if has_opted_out(objects, namespace_of(placement)) and not is_deleting(placement)
        )

        self.outcome.accesses = accesses = set(_accesses_of_clusters(objects))
        by_session: dict[Session, list[Machine]] = defaultdict(list)
        machines = read_machines(objects, observing=self.observing)
        for machine in machines:
            if isinstance(access := access_of(machine), Access):
                accesses.add(access)
                if machine.uses_tags:
                    self.outcome.tagged.add(access)
            if isinstance(session := session_of(access, self.world), Obstacle):
                member = observe(machine, self.world, self.in_flight, None)
                self._tend(member, Progress(obstacle=machine.obstacle or session), None)
            else:
                by_session[session].append(machine)

        decided: dict[str, str | None] = {}
        for session, reading in sorted(self.world.readings.items()):
            if isinstance(reading, Reading):
                own = by_session[session]
                guests = _guests(own, machines)
                view = View(self.world, self.in_flight, session, reading, own, guests, decided, self.now)
                self._policies.warn(view)
                self._do(view.rulebook.edits)
                for member in view.members:
                    self._tend(member, advance(member, view, self.world, self.in_flight, self.now), view)
        self._do(self._policies.writes(self.now))
        return self.outcome

    def _tend(self, member: Member, progress: Progress, view: View | None) -> None:
        machine = member.machine
        self._policies.count(member, progress, view)
        if member.paused:
            return
        if not self.observing:
            self._do(gates.adjust(member, self.objects))
        if progress.action:
            self._do([progress.action])
        if machine.intent.conduct.repair is Repair.REPLACE:
            self.outcome.kinds.add(names.HEALTH_CHECK)
        if not self._has_a_record(member):
            if member.placement and not is_deleting(member.placement) and not machine.declared.obstacle:
                self._do([delete("we do not place its Machine", member.placement)])
            return
        if progress.wake_at is not None:
            self._is_due(progress.wake_at)
        if view and progress.reread_after is not None and self._is_due(view.reading.ended + progress.reread_after):
            self._do([Reread(view.session)])
        if self._has_news(member, progress) and (write := record(member, progress, view, self.objects, self.now)):
            self._do([write])

    def _has_a_record(self, member: Member) -> bool:
        """Of a Machine that is only observed there is nothing to say until it has booted."""
        machine = member.machine
        if machine.steered or (machine.declared.obstacle and not self.observing):
            return True
        return machine.governed and member.stage is Stage.FREE and (member.has_booted or not machine.vsphere_vm)

    def _has_news(self, member: Member, progress: Progress) -> bool:
        machine, obstacle = member.machine, progress.obstacle
        if machine.is_deleting or (member.stage is Stage.FREE and not machine.governed):
            return False
        if machine.vsphere_vm and Ref.to(machine.vsphere_vm) in self.in_flight:  # the release may yet fail
            return False
        if obstacle and obstacle.reason is Reason.OBJECT_MISSING:
            return self._is_due(member.created + PATIENCE)
        return not (obstacle and obstacle.passing)

    def _do(self, actions: Iterable[Action]) -> None:
        for action in actions:
            failure = self.world.failures.get(action.key)
            if action.key not in self._keys and (failure is None or self._is_due(failure.retry_at)):
                self._keys.add(action.key)
                self.outcome.actions.append(action)

    def _is_due(self, moment: float) -> bool:
        """If it is not, this also asks for a step at that moment."""
        if moment > self.now:
            self.outcome.wake_at = min(moment, self.outcome.wake_at or moment)
        return moment <= self.now


def _accesses_of_clusters(objects: Objects) -> Iterator[Access]:
    """A Cluster without Machines may still have left a rule behind."""
    for vsphere_cluster in objects.all(names.VSPHERE_CLUSTER):
        access = Access.of(vsphere_cluster)
        if isinstance(access, Access) and not has_opted_out(objects, namespace_of(vsphere_cluster)):
            yield access


def _guests(own: list[Machine], machines: list[Machine]) -> list[Machine]:
    """The Machines on the same vCenter, but under another login, that could be peers of `own`."""
    if len(own) in (0, len(machines)):
        return []
    wide = {
        t.peers.namespace
        for intent in {m.intent for m in machines}
        for t in intent.constraints.terms()
        if not t.peers.cluster
    }

    def reach(machine: Machine) -> tuple[str, ...]:
        namespace, cluster, *_ = machine.identity
        return machine.location.server, namespace, "" if namespace in wide else cluster

    mine, reached = set(own), set(map(reach, own))
    return [machine for machine in machines if machine not in mine and reach(machine) in reached]
