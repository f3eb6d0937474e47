"""Works out the next thing to do about each VM that has to leave its host, or that is on its way back.

A Cluster's VMs migrate one at a time, and a pool's Machines are replaced one at a time. Workers shut down together. A
quorum member shuts down last on its host, so that it is down for as short a time as possible.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.inventory.model import HostState
from capv_affinity.model.actions import annotate
from capv_affinity.model.evacuation import EvacuationRecord, Step
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.departures import Departure
from capv_affinity.placement.evacuation import gates
from capv_affinity.placement.evacuation.notes import PATIENCE, blocking, progress, waiting
from capv_affinity.placement.evacuation.shutdown import Shutdown
from capv_affinity.placement.evacuation.turns import Turns
from capv_affinity.placement.evacuation.ways import Choice, choose_ways
from capv_affinity.placement.remediation import Remediation, RemediationContext
from capv_affinity.policy.disruption import Way
from capv_affinity.scheduler.constraints import Peers


def plan_evacuations(
    context: RemediationContext, departures: Mapping[str, Departure], of_maintenance: Mapping[str, Remediation]
) -> dict[str, Remediation]:
    """Return remediations by Machine key. They take the place of those that `maintenance` alone asks for."""
    inventory, zones, allowed = context.inventory, context.snapshot.zones, context.snapshot.options.allows_shutdown
    choices: dict[str, Choice] = {}
    if departures:
        entering = {id for id, host in inventory.hosts.items() if host.state is HostState.ENTERING_MAINTENANCE}
        records = (state.evacuation for state in (*context.snapshot.everyone, *context.snapshot.elsewhere))
        begun = {record.host_id for record in records if record}
        choices = choose_ways(
            inventory, zones, context.placed, entering, departures, allows_shutdown=allowed, begun=begun
        )
    concerned = [state for state in context.states if state.machine.evacuation or state.machine.key in choices]
    if not concerned:
        return {}
    planner = _Planner(context, choices, of_maintenance)
    found = {state.machine.key: planner.remediation(state) for state in concerned if not state.machine.is_deleting}
    return {key: remediation for key, remediation in found.items() if remediation}


class _Planner:
    def __init__(
        self, context: RemediationContext, choices: Mapping[str, Choice], of_maintenance: Mapping[str, Remediation]
    ) -> None:
        self._context, self._choices, self._of_maintenance = context, choices, of_maintenance
        self._now, snapshot = context.snapshot.now, context.snapshot
        leaving = [state for state in context.released if state.machine.key in choices]
        leaving.sort(key=lambda state: (state.machine.created, state.machine.key))
        self._leaving: dict[tuple[Peers, str | None], list[MachineState]] = defaultdict(list)
        for state in leaving:
            self._leaving[state.machine.identity.own_cluster, state.host].append(state)
        self._waits_for = {state.machine.key: self._what_it_waits_for(state) for state in leaving}
        foreign = [state for state in snapshot.elsewhere if self._has_to_leave(state)]
        ready = {state.machine.key for state in (*foreign, *filter(self._could_start, leaving))}
        everyone = [*snapshot.everyone, *snapshot.elsewhere]
        going_back = [state for state in leaving if state.machine.key in ready and self._can_go_back(state)]
        self._turns = Turns(context.inventory, everyone, [*leaving, *foreign], ready, going_back)
        first = {s.machine.identity.own_cluster: s for s in going_back if not self._turns.why_not_yet(s)}
        returning = {key for key, each in of_maintenance.items() if each.destination}
        self._migrating = first | {
            state.machine.identity.own_cluster: state
            for state in everyone
            if state.machine.key in returning or state.may_be_evacuating_live or self._is_migrating(state)
        }
        self._marked = {state.machine.identity.own_pool: state for state in everyone if _is_marked(state)}
        self._going_down: dict[tuple[Peers, str], MachineState] = {}

    def remediation(self, state: MachineState) -> Remediation | None:
        record, choice = state.machine.evacuation, self._choices.get(state.machine.key)
        if record and record.step is Step.REPLACING:
            return self._being_replaced(state, record, choice)
        if record:
            return self._being_shut_down(state, record, choice)
        earlier = self._of_maintenance.get(state.machine.key)
        stops_yielding = state.machine.yielded_from and earlier and earlier.write
        if choice is None or stops_yielding or not self._context.is_certain(state):
            return None
        found = self._beginning(state, choice)
        if not (state.machine.yielded_from and earlier):
            return found
        destination = found.destination if earlier.out_of_rules or not choice.yields else None
        return replace(found, out_of_rules=earlier.out_of_rules, destination=destination)

    def _beginning(self, state: MachineState, choice: Choice) -> Remediation:
        machine, host = state.machine, self._context.inventory.hosts[state.host or ""]
        if choice.way is None:
            return blocking(host.name, f"the VM cannot be evacuated. {choice.why_blocked}")
        if self._is_migrating(state):
            return replace(progress(f"Migrating the VM for the maintenance of {host.name}"), is_moving=True)
        if waits_for := self._turns.why_not_yet(state) or self._waits_for[machine.key]:
            return waiting(host.name, waits_for)
        if state.paused:
            return waiting(host.name, "its Cluster to be unpaused")
        if choice.way is Way.MIGRATE:
            return self._migration(state, choice, host.name)
        rival = self._going_down.setdefault((machine.identity.own_cluster, machine.quorum), state)
        if choice.way is Way.REPLACE and not machine.quorum:
            rival = self._marked.setdefault(machine.identity.own_pool, state)
        if rival is not state and (machine.quorum or choice.way is Way.REPLACE):
            return waiting(host.name, f"{rival.machine.name} to be replaced")
        assert machine.automation, "the way is possible"
        step, verb = (Step.REPLACING, "replace") if choice.way is Way.REPLACE else (Step.DRAINING, "shut down")
        record = EvacuationRecord(step, host.name, host.id, self._now)
        write = machine.automation.store(f"begin to {verb} the Machine for maintenance", record)
        return replace(progress(f"About to {verb} the Machine for the maintenance of {host.name}"), action=write)

    def _migration(self, state: MachineState, choice: Choice, host: str) -> Remediation:
        assert choice.target, "the VM is not migrating yet"
        target, refusal = choice.target, state.refusals.last
        if target.is_retry and refusal and self._now < state.refusals.next_round_at:
            return replace(blocking(host, refusal.obstacle.message), wake_at=state.refusals.next_round_at)
        if (first := self._migrating.setdefault(state.machine.identity.own_cluster, state)) is not state:
            return waiting(host, f"the migration of {first.machine.name}")
        doing = progress(f"Migrating the VM for the maintenance of {host}")
        if choice.yields and not state.machine.yielded_from:
            return replace(doing, action=annotate("yield to maintenance", state.machine.handle, names.YIELDED, host))
        if target.is_retry and refusal:
            doing = blocking(host, refusal.obstacle.message)
        elif (failure := self._context.snapshot.failures.get(state.move_key)) and not failure.refusal:
            doing = blocking(host, failure.message)
        else:
            doing = replace(doing, is_moving=True)
        return replace(doing, destination=target.decision)

    def _being_shut_down(self, state: MachineState, record: EvacuationRecord, choice: Choice | None) -> Remediation:
        assert state.machine.automation, "a Machine with a record has it"
        is_wanted = self._is_still_wanted(state, record, choice, Way.SHUTDOWN)
        waits_for = self._waits_for[state.machine.key] if is_wanted else ""
        return Shutdown(state, record, state.machine.automation, self._context, is_wanted, waits_for).next()

    def _being_replaced(self, state: MachineState, record: EvacuationRecord, choice: Choice | None) -> Remediation:
        machine, doing = state.machine, progress(f"Marked for replacement for the maintenance of {record.host}")
        assert machine.automation, "a Machine with a record has it"
        if not self._is_still_wanted(state, record, choice, Way.REPLACE) or self._quorum_waits_for(state):
            # Its owner may have seen the mark already, so its quorum waits for the settle time.
            write = machine.automation.store("withdraw the mark for replacement", record.at(Step.SETTLING, self._now))
            return replace(doing, action=write)
        if self._now < record.since + PATIENCE:
            return replace(doing, wake_at=record.since + PATIENCE)
        return blocking(record.host, "the Machine is marked for replacement, but its MachineHealthCheck has not acted")

    def _is_still_wanted(self, state: MachineState, record: EvacuationRecord, choice: Choice | None, way: Way) -> bool:
        return choice is not None and choice.way is way and record.host_id == state.host == self._turns.host_of(state)

    def _what_it_waits_for(self, state: MachineState) -> str:
        """Return what has to happen before the VM may go its way, other than work on another host."""
        machine, way = state.machine, self._choices[state.machine.key].way
        if way in (None, Way.MIGRATE):
            return "a task on the VM to end" if way and state.is_in_motion else ""
        if way is Way.REPLACE:
            return self._quorum_waits_for(state) if machine.quorum else gates.pool_waits_for(state, self._context)
        assert machine.automation, "the way is possible"
        if machine.automation.is_paused_by_another:
            return f"somebody else's pause of its {machine.vm_object and machine.vm_object.kind.name} to be lifted"
        if machine.automation.node is None:
            return "its Node to join"
        beside = self._leaving[machine.identity.own_cluster, state.host]
        ahead = (f"{other.machine.name} to leave first" for other in beside if self._goes_before(other, state))
        if machine.quorum or machine.evacuation:
            return self._quorum_waits_for(state) or next(ahead, "")
        # A worker stays up while a member on its host has to wait, since the host could not be emptied anyway.
        going_down = (other for other in beside if self._choices[other.machine.key].way in (Way.SHUTDOWN, Way.REPLACE))
        return next(filter(None, map(self._quorum_waits_for, going_down)), "") or next(ahead, "")

    def _quorum_waits_for(self, state: MachineState) -> str:
        return gates.quorum_waits_for(state, self._context) if state.machine.quorum else ""

    def _goes_before(self, other: MachineState, shutting_down: MachineState) -> bool:
        way = self._choices[other.machine.key].way
        if shutting_down.machine.quorum:
            return way is not Way.SHUTDOWN or not other.machine.quorum
        # A replacement waits until its pool is healthy, which it is not while one of its VMs is off.
        is_in_its_pool = other.machine.is_in_pool_of(shutting_down.machine)
        return way is Way.REPLACE and is_in_its_pool and not shutting_down.evacuation

    def _could_start(self, state: MachineState) -> bool:
        key = state.machine.key
        is_free = not state.paused and self._context.is_certain(state)
        return is_free and self._choices[key].way is not None and not self._waits_for[key]

    def _can_go_back(self, state: MachineState) -> bool:
        """Return whether a VM that has yielded to the maintenance of another host now has a valid host again."""
        choice, host = self._choices[state.machine.key], self._context.inventory.hosts[state.host or ""]
        has_a_host = choice.way is Way.MIGRATE and choice.target and not (choice.yields or choice.target.is_retry)
        return bool(has_a_host) and state.machine.yielded_from not in ("", host.name)

    def _is_migrating(self, state: MachineState) -> bool:
        choice = self._choices.get(state.machine.key)
        is_busy = choice is not None and choice.way is Way.MIGRATE and state.is_in_motion
        return is_busy or (state.moving is not None and state.moving.live)

    def _has_to_leave(self, state: MachineState) -> bool:
        host = self._context.inventory.hosts.get(state.host or "")
        is_in_the_way = state.is_running and host is not None and host.state is HostState.ENTERING_MAINTENANCE
        return is_in_the_way and bool(state.machine.effective_policy.disruption.evacuation)


def _is_marked(state: MachineState) -> bool:
    return state.evacuation is not None and state.evacuation.step is Step.REPLACING
