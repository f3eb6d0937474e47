"""Fixes violations where `repair` asks for it. It repairs one Machine of a Cluster at a time, and limits repeats.

A repair is recorded in the Cluster's log, carried out, and closed. Each is a separate action based on observed state.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.times import moment_of, timestamp
from capv_affinity.model.actions import annotate
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.relocation import Plan, Relocation
from capv_affinity.placement.remediation import Remediation, RemediationContext, why_immovable
from capv_affinity.placement.repair_guards import (
    Wait,
    end_of_window,
    is_marked,
    why_disruption_is_unsafe,
    why_maintenance_goes_first,
    why_not_allowed,
    why_protected,
)
from capv_affinity.placement.repair_log import MAX_REPEATS, MEMORY, RepairLog, why_no_log
from capv_affinity.policy.disruption import CONTRADICTION, Repair
from capv_affinity.scheduler.constraints import Peers


def plan_repairs(context: RemediationContext, returning: Set[str]) -> Iterator[tuple[str, Remediation]]:
    """Yield remediations by Machine key. Repairs wait for `returning`, the yielded Machines that are about to move."""
    clusters: dict[Peers, list[MachineState]] = defaultdict(list)
    for state in context.states:
        clusters[state.machine.identity.own_cluster].append(state)
    for states in clusters.values():
        if any(
            state.machine.effective_policy.disruption.repair is not Repair.NONE or is_marked(state) for state in states
        ):
            remediations = _Repairs(context, states, returning).remediations()
            yield from ((state.machine.key, remediation) for state, remediation in remediations.items())


def why_being_migrated(state: MachineState, now: float) -> str:
    """Return "is being repaired" or "is being rebalanced" if the VM's migration has been announced, or else ""."""
    disruption = state.machine.effective_policy.disruption
    if Repair.MIGRATE not in (disruption.repair, disruption.rebalance):
        return ""
    log = RepairLog.of(state.machine.cluster, now)
    if log is None or log.last is None or not log.is_open_for(state.machine.name, now, in_motion=state.is_in_motion):
        return ""
    way = disruption.rebalance if log.last.rebalanced_from else disruption.repair
    return f"is being {log.last.doing}" if way is Repair.MIGRATE else ""


def _violated_with(message: str, wake_at: float | None = None) -> Remediation:
    return Remediation(Condition(Reason.VIOLATED, message), wake_at=wake_at)


