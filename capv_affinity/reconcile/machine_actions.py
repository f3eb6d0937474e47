"""All actions that one Machine needs in a step: on its holds, on its VM, on its Placement, and on its status."""

from dataclasses import dataclass, field

from capv_affinity.api.conditions import Reason, StatusReason
from capv_affinity.api.objects import condition_of, is_deleting
from capv_affinity.model.actions import Action, InFlight, Reread, Verb, Write, delete
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import Reading
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.reconcile import machine_condition
from capv_affinity.reconcile.giving_up import give_up, may_give_up
from capv_affinity.reconcile.inputs import Inputs
from capv_affinity.reconcile.node_labels import relabel
from capv_affinity.reconcile.observation import placement_ref
from capv_affinity.reconcile.record import record
from capv_affinity.reconcile.result import MachineResult

PATIENCE = 10.0
"""Seconds for which an object that a new Machine refers to may be missing before that is worth reporting.

A new Machine also waits this long before its own status says why, since its peers may still be arriving."""
SHORT_PLACING = 3.0
"""Seconds after the end of a clone before the status says `Placing`. A VM that is released sooner saves a write."""


@dataclass
class MachineActions:
    actions: list[Action] = field(default_factory=list)
    moments: list[float] = field(default_factory=list)
    """When it may ask for more, though nothing has changed."""
    looks_off: bool = False
    """Whether its VM has booted, and is powered off in the latest reading."""
    awaits_a_write: bool = False
    """Whether its status waits for the end of a write in flight, which no change to an object has to follow."""


def actions_for(
    state: MachineState,
    result: MachineResult,
    evaluation: Evaluation | None,
    inputs: Inputs,
    in_flight: InFlight,
    now: float,
) -> MachineActions:
    planned, machine, obstacle = MachineActions(), state.machine, result.obstacle
    if state.paused:
        return planned
    if machine.holds and not inputs.options.observing:
        planned.actions += machine.holds.adjust(state, inputs.objects)
    deadline = inputs.deadlines.get(machine.holds.wait_key) if machine.holds and inputs.deadlines else None
    if deadline is not None and may_give_up(state, result):
        if deadline <= now:
            planned.actions.append(give_up(state, obstacle, now))
            return planned
        planned.moments.append(deadline)
    if result.action:
        planned.actions.append(result.action)
    planned.actions += relabel(state, evaluation)
    obj = inputs.objects.get(*machine.handle.ref) if inputs.provider.may_write_status else None
    if not _has_a_record(state, inputs):
        placement = inputs.objects.get(*placement_ref(machine))
        if placement and not is_deleting(placement) and not machine.declared.obstacle:
            planned.actions.append(delete(f"we do not place its {machine.noun}", placement))
        planned.actions += machine_condition.clear(obj) if obj and not machine.declared.obstacle else ()
        return planned

    def is_due(moment: float) -> bool:
        if moment > now:
            planned.moments.append(moment)
        return moment <= now

    if result.wake_at is not None:
        is_due(result.wake_at)
    if evaluation and result.reread_after is not None and is_due(evaluation.snapshot.read_at + result.reread_after):
        planned.actions.append(Reread(evaluation.snapshot.session))
    too_soon = obstacle and obstacle.reason is Reason.OBJECT_MISSING and not is_due(state.machine.created + PATIENCE)
    planned.awaits_a_write = machine.holds is not None and machine.vm_object in in_flight  # A release may yet fail.
    if too_soon or planned.awaits_a_write or not _may_report(state, result):
        return planned
    if evaluation and (outage := evaluation.outage_of(state)) and outage.reason is Reason.POWERED_OFF:
        planned.looks_off = True
        if not _is_surely_off(state, evaluation, inputs):
            planned.actions.append(Reread(evaluation.snapshot.session))
            return planned
    if write := record(state, result, evaluation, inputs.objects, now):
        began = state.holds.clone_ended_at(now) if _only_says_placing(write, state, inputs) else None
        if began is None or is_due(began + SHORT_PLACING):
            planned.actions.append(write)
    elif obj and all(action.key != machine.handle.ref for action in planned.actions):  # Two writes would conflict.
        placement = inputs.objects.get(*placement_ref(machine)) if _is_ours_to_change(state, inputs) else None
        trouble = machine_condition.trouble_of(placement)
        if trouble is None or state.is_released or is_due(machine.created + PATIENCE):
            planned.actions += machine_condition.report(obj, trouble, now)
    return planned


def _is_surely_off(state: MachineState, evaluation: Evaluation, inputs: Inputs) -> bool:
    """We may learn of a first boot from Kubernetes before vCenter is read again, so a later reading has to agree."""
    reading, since = inputs.readings[evaluation.snapshot.session], inputs.seen_off.get(state.machine.key)
    return isinstance(reading, Reading) and since is not None and reading.began > since


def _only_says_placing(write: Write, state: MachineState, inputs: Inputs) -> bool:
    """Whether a write has no other news than that the clone has ended."""
    if state.stage is not Stage.HELD or write.verb is not Verb.PATCH_STATUS or write.events:
        return False
    return condition_of(inputs.objects.get(*write.ref), "Placed").get("reason") == StatusReason.WAITING_FOR_CLONE


def _is_ours_to_change(state: MachineState, inputs: Inputs) -> bool:
    """A Machine that is only observed is not."""
    return state.machine.is_managed or (state.machine.declared.obstacle is not None and not inputs.options.observing)


def _has_a_record(state: MachineState, inputs: Inputs) -> bool:
    """Of a Machine that is only observed there is nothing to say until it has booted."""
    machine = state.machine
    if _is_ours_to_change(state, inputs) or (machine.evacuation and not inputs.options.observing):
        return True
    return machine.governed and state.is_released and (state.has_booted or not machine.vm_object)


def _may_report(state: MachineState, result: MachineResult) -> bool:
    machine = state.machine
    if machine.is_deleting or (state.is_released and not machine.governed and not machine.evacuation):
        return False
    return not (result.obstacle and result.obstacle.passing)
