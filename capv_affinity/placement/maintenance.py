"""Handles host maintenance. `Hold` reports a VM that blocks it. `Yield` lets the VM leave and return, as follows:

The host is entering maintenance, and no other host is valid  ->  annotate the Machine
DRS has already moved the VM away, violating its spread       ->  annotate the Machine
Annotated, and still on that host or displaced                ->  take the VM out of its rules, so DRS can move it
Annotated and displaced, and a valid host is back             ->  migrate it there, with VMs that must stay with it
Annotated, and compliant on a usable host                     ->  restore its rules, then remove the annotation
"""

from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.inventory.model import Drs, Host, HostState
from capv_affinity.model.actions import annotate
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.departures import Departure, find_departures
from capv_affinity.placement.displacement import within_its_spreads
from capv_affinity.placement.evacuation.planner import plan_evacuations
from capv_affinity.placement.relocation import Plan, Relocation
from capv_affinity.placement.remediation import Remediation, RemediationContext, why_immovable
from capv_affinity.placement.repair_guards import why_protected
from capv_affinity.placement.returns import Returns

_FAILURES_BEFORE_PEERS_GO_ON = 3
_OUT_OF_SERVICE = (HostState.ENTERING_MAINTENANCE, HostState.MAINTENANCE)


def plan_maintenance(context: RemediationContext) -> dict[str, Remediation]:
    departures, remediations = _departures(context), {}
    for state in context.states if departures else ():
        departure = departures.get(state.machine.key)
        if departure and departure.host is None and context.is_certain(state) and not state.machine.is_deleting:
            remediations[state.machine.key] = _in_the_way(state, departure, context)
    for state in context.states:
        if host := _evacuated_from(state, context):
            write = annotate("yield to maintenance", state.machine.handle, names.YIELDED, host.name)
            remediations[state.machine.key] = Remediation(write=write)
    if yielded := [state for state in context.states if state.machine.yielded_from and context.is_certain(state)]:
        remediations |= _Yielded(context, yielded, departures).remediations()
    return remediations | plan_evacuations(context, departures, remediations)


def _departures(context: RemediationContext) -> dict[str, Departure]:
    draining = {id for id, host in context.inventory.hosts.items() if host.state is HostState.ENTERING_MAINTENANCE}
    if not draining or not any(state.host in draining and state.machine.is_managed for state in context.released):
        return {}
    return find_departures(context.inventory, context.snapshot.zones, context.released, draining)


def _evacuated_from(state: MachineState, context: RemediationContext) -> Host | None:
    """Return the host in maintenance that DRS moved the VM off, if the move violated a required spread. No mandatory
    rule enforces a spread over hosts, so DRS may evacuate a host between two of our readings."""
    machine, last_seen = state.machine, state.stored and state.stored.last_seen_host
    before = context.inventory.hosts.get(last_seen or state.stored_host) if state.stored_host else None
    if before is None or before.state not in _OUT_OF_SERVICE or before.id == state.host:
        return None
    if state.machine.yielded_from or machine.is_deleting or not state.is_running or not context.is_certain(state):
        return None
    if not (machine.effective_policy.acts and machine.effective_policy.disruption.yields):
        return None
    limits = within_its_spreads(context.inventory, context.snapshot.zones, context.placed, state)
    return before if any(before.id in each.hosts and state.host not in each.hosts for each in limits) else None


def _in_the_way(state: MachineState, departure: Departure, context: RemediationContext) -> Remediation:
    host = context.inventory.hosts[state.host or ""].name
    if departure.yields:
        return Remediation(write=annotate("yield to maintenance", state.machine.handle, names.YIELDED, host))
    is_stuck = departure.rules or departure.unruled is None
    verb = "cannot enter maintenance:" if is_stuck else "is entering maintenance, and"
    return Remediation(Condition(Reason.BLOCKS_MAINTENANCE, f"{host} {verb} {departure.why_blocked(state.machine)}"))


def _why_it_stays(state: MachineState, context: RemediationContext) -> str:
    return why_protected(state) or why_immovable(state, context.inventory)


