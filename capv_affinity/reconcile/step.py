"""One step of the controller, from its inputs to the actions that are due.

The step reads all Machines, and evaluates those of each vCenter login together. It then works out each Machine's next
action and the next write to its Placement. Finally it updates the policies' statuses, and lists what to watch and read.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import Handle, Objects, Ref, Unknown, is_deleting, namespace_of
from capv_affinity.inventory.model import Details
from capv_affinity.model.actions import Action, Failure, InFlight, Move, Write, delete
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import Access, Reading, SessionId
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.placement.evaluation import Evaluation, evaluate
from capv_affinity.placement.free_room import FreeRoom
from capv_affinity.placement.partitions import Partition, partitions_of
from capv_affinity.placement.warnings import overcommitted, pool_spares, pool_warnings
from capv_affinity.policy.declarations import has_opted_out, owner_kinds
from capv_affinity.reconcile import machine_condition
from capv_affinity.reconcile.abandoned import undo
from capv_affinity.reconcile.events import warning
from capv_affinity.reconcile.inputs import Inputs, required_kinds
from capv_affinity.reconcile.lifecycle import advance
from capv_affinity.reconcile.machine_actions import actions_for
from capv_affinity.reconcile.observation import Observer, placement_ref
from capv_affinity.reconcile.other_logins import evacuating_elsewhere
from capv_affinity.reconcile.policies import policy_reports
from capv_affinity.reconcile.quorum_health import QuorumHealth, QuorumKey
from capv_affinity.reconcile.result import MachineResult
from capv_affinity.reconcile.summary import Summary

_FAILURES_BEFORE_AN_EVENT = 3


@dataclass
class Outcome:
    actions: list[Action] = field(default_factory=list)
    wake_at: float | None = None
    """The time at which to run another step, even if nothing has changed."""
    kinds: set[names.Kind] = field(default_factory=set)
    """The kinds to watch from now on."""
    accesses: set[Access] | None = None
    """The vCenter logins to read from now on, or None if the step could not tell."""
    details: set[tuple[Access, Details]] = field(default_factory=set)
    """The extra data, such as tags, to read through some of those logins."""
    quorums: dict[QuorumKey, QuorumHealth] = field(default_factory=dict)
    """The quorums of all Clusters that the step has read, and of those at rest."""
    left_out: Collection[tuple[str, str | None]] = ()
    """The namespace and name of each Cluster that was left out after an exception. None stands for all Clusters."""
    powered_off: set[str] = field(default_factory=set)
    """The keys of the Machines whose VM has booted, and is off in the latest reading."""
    summaries: dict[Partition, Summary] = field(default_factory=lambda: defaultdict(Summary), compare=False)


def step(inputs: Inputs, in_flight: InFlight, now: float, resting: Collection[Summary] = ()) -> Outcome:
    """Run one step. `resting` summarizes the Machines that `dirty_tracker` has left out of the inputs."""
    return _Step(inputs, in_flight, now, resting).run()


class _Step:
    def __init__(self, inputs: Inputs, in_flight: InFlight, now: float, resting: Collection[Summary]) -> None:
        self._provider = provider = inputs.provider
        owners = {kind for obj in inputs.objects.all(provider.machine_kind) for kind in owner_kinds(obj)}
        self.outcome = Outcome(
            kinds={*required_kinds(provider), *owners}.union(*(summary.kinds for summary in resting))
        )
        unread = Unknown("not read yet", pending=True)
        unknown = dict.fromkeys(self.outcome.kinds - inputs.objects.known.keys(), unread)
        self.objects = Objects(inputs.objects.known, unknown | dict(inputs.objects.unknown))
        self.inputs = replace(inputs, objects=self.objects)
        self.in_flight, self.now, self._resting = in_flight, now, resting
        self._keys = set(in_flight)
        self._observer = Observer(self.objects, now, in_flight, inputs.failures)
        self._partitions: dict[Machine, Partition] = {}

    def run(self) -> Outcome:
        objects, observing = self.objects, self.inputs.options.observing
        is_complete = objects.unknown.keys().isdisjoint(required_kinds(self._provider))
        self._do(self._provider.clean_up(objects, observing=observing, is_complete=is_complete))
        if not is_complete:
            return self.outcome
        self._do(
            delete("its namespace has opted out", placement)
            for placement in objects.all(names.PLACEMENT)
            if has_opted_out(objects, namespace_of(placement))
            and not is_deleting(placement)
            and not self._provider.home
        )
        self._do(machine_condition.withdraw(objects, self._provider.machine_kind))
        abandoned = () if observing else self._provider.abandoned_evacuations(objects)
        self._do(undo(automation, self.inputs.answers, self.in_flight) for automation in abandoned)

        found = self._provider.find_machines(objects, self.inputs.inventory_of, observing=observing)
        self._partitions = partitions_of(found.machines)
        self._leave_alone([*found.left_alone])
        evaluations = {evaluation.snapshot.session: evaluation for evaluation in self._evaluations(self._by_session())}
        for summary in self.outcome.summaries.values():
            summary.policies.add_warnings(found.policy_warnings)
        for evaluation in evaluations.values():
            self._do(evaluation.rule_edits.edits)
            for state in evaluation.snapshot.states:
                self._reconcile_machine(state, advance(state, evaluation), evaluation)
            machines = [state.machine for state in evaluation.snapshot.states]
            if any(machine.declared.policies for machine in machines):
                for pool_warning in pool_warnings(
                    evaluation.inventory, machines, evaluation.schedule, found.left_alone
                ):
                    self._summary(pool_warning.machines[0]).policies.warn(pool_warning)
                for spares, pool in pool_spares(evaluation.inventory, machines, evaluation.schedule):
                    self._summary(pool[0]).policies.watch(evaluation.snapshot.session, spares, pool)
        rooms = {
            session: FreeRoom(reading.inventory, evaluations[session].schedule if session in evaluations else None)
            for session, reading in self.inputs.readings.items()
            if isinstance(reading, Reading)
        }
        self._sum_up(dict(self._overcommitted_hosts(evaluations)), rooms)
        return self.outcome

    def _leave_alone(self, machines: list[Machine]) -> None:
        """Count the machines that are no VMs in their policies and quorums. They come to rest with their Cluster."""
        by_partition = defaultdict(list)
        for machine, partition in partitions_of(machines).items():
            by_partition[partition].append(machine)
            summary = self.outcome.summaries[partition]
            summary.objects.update((machine.handle.ref, placement_ref(machine)))
            summary.quorums.count_outsider(machine)
            if (placement := self.objects.get(*placement_ref(machine))) and not is_deleting(placement):
                summary.is_at_rest = False
                self._do([delete("it is not about a VM", placement)])
        for partition, members in by_partition.items():
            self.outcome.summaries[partition].policies.leave_out(members)

    def _overcommitted_hosts(
        self, evaluations: dict[SessionId, Evaluation]
    ) -> Iterator[tuple[tuple[SessionId, str], str]]:
        for session, reading in self.inputs.readings.items():
            if isinstance(reading, Reading):
                evaluation, inventory = evaluations.get(session), reading.inventory
                if memory := evaluation.schedule.memory if evaluation else inventory.overcommitted_hosts:
                    yield from (((session, id), text) for id, text in overcommitted(inventory, memory).items())

    def _sum_up(self, crowded: dict[tuple[SessionId, str], str], rooms: dict[SessionId, FreeRoom]) -> None:
        objects, outcome = self.objects, self.outcome
        in_use = self._provider.being_cleaned_up(objects)
        for summary in outcome.summaries.values():
            summary.is_at_rest &= in_use.isdisjoint(summary.objects)
        summaries = (*outcome.summaries.values(), *self._resting)
        tallies = (summary.policies for summary in summaries)
        self._do(policy_reports(objects, self._provider.read_policy, tallies, crowded, rooms, self.now))
        for summary in self._resting:
            if summary.wake_at is not None:
                self._wake_at(summary.wake_at)
        for summary in summaries:
            outcome.quorums.update(summary.quorums.health)
        outcome.kinds.update(*(summary.kinds for summary in summaries))
        outcome.details.update(*(summary.details for summary in summaries))
        outcome.accesses = {access for access in self._provider.accesses(objects) if isinstance(access, Access)}
        outcome.accesses.update(*(summary.accesses for summary in summaries))

    def _by_session(self) -> dict[SessionId, list[Machine]]:
        """Group the Machines by session. One whose vCenter is unread cannot be evaluated, and is reconciled here."""
        by_session: dict[SessionId, list[Machine]] = defaultdict(list)
        for machine in self._partitions:
            summary, obj = self._summary(machine), self.objects.get(*machine.handle.ref) or {}
            dependencies = self._provider.dependencies(obj, self.objects)
            summary.objects.update(dependencies.own)
            summary.sources.update(dependencies.shared)
            summary.kinds.update(owner_kinds(obj))
            if machine.effective_policy.disruption.may_replace:
                summary.kinds.add(names.HEALTH_CHECK)
            if isinstance(access := machine.access, Access):
                summary.accesses.add(access)
                summary.sources.update((access, self.inputs.sessions.get(access)))
                summary.details.add((access, machine.details))
            if isinstance(session := self.inputs.session_of(machine), Condition):
                state = self._observer.observe(machine, None)
                self._reconcile_machine(state, MachineResult(obstacle=machine.obstacle or session), None)
            else:
                by_session[session].append(machine)
        return by_session

    def _evaluations(self, by_session: dict[SessionId, list[Machine]]) -> Iterator[Evaluation]:
        decided: dict[str, str | None] = {}
        planned: dict[Hashable, Action] = {}
        for session, reading in sorted(self.inputs.readings.items()):
            if isinstance(reading, Reading) and (session in by_session or reading.inventory.has_void_rules):
                snapshot = self._snapshot(session, reading, by_session[session], decided)
                evaluation = evaluate(self._with_other_logins(snapshot, planned))
                decided |= evaluation.choices
                planned |= {each.action.key: each.action for each in evaluation.remediations.values() if each.action}
                yield evaluation

    def _snapshot(
        self, session: SessionId, reading: Reading, own: list[Machine], decided: Mapping[str, str | None]
    ) -> Snapshot:
        """Build one login's Snapshot. `decided` has the hosts that this step already chose under other logins."""
        states = self._observer.observe_all([*own, *self._peers_of_other_logins(own)], reading.inventory)
        peers = [
            peer if peer.is_released else peer.on(decided.get(peer.machine.key, peer.stored_host))
            for peer in states[len(own) :]
        ]
        zones, inputs = self._provider.read_zones(self.objects), self.inputs
        memory = reading.ended, self.in_flight, inputs.failures, inputs.windows, inputs.options, inputs.answers
        return Snapshot(
            session,
            reading.inventory,
            zones,
            self.now,
            states[: len(own)],
            peers,
            *memory,
            rule_mark=self._provider.rule_mark,
        )

    def _with_other_logins(self, snapshot: Snapshot, planned: InFlight) -> Snapshot:
        """`planned` has the actions that this step has already chosen under other logins. They count as in flight."""
        observer = replace(self._observer, in_flight={**planned, **self.in_flight})
        elsewhere = [*evacuating_elsewhere(snapshot, self._partitions.keys(), self.inputs, observer)]
        return replace(snapshot, elsewhere=elsewhere) if elsewhere else snapshot

    def _peers_of_other_logins(self, own: list[Machine]) -> list[Machine]:
        """Return the Machines on the same vCenter, but under another login, that could be peers of `own`."""
        if len(own) in (0, len(self._partitions)):
            return []
        mine, reached = set(own), {(machine.location.server, self._partitions[machine]) for machine in own}
        return [
            machine
            for machine, partition in self._partitions.items()
            if machine not in mine and (machine.location.server, partition) in reached
        ]

    def _summary(self, machine: Machine) -> Summary:
        return self.outcome.summaries[self._partitions[machine]]

    def _reconcile_machine(self, state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> None:
        planned = actions_for(state, result, evaluation, self.inputs, self.in_flight, self.now)
        cluster = state.machine.identity.cluster
        self._do(replace(a, cluster=cluster) if isinstance(a, Write | Move) else a for a in planned.actions)
        if planned.looks_off:
            self.outcome.powered_off.add(state.machine.key)
        for moment in planned.moments:
            self._wake_at(moment)
        self._summary(state.machine).add(state, result, planned, evaluation)

    def _do(self, actions: Iterable[Action]) -> None:
        due, retry_at = due_actions(actions, self.inputs, self._keys, self.now)
        self.outcome.actions += due
        if retry_at is not None:
            self._wake_at(retry_at)

    def _wake_at(self, moment: float) -> None:
        self.outcome.wake_at = min(moment, self.outcome.wake_at or moment)


def due_actions(
    actions: Iterable[Action], inputs: Inputs, taken: set[Hashable], now: float
) -> tuple[list[Action], float | None]:
    """Return the actions that may start now, and when the next back-off ends. Add those actions' keys to `taken`."""
    due, moments = [], []
    for action in actions:
        if action.key in taken:
            continue
        failure = inputs.failures.get(action.key)
        if failure and failure.retry_at > now:
            moments.append(failure.retry_at)
        else:
            taken.add(action.key)
            due.append(_reporting(action, failure, inputs, now) if failure and isinstance(action, Write) else action)
    return due, min(moments, default=None)


def _reporting(write: Write, failure: Failure, inputs: Inputs, now: float) -> Write:
    """Add an Event to a write that keeps failing, since the Placement may be missing or be what cannot be written."""
    ref, provider = write.ref, inputs.provider
    if ref.kind == names.PLACEMENT:
        ref = Ref(provider.machine_kind, "" if provider.home else ref.namespace, ref.name)
    about = inputs.objects.get(*ref)
    if about is None or failure.count < _FAILURES_BEFORE_AN_EVENT:
        return write
    return replace(write, events=(*write.events, warning(Handle.of(about), Reason.WRITE_FAILED, failure.message, now)))
