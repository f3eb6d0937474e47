"""Plays the controller's `repair` and `rebalance` to their end, without waiting for cool-downs or windows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, dig
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.location import Zones
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import SessionId
from capv_affinity.model.snapshot import Options, Snapshot
from capv_affinity.placement.rebalance import with_rebalancing
from capv_affinity.placement.rebalance.moves import Moves
from capv_affinity.placement.remediation import RemediationContext
from capv_affinity.placement.repair import plan_repairs
from capv_affinity.placement.repair_log import MAX_REPEATS
from capv_affinity.placement.scheduling import Decision, schedule
from capv_affinity.plan.change.world import World, settled_at
from capv_affinity.policy.disruption import Repair

_ROUNDS_FOR_EACH = 3 * MAX_REPEATS
"""A repair is announced, made and closed."""
_OPTIONS = Options(repair_cooldown=0, keeps_to_windows=False)
_MOST_WORK = 3000
"""Each round looks for a host for every violating Machine. The play ends when that has been done this often."""


class Cause(NamedTuple):
    field: str
    """The field that asks for the move, which is repair or rebalance."""
    way: Repair


class Repaired(NamedTuple):
    inventory: Inventory
    states: list[MachineState]
    repaired: Mapping[str, Cause]
    """The Machines that were migrated or replaced, by key."""


def play_repairs(inventory: Inventory, zones: Zones, states: Sequence[MachineState], now: float) -> Repaired:
    """Each round makes the writes and moves that the controller asks for."""
    current, repaired = {state.machine.key: state for state in states}, dict[str, Cause]()
    work = 0
    for second in range(_ROUNDS_FOR_EACH * sum(map(_asks_for_repair, states))):
        everyone = list(current.values())
        snapshot = Snapshot(SessionId(""), inventory, zones, now + second, everyone, options=_OPTIONS)
        context = RemediationContext(snapshot, schedule(inventory, zones, [s for s in everyone if s.is_released], ()))
        logs: dict[Ref, str] = {}
        moves: dict[str, Decision] = {}
        remediations = with_rebalancing(context, dict(plan_repairs(context, set())), {})
        for key, remediation in remediations.items():
            work += remediation.waits_for_room
            state, written = current[key], dig(remediation.write and remediation.write.body, "metadata", "annotations")
            if state.paused:
                continue
            if remediation.destination:
                moves[key] = remediation.destination
            elif state.machine.cluster and dig(written, names.REPAIRS):
                logs[state.machine.cluster.handle.ref] = written[names.REPAIRS]
            elif dig(written, names.REMEDIATE):
                moves |= _replacement(state, context, is_rebalanced=remediation.is_being_rebalanced)
        if not logs and not moves:
            break
        current = {key: _with_log(state, logs) for key, state in current.items()}
        current |= {key: _moved(current[key], decision) for key, decision in moves.items()}
        inventory = replace(inventory, vms={**inventory.vms, **{vm.id: vm for key in moves if (vm := current[key].vm)}})
        inventory = World(inventory, current).out_of_our_rules(moves.keys()).inventory if moves else inventory
        for key in moves:
            disruption = current[key].machine.effective_policy.disruption
            is_rebalanced = remediations[key].is_being_rebalanced
            cause = Cause("rebalance", disruption.rebalance) if is_rebalanced else Cause("repair", disruption.repair)
            if key not in repaired or cause.way is Repair.REPLACE:
                repaired[key] = cause
        if work > _MOST_WORK:
            break
    return Repaired(inventory, list(current.values()), repaired)


def _asks_for_repair(state: MachineState) -> bool:
    disruption = state.machine.effective_policy.disruption
    return disruption.repair is not Repair.NONE or disruption.rebalance is not Repair.NONE


def _replacement(state: MachineState, context: RemediationContext, *, is_rebalanced: bool) -> dict[str, Decision]:
    key = state.machine.key
    if is_rebalanced:
        found = Moves(context, [state]).next_move([state])
        return {key: found.decision} if found else {}
    plan = context.relocations_for(state).alone(key)
    return {key: relocation.decision for key, relocation in plan.items()} if isinstance(plan, dict) else {}


def _with_log(state: MachineState, logs: dict[Ref, str]) -> MachineState:
    cluster = state.machine.cluster
    if cluster is None or cluster.handle.ref not in logs:
        return state
    cluster = cluster._replace(repair_log=logs[cluster.handle.ref])
    return replace(state, machine=replace(state.machine, cluster=cluster))


def _moved(state: MachineState, decision: Decision) -> MachineState:
    assert state.vm is not None, "only a Machine with a VM is repaired"
    vm = replace(state.vm, host=decision.host.id)
    if decision.datastore:
        vm = replace(vm, datastores=frozenset([decision.datastore.id]))
    machine, location = state.machine, decision.target.location
    if location.failure_domain != machine.location.failure_domain:
        machine = replace(machine, reach=settled_at(location, machine.reach))
    return replace(state, machine=machine, vm=vm, host=vm.host, stored_host=vm.host)