class _Yielded:
    """Plans the remediations of the Machines that have yielded. Only one VM of a Cluster is migrated at a time."""

    def __init__(
        self, context: RemediationContext, states: list[MachineState], departures: dict[str, Departure]
    ) -> None:
        self._context, self._states, self._departures = context, states, departures
        certain = (state for state in context.states if context.is_certain(state) and not state.paused)
        self._migratable = {
            state.machine.key: state
            for state in certain
            if not state.machine.is_deleting and not _why_it_stays(state, context)
        }
        self._returns = Returns(context.inventory, context.snapshot.zones, context.placed, self._migratable.keys())
        self._busy = {state.machine.identity.own_cluster for state in states if state.is_in_motion}
        self._remediations: dict[str, Remediation] = {}

    def remediations(self) -> dict[str, Remediation]:
        for state in self._states:
            self._remediations[state.machine.key] = self._remediation(state)
        return self._remediations

    def _remediation(self, state: MachineState) -> Remediation:
        context, machine = self._context, state.machine
        host_state, departure = context.inventory.hosts[state.host or ""].state, self._departures.get(machine.key)
        if state.is_in_motion:
            return self._waiting(state, "", is_moving=True)
        if not self._returns.goes_on_yielding(machine.key):
            return Remediation(write=annotate("stop yielding", machine.handle, names.YIELDED, None))
        if departure and not departure.host and not departure.unruled:
            return replace(self._waiting(state, ""), note=_in_the_way(state, departure, context).note)
        if departure:
            drs = context.inventory.compute_cluster_of(state.host or "").drs_of(state.vm.id if state.vm else "")
            advice = ". DRS will not move it: migrate it to any other host yourself"
            return self._waiting(state, "" if drs is Drs.FULLY_AUTOMATED else advice, is_moving=True)
        if host_state is not HostState.CONNECTED or machine.is_deleting:
            return self._waiting(state, "")
        plan = _why_it_stays(state, context) or self._returns.way_back(machine.key)
        if isinstance(plan, str) or not plan:
            return self._waiting(state, f", and cannot come back yet: {plan or 'its peers cannot move yet'}")
        if self._takes_along(state, plan) or machine.key not in plan:
            return self._waiting(state, f", and waits for the {machine.noun}s that have to stay with it")
        return self._going(state, plan[machine.key])

    def _takes_along(self, state: MachineState, plan: Plan) -> bool:
        """Annotate the plan's other Machines first, so a new leader can finish it. Return whether any needed that."""
        others = [self._migratable[key] for key in plan.keys() - {state.machine.key}]
        for other in (others := [other for other in others if not other.machine.yielded_from]):
            write = annotate("yield with its peers", other.machine.handle, names.YIELDED, state.machine.yielded_from)
            self._remediations[other.machine.key] = Remediation(write=write, is_moving=True)
        return bool(others)

    def _going(self, state: MachineState, found: Relocation) -> Remediation:
        context, cluster, refusals = self._context, state.machine.identity.own_cluster, state.refusals
        going, failure = f", and is going to {found.decision.host.name}", context.snapshot.failures.get(state.move_key)
        if found.is_retry and refusals.last and context.snapshot.now < refusals.next_round_at:
            remediation = self._waiting(state, f"{going}: {refusals.last.obstacle.message}")
            return replace(remediation, wake_at=refusals.next_round_at)
        keeps_failing = found.is_retry or (failure is not None and failure.count >= _FAILURES_BEFORE_PEERS_GO_ON)
        remediation = self._waiting(
            state, f"{going}: {failure.message}" if failure else "", is_moving=not keeps_failing
        )
        if cluster in self._busy:
            return remediation
        self._busy.add(cluster)
        return replace(remediation, destination=found.decision)

    def _waiting(self, state: MachineState, why: str, *, is_moving: bool = False) -> Remediation:
        host = state.machine.yielded_from
        message = f"the VM is allowed to violate its required terms for the maintenance of {host} (maintenance: Yield)"
        return Remediation(
            Condition(Reason.YIELDED, message + why),
            out_of_rules=not self._has_a_booting_peer(state),
            is_moving=is_moving,
        )

    def _has_a_booting_peer(self, state: MachineState) -> bool:
        """Return whether a peer is about to power on. Out of its rules, the VM could make the peer's host invalid."""
        machine, decisions = state.machine, self._context.schedule.decisions

        def is_booting(other: MachineState) -> bool:
            if other.vm is None or other.has_booted or other.machine.is_deleting:
                return False
            decision = decisions.get(other.machine.key)
            return other.is_released or (decision is not None and decision.is_met_by(other.vm))

        return any(
            is_booting(other) and other.machine.is_bound_to(machine) for other in self._context.snapshot.everyone
        )
