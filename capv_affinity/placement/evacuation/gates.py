"""Says what has to happen before a Machine may be shut down or replaced. Each answer follows the words "waits for"."""

from collections.abc import Sequence

from capv_affinity.api.conditions import Reason
from capv_affinity.model.evacuation import Step
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.quorum import is_member, majority
from capv_affinity.placement.remediation import RemediationContext


def quorum_waits_for(state: MachineState, context: RemediationContext) -> str:
    """A member goes down only while all others are healthy, and while their owner is not about to remove one."""
    machine, snapshot = state.machine, context.snapshot
    quorum = [each for each in (*snapshot.everyone, *snapshot.elsewhere) if each.machine.is_in_quorum_of(machine)]
    # A rollout whose new Machine has no host, or cannot be cloned to a datastore that only this host reaches, stands
    # still until this host is back. Waiting for it would never end.
    joining = (each for each in quorum if not is_member(each))
    stalled = [each for each in joining if _has_no_host(each, context) or _cannot_be_cloned(each)]
    members = sorted((each for each in quorum if each not in stalled), key=lambda each: each.machine.name)
    for other in members:
        if other is not state and (what := _not_healthy(other, state, context)):
            return f"the quorum member {other.machine.name} {what}"
    if len(members) - 1 < majority(len(members)):
        return f"the quorum to have 3 members, not {len(members)}"
    if not stalled and (any(each.machine.is_outdated for each in members) or _is_scaling(members)):
        return "the rollout or scaling of the quorum to end"
    return ""


def pool_waits_for(state: MachineState, context: RemediationContext) -> str:
    """A pool's Machines are replaced one at a time, each when the last replacement is Ready."""
    pool = [each for each in context.snapshot.everyone if each.machine.is_in_pool_of(state.machine)]
    for other in sorted(pool, key=lambda each: each.machine.name):
        if other is not state and (what := _not_healthy(other, state, context)):
            return f"{other.machine.name} of its pool {what}"
    return "the scaling of its pool to end" if _is_scaling(pool) else ""


def _has_no_host(state: MachineState, context: RemediationContext) -> bool:
    obstacle = context.schedule.obstacles.get(state.machine.key)
    return not state.is_released and obstacle is not None and obstacle.reason is Reason.UNSCHEDULABLE


def _cannot_be_cloned(state: MachineState) -> bool:
    return not state.is_released and state.vm is None and bool(state.holds.status.clone_failure)


def _is_scaling(states: Sequence[MachineState]) -> bool:
    owners = [state.machine.owner for state in states if state.machine.owner]
    return any(owner.replicas not in (None, owners.count(owner)) for owner in owners)


def _not_healthy(other: MachineState, asking: MachineState, context: RemediationContext) -> str:
    machine, record = other.machine, other.evacuation
    if machine.is_deleting or machine.replacement_asked_by is not None or (record and record.step is Step.REPLACING):
        return "to be replaced"
    if record and not _drains_after(other, asking):
        return f"to be back from the maintenance of {record.host or 'its host'}"
    host = context.inventory.hosts.get(other.host or "")
    if not other.is_running or not machine.is_ready or (host and not host.state.is_serving):
        return "to be healthy"
    return ""


def _drains_after(other: MachineState, asking: MachineState) -> bool:
    """If a late write has started to drain a second member, the one that is further along goes on."""
    theirs, ours = other.evacuation, asking.machine.evacuation
    if theirs is None or ours is None or theirs.step is not Step.DRAINING:
        return False
    return ours.step is Step.SHUTTING_DOWN or (ours.since, asking.machine.key) < (theirs.since, other.machine.key)
