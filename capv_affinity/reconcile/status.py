"""Builds the status of a Placement."""

from capv_affinity.api.conditions import Reason, StatusReason
from capv_affinity.api.objects import Json, condition_of
from capv_affinity.api.placement import Condition as StatusCondition
from capv_affinity.api.placement import PlacementStatus
from capv_affinity.api.times import timestamp
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.evaluation import Evaluation, phase_of
from capv_affinity.reconcile.result import MachineResult
from capv_affinity.rules.naming import is_split
from capv_affinity.terminal.words import some_of

MAX_MESSAGE = 1000
_KINDS = ("Scheduled", "Placed", "Compliant", "Available", "Balanced")
"""The types of the conditions. A VM that is not released has only the first three."""

Verdict = tuple[str, Reason | StatusReason, str]
"""A condition's status, reason and message."""


def status_of(
    state: MachineState, placement: Json, result: MachineResult, evaluation: Evaluation | None, now: float
) -> Json:
    """Return the new status. Every field is present, with None for those that a merge patch has to remove."""
    released = state.is_released
    verdicts = _of_released(state, result, evaluation) if released else _of_held(state, result, evaluation)
    conditions = [_condition(placement, *each, now) for each in zip(_KINDS, verdicts, strict=False)]
    failing = {each.type: each.message for each in conditions if each.status == "False"}

    host = result.host
    rules = evaluation.rules_of(state) if evaluation and released else []
    remark = result.obstacle or result.note
    by_seriousness = (
        failing.get("Scheduled") or failing.get("Placed"),
        result.note.message[:MAX_MESSAGE] if result.note and state.machine.evacuation else None,
        failing.get("Available"),
        failing.get("Compliant"),
        remark.message[:MAX_MESSAGE] if remark else None,
        failing.get("Balanced"),
    )
    report = PlacementStatus.model_construct(
        phase=phase_of(state, host),
        host=host.name if host else None,
        compute_cluster=evaluation.inventory.compute_cluster_of(host.id).name if evaluation and host else None,
        enforcement=("DRSRule" if rules else "HostSelection") if host and released else None,
        rules=tuple(sorted(rule.name for rule in rules)),
        message=next(filter(None, by_seriousness), None),
        conditions=tuple(conditions),
    )
    return {key: value or None for key, value in report.model_dump(mode="json", by_alias=True).items()}


def error_status(placement: Json, message: str, now: float) -> Json:
    """Return the previous status, with an internal error on the conditions that belong to the current phase."""
    before = placement.get("status") or {}
    phase = before.get("phase") or "Pending"
    kinds = {"Placed": ("Compliant", "Available", "Balanced"), "Assigned": ("Placed",)}.get(phase, ("Scheduled",))
    status = "Unknown" if phase == "Placed" else "False"
    conditions = {each["type"]: each for each in before.get("conditions") or ()}
    for each in kinds:
        new = _condition(placement, each, (status, Reason.INTERNAL_ERROR, message), now)
        conditions[each] = new.model_dump(by_alias=True)
    return before | {"phase": phase, "message": message[:MAX_MESSAGE], "conditions": list(conditions.values())}


def _condition(placement: Json | None, kind: str, verdict: Verdict, now: float) -> StatusCondition:
    before, (status, reason, message) = condition_of(placement, kind), verdict
    since = (before.get("status") == status and before.get("lastTransitionTime")) or timestamp(now)
    fields = {"type": kind, "status": status, "reason": reason.value, "message": message[:MAX_MESSAGE]}
    return StatusCondition.model_validate(fields | {"lastTransitionTime": since})


def _scheduled(state: MachineState, message: str, evaluation: Evaluation | None) -> Verdict:
    if evaluation and (given_up := evaluation.schedule.given_up.get(state.machine.key)):
        message += f"; preferences given up: {', '.join(given_up)}"
    if not state.is_released and state.refusals.last:
        message += f"; refused by {some_of([entry.host for entry in state.refusals.entries], 5)}"
    return "True", StatusReason.SCHEDULED, message


def _of_held(
    state: MachineState, result: MachineResult, evaluation: Evaluation | None
) -> tuple[Verdict, Verdict, Verdict]:
    obstacle, host = result.obstacle, result.host
    unjudged = "Unknown", StatusReason.NOT_PLACED, "The VM has not been released"
    if host is None:
        assert obstacle is not None, "nothing waits silently"
        return (
            ("False", obstacle.reason, obstacle.message),
            ("False", StatusReason.NOT_SCHEDULED, "No host is chosen"),
            unjudged,
        )
    placed: Verdict
    if obstacle:
        placed = "False", obstacle.reason, obstacle.message
    elif result.boots_after:
        placed = "False", StatusReason.WAITING_FOR_PEER, f"Waiting for {result.boots_after}"
    elif state.stage is Stage.HELD:
        placed = "False", StatusReason.PLACING, "Putting the VM on its host, and under its rules"
    elif paused_kind := state.holds.status.paused_kind:
        placed = "False", StatusReason.PAUSED, f"The {paused_kind} is paused, and not by capv-affinity"
    else:
        placed = "False", StatusReason.WAITING_FOR_CLONE, f"Waiting for {state.holds.provider_name} to clone the VM"
    sharing = f", sharing with the outgoing {result.shares_with}" if result.shares_with else ""
    return _scheduled(state, f"Assigned to {host.name}{sharing}", evaluation), placed, unjudged


def _of_released(state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> tuple[Verdict, ...]:
    scheduled = _scheduled(state, "The VM has a host", evaluation)
    placed = "True", StatusReason.PLACED, "The VM is free to run"
    judged = (judge(state, result, evaluation) for judge in (_compliance, _availability, _balance))
    return scheduled, placed, *judged


def _availability(state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> Verdict:
    if evaluation and (outage := evaluation.outage_of(state)):
        return "False", outage.reason, outage.message
    if (obstacle := result.obstacle) and (result.host is None or obstacle.reason is Reason.POWER_ON_FAILED):
        return "Unknown", obstacle.reason, obstacle.message
    # This is true both before and after the first power-on, so a new Machine needs no further write when it boots.
    return "True", StatusReason.AVAILABLE, "The VM runs, or is about to boot, on a host that is up"


def _balance(state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> Verdict:
    if (obstacle := result.obstacle) and obstacle.reason is not Reason.RULES_FAILED:
        return "Unknown", obstacle.reason, obstacle.message
    if evaluation and (imbalance := evaluation.imbalance_of(state)):
        return "False", imbalance.reason, imbalance.message
    return "True", StatusReason.BALANCED, "No preference is given up, and no spread is over its skew"


def _compliance(state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> Verdict:
    key, obstacle, note = state.machine.key, result.obstacle, result.note
    if evaluation and (violation := evaluation.violation_of(state)):
        return "False", violation.reason, violation.message
    if obstacle:
        return "True" if obstacle.reason is Reason.RULES_FAILED else "Unknown", obstacle.reason, obstacle.message
    if note:
        return "True", note.reason, note.message
    if evaluation and (partner := evaluation.schedule.partner_of(key)):
        return "True", StatusReason.SHARES_WITH_OUTGOING, f"Shares with {partner} until the rollout removes one of them"
    rules = evaluation.rules_of(state) if evaluation else []
    if any(is_split(rule) for rule in rules):
        message = "Too many VM-VM rules would be needed, so the hosts are split between the VM and its peers"
        return "True", StatusReason.STRICTER_THAN_DECLARED, message
    return "True", StatusReason.COMPLIANT, "The VM's host satisfies its required terms"
