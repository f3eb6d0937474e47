"""Decides when a Machine is migrated or replaced to rebalance its pool, and what its Placement says meanwhile.

A move is announced in the Cluster's repair log, carried out, and closed, as a repair is. A partition has one move at a
time. If two Clusters that select each other's Machines moved at once, each could undo the other's gain.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from capv_affinity.api import names
from capv_affinity.api.times import moment_of, timestamp
from capv_affinity.model.actions import annotate
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.rebalance.drs import why_drs_goes_first
from capv_affinity.placement.rebalance.moves import Moves, NextMove, is_replaced
from capv_affinity.placement.remediation import Remediation, RemediationContext, is_in_doubt, why_immovable
from capv_affinity.placement.repair_guards import (
    Wait,
    end_of_window,
    is_healthy,
    is_marked,
    why_disruption_is_unsafe,
    why_maintenance_goes_first,
    why_not_allowed,
    why_protected,
)
from capv_affinity.placement.repair_log import MAX_REPEATS, MEMORY, RepairLog, why_no_log
from capv_affinity.policy.disruption import REBALANCE_CONTRADICTION, Repair

_SMALLEST_QUORUM_TO_REPLACE = 3


def _waiting(wait: Wait) -> Remediation:
    return Remediation(rebalancing=f"rebalance waits: {wait.why}", wake_at=wait.until)


class Turns:
    """Plans the rebalancing of one partition."""

    def __init__(
        self, context: RemediationContext, asking: Sequence[MachineState], planned: Mapping[str, Remediation]
    ) -> None:
        self._context, self._planned, self._now = context, planned, context.snapshot.now
        self._asking = [s for s in asking if not s.machine.is_deleting and s.host in context.inventory.hosts]
        self._everyone = context.peers_of(asking[0])
        clusters = {state.machine.identity.own_cluster: state.machine.cluster for state in self._everyone}
        self._logs = {key: RepairLog.of(cluster, self._now) for key, cluster in clusters.items()}
        self._unsafe: dict[object, str] = {}

    def remediations(self) -> Iterator[tuple[MachineState, Remediation]]:
        started = {state: found for state in self._asking if (found := self._of_started(state))}
        yield from started.items()
        ready = []
        for state in self._asking:
            if state in started or not self._is_imbalanced(state):
                continue
            if remediation := self._without_a_move(state):
                yield state, remediation
            elif wait := self._why_it_cannot_begin(state):
                yield state, replace(_waiting(wait), will_rebalance=not state.machine.do_not_disrupt)
            else:
                ready.append(state)
        if ready:
            yield from self._begin(ready)

    def _is_imbalanced(self, state: MachineState) -> bool:
        key, schedule = state.machine.key, self._context.schedule
        if key in schedule.given_up:
            return True
        return bool(state.machine.constraints.spreads and schedule.review and schedule.review.skews(key))

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self._context, self._asking)

    def _without_a_move(self, state: MachineState) -> Remediation | None:
        """Return what to say of a VM that no move would help, or None if one would."""
        if state.machine.effective_policy.disruption.rebalance is Repair.CONTRADICTED:
            return Remediation(rebalancing=REBALANCE_CONTRADICTION, waits_for_room=False)
        if self._moves.obstacle:
            return _waiting(Wait(self._moves.obstacle))
        if not self._moves.has_a_better_host(state):
            return Remediation(rebalancing="rebalance: no other host would improve its pool", waits_for_room=False)
        if self._moves.can_improve(state):
            return None
        if self._moves.is_left_to_drs(state):
            return Remediation(rebalancing="rebalance leaves it to DRS, because no DRS rule could keep the gain")
        if is_replaced(state):
            return _waiting(Wait("a replacement would not get a better host, or would make it worse for other VMs"))
        return _waiting(Wait("the better hosts cannot take it, or moving there would make it worse for other VMs"))

    def _why_it_cannot_begin(self, state: MachineState) -> Wait | None:
        wait = self._why_it_is_unsafe(state) or self._why_not_its_turn(state)
        return wait or why_not_allowed(state, self._context.snapshot)

    def _may_move(self, state: MachineState) -> bool:
        return not self._why_it_is_unsafe(state) and not why_not_allowed(state, self._context.snapshot)

    def _why_it_is_unsafe(self, state: MachineState) -> Wait | None:
        context, machine = self._context, state.machine
        why = why_protected(state) or self._partition_is_unsettled or self._why_it_cannot_move(state)
        if not why and not is_healthy(state, context.inventory):
            why = f"the {machine.noun} is not healthy"
        if not why:  # The answer is the same for all healthy replicas.
            if machine.effective_policy not in self._unsafe:
                unsafe = why_disruption_is_unsafe(state, self._everyone, context.inventory)
                self._unsafe[machine.effective_policy] = unsafe
            why = self._unsafe[machine.effective_policy]
        return Wait(why) if why else None

    @cached_property
    def _partition_is_unsettled(self) -> str:
        context = self._context
        if why := why_maintenance_goes_first(self._everyone, context.inventory):
            return why
        for state in self._everyone:
            if state.machine.yielded_from:
                return f"{state.machine.name} has yielded to maintenance"
            if is_in_doubt(state, context.schedule):
                return f"the host or the terms of {state.machine.name} are unknown"
        return ""

    def _why_it_cannot_move(self, state: MachineState) -> str:
        machine = state.machine
        if machine.effective_policy.disruption.rebalance is Repair.CONTRADICTED:
            return REBALANCE_CONTRADICTION
        if state.paused:
            return "its Cluster is paused"
        if self._context.is_violating(state):
            return "it violates a required term, which is for repair to fix"
        if not is_replaced(state):
            return (
                "a task is running on the VM" if state.is_in_motion else why_immovable(state, self._context.inventory)
            )
        if not machine.declared.owners:
            return "it has no owner that could replace it"
        if machine.why_not_replaced:
            return f"{machine.why_not_replaced}, so nothing would replace it"
        if machine.quorum and machine.owner and (machine.owner.replicas or 0) < _SMALLEST_QUORUM_TO_REPLACE:
            return "its quorum is too small to lose a member"
        return ""

    def _why_not_its_turn(self, state: MachineState) -> Wait | None:
        if (log := self._log_of(state)) is None:
            return Wait(why_no_log(state.machine))
        if self._other_disruption:
            return self._other_disruption
        until = log.last_ended + self._context.snapshot.options.repair_cooldown
        if log.last and self._now < until:
            cause = f"a failure ({log.last.error})" if log.last.error else "the last repair or move"
            return Wait(f"the cool-down after {cause} ends at {timestamp(until)}", until)
        repeats = log.repeats(state.machine, self._now)
        if len(repeats) >= MAX_REPEATS - 1:  # The last attempt is kept for a repair.
            until = moment_of(repeats[0].began) + MEMORY
            return Wait(f"it has stopped until {timestamp(until)}, after {len(repeats)} attempts in a day", until)
        return None

    @cached_property
    def _other_disruption(self) -> Wait | None:
        """What is under way in the partition, or about to begin."""
        for state in self._everyone:
            name, log = state.machine.name, self._log_of(state)
            planned = self._planned.get(state.machine.key, Remediation())
            if log and log.last and log.is_open_for(name, self._now, in_motion=state.is_in_motion):
                return Wait(f"{name} is being {log.last.doing}", None if state.is_in_motion else log.last_ended)
            if is_marked(state):
                return Wait(f"{name} is being replaced")
            if (planned.write or planned.destination) and not state.paused:
                return Wait(f"{name} is being repaired")
            if state.is_running and state.is_in_motion:
                return Wait(f"a task is running on the VM of {name}")
        unclosed = (
            state for state in self._asking if (log := self._log_of(state)) and log.is_rebalancing(state.machine)
        )
        if other := next(unclosed, None):
            return Wait(f"{other.machine.name} is being rebalanced")
        why = why_drs_goes_first(self._everyone, self._context.inventory)
        return Wait(why) if why else None

    def _log_of(self, state: MachineState) -> RepairLog | None:
        return self._logs[state.machine.identity.own_cluster]

    def _next_move(self, ready: Sequence[MachineState], only: MachineState | None = None) -> NextMove | None:
        """Plan with all the VMs that may move, as some that are balanced now may have to move later."""
        later = (state for state in self._asking if not self._is_imbalanced(state) and self._may_move(state))

        def disruption(state: MachineState) -> tuple[bool, bool, float, str]:
            machine = state.machine
            return bool(machine.quorum), state.host == state.stored_host, -machine.created, machine.key

        found = self._moves.next_move([*sorted(ready, key=disruption), *later], only)
        return found if found and found.state in ready else None

    def _begin(self, ready: Sequence[MachineState]) -> Iterator[tuple[MachineState, Remediation]]:
        if (found := self._next_move(ready)) is None:
            why = "the scheduler would not give it a better host"
            yield from ((state, _waiting(Wait(why, end_of_window(state, self._now)))) for state in ready)
            return
        chosen, log = found.state, self._log_of(found.state)
        assert log is not None, "a Machine whose log cannot be read is not ready"
        subject = log.subject_for(chosen.machine, self._now, replaces=is_replaced(chosen))
        begin = log.begin(chosen.machine.name, subject, self._now, rebalanced_from=chosen.host or "")
        yield chosen, Remediation(rebalancing="it is being rebalanced", write=begin, will_rebalance=True)
        others = _waiting(Wait(f"{chosen.machine.name} is being rebalanced"))
        yield from ((state, others) for state in ready if state is not chosen)

    def _of_started(self, state: MachineState) -> Remediation | None:
        """Return the next thing to do for the Machine that the log names last, or None if its turn is over."""
        log = self._log_of(state)
        if log is None or log.last is None or log.last.machine != state.machine.name or not log.last.rebalanced_from:
            return None
        if not log.last.ended:
            return self._continue(state, log)
        if not is_marked(state):
            return None
        context = self._context
        is_allowed = not why_not_allowed(state, context.snapshot) and not self._partition_is_unsettled
        if is_allowed and is_replaced(state) and self._is_imbalanced(state) and not self._without_a_move(state):
            closes = end_of_window(state, self._now)
            return Remediation(rebalancing="it is marked for replacement", is_being_rebalanced=True, wake_at=closes)
        return None  # Repair withdraws every mark that nobody needs.

    def _continue(self, state: MachineState, log: RepairLog) -> Remediation:
        assert log.last is not None
        under_way = Remediation(rebalancing="it is being rebalanced", is_being_rebalanced=True)
        if state.is_in_motion:
            return under_way
        failure = self._context.snapshot.failures.get(state.move_key)
        if state.host != log.last.rebalanced_from or is_marked(state) or self._now >= log.last_ended:
            return replace(under_way, write=log.end(self._now))
        if failure and failure.retry_at > moment_of(log.last.began):
            return replace(under_way, write=log.end(self._now, failure.message))
        if rival := self._rival_of(state):
            return replace(
                under_way, rebalancing=f"rebalance waits: {rival.machine.name} is first", wake_at=log.last_ended
            )
        ready = [each for each in self._asking if self._is_imbalanced(each) and self._may_move(each)]
        found = self._next_move(ready, state) if state in ready and not self._without_a_move(state) else None
        if found is None:
            return replace(under_way, write=log.end(self._now))
        if is_replaced(state):
            mark = annotate("have it replaced", state.machine.handle, names.REMEDIATE, names.REMEDIATE_BY_US)
            return replace(under_way, write=mark, wake_at=log.last_ended)
        text = f"it is being migrated to {found.decision.host.name}"
        return replace(under_way, rebalancing=text, destination=found.decision, wake_at=log.last_ended)

    def _rival_of(self, state: MachineState) -> MachineState | None:
        """Return a Machine of another Cluster that goes first. With a stale cache, two may have been announced."""
        own = state.machine.identity.own_cluster
        for other in self._everyone:
            log, cluster = self._log_of(other), other.machine.identity.own_cluster
            if cluster == own:
                continue
            if (other.is_running and other.is_in_motion) or is_marked(other):
                return other
            is_open = log and log.is_open_for(other.machine.name, self._now, in_motion=False)
            if log and is_open and (cluster < own or not log.is_rebalancing(other.machine)):
                return other
        return None
