"""The lifecycle of a governed Machine, from its first hold to its release.

`LIFECYCLE` at the end of this file lists the tasks of each stage. In every step they are tried in order, and the first
that returns a result is the last to run. A task returns None when it has nothing left to do. No task sets the
stage: that is observed again in the next step, so a crash at any point loses nothing.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.inventory.model import Vm
from capv_affinity.model.actions import Action, Move
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine_state import MachineState, StoredDecision
from capv_affinity.model.refusals import Refusal
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.placement.remediation import Remediation
from capv_affinity.placement.scheduling import Decision
from capv_affinity.reconcile.result import MachineResult

FRESH = 3.0
"""A VM is released only if the reading of vCenter is at most this many seconds old."""
POLL = 1.0
"""Seconds between readings while a Machine waits for something to finish in vCenter."""
LASTING_DENIAL = 10.0
"""Seconds after which a denial is reported. A shorter denial only means that the provider's cache was behind."""
_NO_REMEDIATION = Remediation()

Task = Callable[[MachineState, Evaluation, MachineResult], MachineResult | None]
"""A task gets a result with the Machine's host. It returns None if it is done, or else the result for this step."""


def advance(state: MachineState, evaluation: Evaluation) -> MachineResult:
    result = _initial_result(state, evaluation)
    return next(filter(None, (task(state, evaluation, result) for task in LIFECYCLE[state.stage])), result)


def _initial_result(state: MachineState, evaluation: Evaluation) -> MachineResult:
    key, host = state.machine.key, evaluation.host_of(state)
    partner, decision = evaluation.schedule.partner_of(key), evaluation.schedule.decisions.get(key)
    if state.is_released or decision is None:
        return MachineResult(host, state.machine.location.failure_domain, shares_with=partner)
    # Once the disks have moved, the decision names no datastore. The Placement keeps the one that they moved to.
    moved_to = state.stored.datastore if state.stored and state.vm and _is_stored(state, decision.host.id) else ""
    datastore = decision.datastore.name if decision.datastore else moved_to
    return MachineResult(host, decision.target.location.failure_domain, datastore, shares_with=partner)


def _wait_for_a_host(state: MachineState, evaluation: Evaluation, _: MachineResult) -> MachineResult | None:
    machine, snapshot = state.machine, evaluation.snapshot
    if machine.key in evaluation.schedule.decisions:
        return None
    if (obstacle := evaluation.obstacle_of(state)) is None:
        gathering = Condition(Reason.UNSCHEDULABLE, "more Machines are arriving", passing=True)
        return MachineResult(obstacle=gathering, wake_at=snapshot.windows.get(machine.identity.namespace))
    timeout = next((layer.group.schedule_timeout_seconds for layer in machine.declared.layers if layer.group), None)
    if timeout is None or obstacle.reason is not Reason.UNSCHEDULABLE:
        return MachineResult(obstacle=obstacle)
    if snapshot.now < machine.created + timeout:
        return MachineResult(obstacle=obstacle, wake_at=machine.created + timeout)
    message = f"{obstacle.message}; timed out after {timeout} s (group.scheduleTimeoutSeconds), and still trying"
    return MachineResult(obstacle=Condition(Reason.GROUP_TIMED_OUT, message))


