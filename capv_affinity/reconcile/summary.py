"""What a step has learned about one partition. Later steps use only this summary while the partition is at rest."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.conditions import Reason
from capv_affinity.api.objects import Ref
from capv_affinity.inventory.model import Details, HostState
from capv_affinity.model.holds import Stage
from capv_affinity.model.location import Reach
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import Access, SessionId
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.reconcile.machine_actions import MachineActions
from capv_affinity.reconcile.observation import placement_ref
from capv_affinity.reconcile.policies import PolicyTally
from capv_affinity.reconcile.quorum_health import QuorumTally
from capv_affinity.reconcile.result import MachineResult

LOAD = "load"
"""The trigger for any change that may leave more or less room on a host."""


class HostsOf(NamedTuple):
    """The trigger for a change to a host of one compute cluster, or to any host if `compute_cluster` is empty."""

    session: SessionId
    compute_cluster: str = ""


class VmKey(NamedTuple):
    server: str
    id_or_uuid: str


@dataclass
class Summary:
    is_at_rest: bool = True
    """Whether the partition needs no action, and other partitions can count its VMs as plain load."""
    depends_on_load: bool = False
    """Whether a Machine waits for a host to boot on or move to, so that room on any host may change the outcome."""
    wake_at: float | None = None
    claims: set[Hashable] = field(default_factory=set)
    """The host resources that the Machines use or have been promised, and that vCenter does not show."""
    objects: set[Ref] = field(default_factory=set)
    """The Kubernetes objects that only this partition reads."""
    vms: set[VmKey] = field(default_factory=set)
    sources: set[Hashable] = field(default_factory=set)
    """The other things that the outcome depends on: shared objects, hosts, accesses and sessions."""
    kinds: set[names.Kind] = field(default_factory=set)
    accesses: set[Access] = field(default_factory=set)
    details: set[tuple[Access, Details]] = field(default_factory=set)
    policies: PolicyTally = field(default_factory=PolicyTally)
    quorums: QuorumTally = field(default_factory=QuorumTally)

    def add(
        self, state: MachineState, result: MachineResult, planned: MachineActions, evaluation: Evaluation | None
    ) -> None:
        machine = state.machine
        self.policies.count(state, result, evaluation)
        if machine.quorum:
            self._count_quorum_member(state, evaluation)
        waits = _is_waiting(state, result, evaluation)
        is_idle = not planned.actions and not planned.awaits_a_write
        self.is_at_rest &= is_idle and _is_settled(state, result, evaluation, waits=waits)
        self.depends_on_load |= waits
        self.wake_at = min(filter(None, (self.wake_at, *planned.moments)), default=None)
        if evaluation and (host := evaluation.schedule.hosts.get(machine.key)):
            if not state.is_plain_load:
                self.claims.add((machine.key, host, machine.hardware, machine.constraints, result.datastore))
            if host in evaluation.inventory.hosts:
                is_confined = machine.reach == Reach(machine.location, (machine.location,))
                self.sources.add(
                    HostsOf(
                        evaluation.snapshot.session,
                        evaluation.inventory.hosts[host].compute_cluster if is_confined else "",
                    )
                )
        self.objects.update(filter(None, (machine.handle.ref, placement_ref(machine), machine.vm_object)))
        self.sources.update(machine.declared.owners)
        if evaluation and (vm := state.vm):
            self.vms.update(
                VmKey(evaluation.snapshot.session.server, name) for name in (vm.id, vm.bios_uuid.lower()) if name
            )

    def _count_quorum_member(self, state: MachineState, evaluation: Evaluation | None) -> None:
        if evaluation and state.vm and (host := evaluation.inventory.hosts.get(state.vm.host or "")):
            self.sources.add(HostsOf(evaluation.snapshot.session, host.compute_cluster))
            self.quorums.count(state, evaluation.snapshot.session.server, host)
        else:
            self.quorums.count(state, "", None)


def _is_waiting(state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> bool:
    """Return whether a Machine is waiting for its first host, for a repair, or to return after maintenance."""
    if state.is_released:
        remediation = evaluation.remediations.get(state.machine.key) if evaluation else None
        return remediation is not None and remediation.waits_for_room
    return result.host is None and result.obstacle is not None and not result.obstacle.passing


def _is_settled(state: MachineState, result: MachineResult, evaluation: Evaluation | None, *, waits: bool) -> bool:
    machine = state.machine
    if state.paused or state.moving or machine.is_deleting or machine.evacuation or result.reread_after is not None:
        return False
    if machine.obstacle and machine.obstacle.reason is Reason.INFRASTRUCTURE_CONFLICT:  # may involve another Cluster
        return False
    if waits and state.ruled_out:  # Refusals expire, and no trigger fires when they do.
        return False
    if not state.is_released:
        return waits and state.stage is Stage.UNCLONED and state.vm is None
    if machine.holds and (machine.holds.status.clone_is_held or machine.holds.status.boot_is_held):
        return False
    if evaluation is None:
        return True
    remediation = evaluation.remediations.get(machine.key)
    if remediation and (remediation.write or remediation.destination or remediation.is_moving):
        return False
    stays = result.host is not None and result.host.state is not HostState.ENTERING_MAINTENANCE
    return state.is_plain_load and stays and not evaluation.rule_edits.concerns(state)