class _Repairs:
    """Plans the repairs of one Cluster."""

    def __init__(self, context: RemediationContext, states: Sequence[MachineState], returning: Set[str]) -> None:
        self._context, self._states, self._returning, self._now = context, states, returning, context.snapshot.now
        self._relocations = context.relocations_for(states[0])
        self._certain = [state for state in states if context.is_certain(state) and not state.machine.is_deleting]
        asking = [
            state
            for state in self._certain
            if state.machine.effective_policy.disruption.repair is not Repair.NONE and not state.machine.yielded_from
        ]
        migrating = (state for state in asking if state.machine.effective_policy.disruption.repair is Repair.MIGRATE)
        allowed = (state for state in migrating if not state.machine.do_not_disrupt)
        self._movable = {state.machine.key for state in allowed if not why_immovable(state, context.inventory)}
        violating = [state.machine.key for state in asking if context.is_violating(state)]
        tied = (key for key in violating if key in self._movable and len(self._relocations.tied_to(key)) > 1)
        taken_along = {key for plan in map(self._plan, tied) if isinstance(plan, dict) for key in plan}
        to_repair = taken_along.union(violating)
        self._to_repair = [state for state in asking if state.machine.key in to_repair]

    def _plan(self, key: str) -> Plan | str:
        relocations = self._relocations
        return relocations.plan_to_fix(key, self._movable) if key in self._movable else relocations.alone(key)

    def remediations(self) -> dict[MachineState, Remediation]:
        marked = {state: self._of_marked(state) for state in self._certain if is_marked(state)}
        log = RepairLog.of(self._states[0].machine.cluster, self._now)
        if log is None:
            why = f"repair waits: {why_no_log(self._states[0].machine)}"
            return dict.fromkeys(self._to_repair, _violated_with(why)) | marked
        for state in self._states:
            if log.last and log.is_open_for(state.machine.name, self._now, in_motion=state.is_in_motion):
                if log.last.rebalanced_from:
                    why = f"repair waits: {state.machine.name} is being rebalanced"
                    return dict.fromkeys(self._to_repair, _violated_with(why, log.last_ended)) | marked
                others = dict.fromkeys(self._to_repair, _violated_with(f"{state.machine.name} is being repaired"))
                return others | marked | {state: replace(self._continue_repair(state, log), wake_at=log.last_ended)}
        return (self._pause(log) or self._choose(log)) | marked

    def _of_marked(self, state: MachineState) -> Remediation:
        machine = state.machine
        if state not in self._to_repair or machine.effective_policy.disruption.repair is not Repair.REPLACE:
            return Remediation(write=annotate("it need not be replaced", machine.handle, names.REMEDIATE, None))
        if why_not_allowed(state, self._context.snapshot) or self._maintenance:
            return Remediation(write=annotate("it must not be replaced now", machine.handle, names.REMEDIATE, None))
        text = "it is marked for replacement"
        if machine.why_not_replaced:
            text += f", but {machine.why_not_replaced}, so nothing will replace it"
        return _violated_with(text, end_of_window(state, self._now))

    @cached_property
    def _maintenance(self) -> str:
        first, context = self._states[0], self._context
        cluster = first.machine.identity.own_cluster
        under_any_login = (state for state in context.peers_of(first) if state.machine.identity.own_cluster == cluster)
        return why_maintenance_goes_first(under_any_login, context.inventory)

    def _continue_repair(self, state: MachineState, log: RepairLog) -> Remediation:
        machine, under_way = state.machine, _violated_with("it is being repaired")
        if state.is_in_motion:
            return under_way
        failure = self._context.snapshot.failures.get(state.move_key)
        has_failed = failure and log.last and failure.retry_at > moment_of(log.last.began)
        if failure and has_failed and not (failure.refusal and self._has_another_host(state)):
            return replace(under_way, write=log.end(self._now, failure.message))
        if state not in self._to_repair or is_marked(state) or self._has_done_its_part(state):
            return replace(under_way if state in self._to_repair else Remediation(), write=log.end(self._now))
        if isinstance(found := self._relocation(state), Wait):
            return _violated_with(f"repair waits: {found.why}")
        if machine.effective_policy.disruption.repair is Repair.MIGRATE:
            return replace(under_way, destination=found.decision)
        mark = annotate("have it replaced", machine.handle, names.REMEDIATE, names.REMEDIATE_BY_US)
        return replace(under_way, write=mark)

    def _has_done_its_part(self, state: MachineState) -> bool:
        """Return whether the plan leaves this VM where it is, so that only the Machines tied to it still must move."""
        plan = self._plan(state.machine.key)
        return isinstance(plan, dict) and state.machine.key not in plan

    def _has_another_host(self, state: MachineState) -> bool:
        plan = self._plan(state.machine.key)
        return isinstance(plan, dict) and state.machine.key in plan and not plan[state.machine.key].is_retry

    def _skips_cooldown(self, log: RepairLog) -> bool:
        """Return whether the last repair separated Machines that must stay together. If so, there is no cool-down."""
        last = next((state for state in self._certain if log.last and state.machine.name == log.last.machine), None)
        if last is None or last.machine.key not in self._movable or (log.last and log.last.error):
            return False
        followers = self._relocations.tied_to(last.machine.key) - {last.machine.key} if self._to_repair else set()
        return any(state.machine.key in followers for state in self._to_repair) and self._has_done_its_part(last)

    def _pause(self, log: RepairLog) -> dict[MachineState, Remediation]:
        """Return a waiting note for each Machine that needs repair if none may start in the Cluster now, else {}."""
        until = log.last_ended + self._context.snapshot.options.repair_cooldown
        returning = self._returning
        busy = (m for m in self._states if m.machine.key in returning or is_marked(m) or (m.moving and m.moving.live))
        if other := next(busy, None):
            doing = "has yielded to maintenance" if other.machine.yielded_from else "is being repaired"
            return dict.fromkeys(self._to_repair, _violated_with(f"repair waits: {other.machine.name} {doing}"))
        if why := self._to_repair and (self._maintenance or self._rebalancing_elsewhere()):
            return dict.fromkeys(self._to_repair, _violated_with(f"repair waits: {why}"))
        if self._now < until and log.last and not self._skips_cooldown(log):
            what = "rebalancing move" if log.last.rebalanced_from else "repair"
            whose = "the" if log.cluster.is_stand_in else "the Cluster's"
            cause = f"a failed {what} ({log.last.error})" if log.last.error else f"{whose} last {what}"
            return dict.fromkeys(
                self._to_repair, _violated_with(f"repair waits until {timestamp(until)}, after {cause}", until)
            )
        return {}

    def _rebalancing_elsewhere(self) -> str:
        """Return which Machine of another Cluster is being rebalanced, if a term could link it to this Cluster."""
        for state in self._context.peers_of(self._states[0]):
            log = RepairLog.of(state.machine.cluster, self._now) if state.is_in_motion else None
            if log and log.is_rebalancing(state.machine):
                return f"{state.machine.name} is being rebalanced"
        return ""

    def _choose(self, log: RepairLog) -> dict[MachineState, Remediation]:
        remediations, ways = {}, {}
        for state in self._to_repair:
            repeats = log.repeats(state.machine, self._now)
            if len(repeats) >= MAX_REPEATS:
                why = f"repair has stopped after {len(repeats)} attempts in a day"
                advice = f"find what undoes it, then remove {log.cluster.log_name}"
                remediations[state] = _violated_with(f"{why}; {advice}", moment_of(repeats[0].began) + MEMORY)
            elif isinstance(found := self._relocation(state), Wait):
                remediations[state] = _violated_with(f"repair waits: {found.why}", found.until)
            else:
                ways[state] = found
        if not ways:
            return remediations
        # Prefer the move that fixes most, then a non-quorum Machine, then one off its stored host, then the newest.
        chosen = max(
            ways, key=lambda m: (ways[m].fixed, not m.machine.quorum, m.host != m.stored_host, m.machine.created)
        )
        replaces = chosen.machine.effective_policy.disruption.repair is Repair.REPLACE
        begin = log.begin(chosen.machine.name, log.subject_for(chosen.machine, self._now, replaces=replaces), self._now)
        others = dict.fromkeys(ways, _violated_with(f"{chosen.machine.name} is being repaired"))
        return remediations | others | {chosen: replace(_violated_with("it is being repaired"), write=begin)}

    def _relocation(self, state: MachineState) -> Relocation | Wait:
        context, machine = self._context, state.machine
        if why := why_protected(state):
            return Wait(why)
        match machine.effective_policy.disruption.repair:
            case Repair.MIGRATE:
                why = "a task is running on the VM" if state.is_in_motion else why_immovable(state, context.inventory)
            case Repair.REPLACE:
                why = "" if machine.declared.owners else "it has no owner that could replace it"
            case _:
                why = CONTRADICTION
        why = why or self._maintenance or why_disruption_is_unsafe(state, context.peers_of(state), context.inventory)
        if isinstance(plan := why or self._plan(machine.key), str):
            return Wait(plan)
        if machine.key not in plan:
            return Wait(f"the {machine.noun}s that it has to stay with move first")
        # VMs that have to stay together begin to move only when all of them may.
        waits = (why_not_allowed(each, context.snapshot) for each in self._states if each.machine.key in plan)
        return next(filter(None, waits), plan[machine.key])