def _store_the_decision(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult | None:
    """Wait until the decision is on the Placement, before anything acts on it. `record` writes it from the result."""
    stored = state.stored or StoredDecision()
    has_details = (stored.datastore, stored.shares_with) == (result.datastore, result.shares_with)
    return None if has_details and _is_stored(state, _decision(state, evaluation).host.id) else result


def _allow_the_clone(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult | None:
    if state.machine.vm_object is not None:
        return None
    snapshot = evaluation.snapshot
    if (denial := state.holds.denial(snapshot.now)) and snapshot.now < denial.since + LASTING_DENIAL:
        result = replace(result, wake_at=denial.since + LASTING_DENIAL)
    elif denial:
        result = replace(result, obstacle=Condition(Reason.ADMISSION_DENIED, denial.message))
    if write := state.holds.admit(_decision(state, evaluation).target.location, state.stage, snapshot.in_flight):
        return replace(result, action=write, obstacle=_failure(evaluation, write.key, Reason.WRITE_FAILED))
    return result


def _wait_for_the_clone(state: MachineState, _: Evaluation, result: MachineResult) -> MachineResult | None:
    status, refusal = state.holds.status, state.refusals.last
    if state.vm and refusal:  # The VM is held again, and the provider has not noticed yet.
        return replace(result, obstacle=refusal.obstacle)
    if status.clone_is_done:  # Our reading does not show the VM yet.
        return replace(result, reread_after=POLL)
    # If a VM was deleted after a refused power-on, the provider reports that old failure until it has cloned again.
    is_old = refusal and refusal.operation == "PowerOn" and status.clone_failure.startswith(refusal.message)
    if status.clone_failure and not is_old:
        message = f"{state.holds.provider_name} could not clone the VM: {status.clone_failure}"
        return replace(result, obstacle=Condition(Reason.CLONE_FAILED, message))
    return None


def _move_to_the_host(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult | None:
    vm, decision, refusal = state.vm, _decision(state, evaluation), state.refusals.last
    assert vm is not None, "a held Machine has a VM"
    if not decision.is_met_by(vm):
        failed = _failure(evaluation, state.move_key, Reason.MOVE_FAILED)
        result = replace(result, obstacle=failed or (refusal.obstacle if refusal else None))
    if state.moving:
        return result
    is_refused_everywhere = state.machine.key in evaluation.schedule.refused_everywhere
    if refusal and is_refused_everywhere and evaluation.snapshot.now < state.refusals.next_round_at:
        return replace(result, obstacle=refusal.obstacle, wake_at=state.refusals.next_round_at)
    if vm.busy or vm.host is None:  # A move that a crashed controller started may still be running.
        return replace(result, reread_after=POLL)
    if decision.is_met_by(vm):
        return None
    if vm.id in evaluation.rule_edits.being_edited:
        return result
    return replace(result, action=_move(state, vm, decision, evaluation))


def _wait_for_the_rules(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult | None:
    if edit := evaluation.rule_edits.awaited_by(state):
        return replace(result, obstacle=_failure(evaluation, edit.key, Reason.RULES_FAILED))
    return None


def _wait_for_peers(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult | None:
    if peer := evaluation.unlocated_peer(state.machine):
        message = f"vCenter does not show the VM of its peer {peer.name}, which may be on any host"
        return replace(result, obstacle=Condition(Reason.PEER_NOT_LOCATED, message))
    if state.machine.key in evaluation.schedule.unanchored:
        return replace(result, boots_after="the peer that its vmAffinity rests on to be released")
    if result.shares_with and (rival := evaluation.could_displace(state)):
        return replace(result, boots_after=f"its peer {rival.name} to boot, so that DRS cannot take that peer's host")
    return None


def _release(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult:
    if evaluation.snapshot.now - evaluation.snapshot.read_at > FRESH:
        return replace(result, reread_after=FRESH)
    write = state.holds.release()
    return replace(result, action=write, obstacle=_failure(evaluation, write.key, Reason.WRITE_FAILED))


def _hold_again(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult | None:
    """Hold a released VM again if it has never run. Otherwise the provider would clone a lost VM again and boot it
    anywhere, boot the VM on a host that is no longer valid, or keep retrying a host that has refused it."""
    machine, host = state.machine, result.host
    if not state.may_be_held_again:
        return None
    is_lost = state.vm is None and not machine.has_only_preferences
    if is_lost or (host and machine.key in evaluation.schedule.misplaced):
        holding = Condition(Reason.UNSCHEDULABLE, "it is being held again", passing=True)
        return MachineResult(action=state.holds.hold_again(None), obstacle=holding)
    cause = state.holds.status.power_on_failure
    # A busy VM is not the host's fault. We get only the text of vCenter's TaskInProgress, and match it in English only.
    if host is None or not cause or "task is already in progress" in cause.lower():
        return None
    refusal = Refusal(host.name, host.id, "PowerOn", cause, evaluation.snapshot.now)
    return MachineResult(host, result.failure_domain, action=state.holds.hold_again(refusal), obstacle=refusal.obstacle)


def _keep_compliant(state: MachineState, evaluation: Evaluation, result: MachineResult) -> MachineResult:
    """Carry out what `maintenance`, `evacuation` and `repair` ask for, once the VM's rules allow it."""
    vm, rule_edits = state.vm, evaluation.rule_edits
    remediation = evaluation.remediations.get(state.machine.key, _NO_REMEDIATION)
    edit = rule_edits.awaited.get(vm.id) if vm else None
    action: Action | None = remediation.action or (None if edit else remediation.write)
    destination = remediation.destination if result.host and state.machine.vm_object else None
    is_leaving_its_rules = remediation.out_of_rules and edit is not None
    if destination and vm and not is_leaving_its_rules and rule_edits.lets_go(vm.id, destination.host.id):
        action = _move(state, vm, destination, evaluation)
    rules_failure = _failure(evaluation, edit.key, Reason.RULES_FAILED) if edit else None
    return replace(
        result,
        action=action,
        obstacle=evaluation.obstacle_of(state) or rules_failure,
        reread_after=POLL if remediation.rereads or (remediation.note and vm and vm.busy) else None,
        wake_at=remediation.wake_at,
        note=evaluation.note_on(state),
    )


def _decision(state: MachineState, evaluation: Evaluation) -> Decision:
    return evaluation.schedule.decisions[state.machine.key]


def _is_stored(state: MachineState, host: str) -> bool:
    return state.stored is not None and state.stored.host == state.stored_host == host


def _move(state: MachineState, vm: Vm, to: Decision, evaluation: Evaluation) -> Move:
    assert state.machine.vm_object is not None
    datastore = to.datastore.id if to.datastore else None
    route = vm.host or "", to.host.id, to.target.pool, datastore
    return Move(evaluation.snapshot.session, state.machine.vm_object, vm.id, *route, vm.powered_on, to.host.name)


def _failure(evaluation: Evaluation, key: Hashable, reason: Reason) -> Condition | None:
    failure = evaluation.snapshot.failures.get(key)
    return Condition(reason, failure.message) if failure else None


_DECIDE = _wait_for_a_host, _store_the_decision

LIFECYCLE: dict[Stage, tuple[Task, ...]] = {
    # Allowing the clone leads to CLONING.
    Stage.UNCLONED: (*_DECIDE, _allow_the_clone),
    # The end of the clone leads to HELD.
    Stage.CLONING: (*_DECIDE, _allow_the_clone, _wait_for_the_clone),
    # The release leads to RELEASED. So does `giving_up`, from any stage, and a power-on by somebody else.
    Stage.HELD: (*_DECIDE, _move_to_the_host, _wait_for_the_rules, _wait_for_peers, _release),
    # Holding the VM again leads back to CLONING, and from there to HELD.
    Stage.RELEASED: (_hold_again, _keep_compliant),
}
