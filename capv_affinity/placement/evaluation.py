"""Evaluates Machines against a vCenter to find their hosts, violations, remediations and DRS rules.

The controller turns an Evaluation into actions, and `plan`, `audit` and `explain` print one. None of them makes
decisions of its own, so they cannot disagree about the same objects.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.findings import Code, Finding
from capv_affinity.api.placement import Phase
from capv_affinity.inventory.model import Host, Inventory, Rule
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.placement.maintenance import plan_maintenance
from capv_affinity.placement.rebalance import with_rebalancing
from capv_affinity.placement.remediation import Remediation, RemediationContext
from capv_affinity.placement.repair import plan_repairs, why_being_migrated
from capv_affinity.placement.rule_edits import RuleEdits
from capv_affinity.placement.scheduling import Schedule, naming, schedule
from capv_affinity.terminal.words import some_of


def evaluate(snapshot: Snapshot) -> "Evaluation":
    placed = [state for state in snapshot.everyone if state.is_released]
    asking = [state for state in snapshot.states if _wants_a_host(state) and not _is_gathering(state, snapshot)]
    promised = [peer for peer in snapshot.peers if _wants_a_host(peer)]

    def solve(moving: dict[Machine, str]) -> tuple[RemediationContext, dict[str, Remediation]]:
        deferred = _deferred(asking, moving)
        pending = [state for state in asking if state.machine.key not in deferred]
        result = schedule(snapshot.inventory, snapshot.zones, [*placed, *promised], pending)
        result.obstacles |= deferred
        context = RemediationContext(snapshot, result)
        return context, {} if snapshot.options.observing else plan_maintenance(context)

    # A VM that has yielded gets a host before its new peers. If it cannot move, solve again so that they do not wait.
    moving = _moving(placed, snapshot.now) if asking else {}
    context, remediations = solve(moving)
    if moving and (staying := _staying(snapshot.states, remediations) & moving.keys()):
        context, remediations = solve({machine: doing for machine, doing in moving.items() if machine not in staying})
    if not snapshot.options.observing:
        returning = {key for key, remediation in remediations.items() if remediation.is_moving}
        remediations = with_rebalancing(context, dict(plan_repairs(context, returning)), remediations)
    choices = {state.machine.key: context.schedule.hosts.get(state.machine.key) for state in asking}
    return Evaluation(snapshot, context.schedule, remediations, choices)


def phase_of(state: MachineState, host: Host | None) -> Phase:
    return "Placed" if state.is_released else "Assigned" if host else "Pending"


@dataclass(frozen=True)
class Evaluation:
    snapshot: Snapshot
    schedule: Schedule
    remediations: Mapping[str, Remediation]
    """What `maintenance`, `repair` and `rebalance` ask us to do with each running VM, by Machine key."""
    choices: Mapping[str, str | None]
    """The id of the host chosen for each Machine that needed one, or None if it got none, by Machine key."""

    @property
    def inventory(self) -> Inventory:
        return self.snapshot.inventory

    @cached_property
    def rule_edits(self) -> RuleEdits:
        return RuleEdits(RemediationContext(self.snapshot, self.schedule), self.remediations)

    def rules_of(self, state: MachineState) -> list[Rule]:
        """Return our rules in vCenter that contain a Machine's VM."""
        return self.rule_edits.covering.get(state.vm.id, []) if state.vm else []

    def problem_of(self, state: MachineState) -> Condition | None:
        """Return the main problem of a Machine that is waiting, violates a term or cannot be evaluated."""
        return self.violation_of(state) or self.obstacle_of(state)

    def obstacle_of(self, state: MachineState) -> Condition | None:
        """Return why a Machine gets no host, or why a released Machine cannot be evaluated or does not boot."""
        machine, obstacle = state.machine, self.schedule.obstacles.get(state.machine.key)
        if not state.is_released:
            return machine.obstacle or obstacle
        if machine.declared.obstacle:
            return machine.declared.obstacle
        if self.host_of(state) is None:
            vcenter = f"vCenter {self.snapshot.session.server}".strip()
            unseen = Condition(Reason.VM_NOT_FOUND, f"{vcenter} does not show the VM on any host")
            return machine.vm_lookup.problem or unseen
        if obstacle is None and not state.has_booted and machine.holds and machine.holds.status.power_on_failure:
            message = (
                f"{machine.holds.provider_name} could not power the VM on: {machine.holds.status.power_on_failure}"
            )
            return Condition(Reason.POWER_ON_FAILED, message)
        return obstacle

    def host_of(self, state: MachineState) -> Host | None:
        """Return the actual host of a released VM, or the chosen host of a VM that is not released yet."""
        if state.is_released:
            return self.inventory.hosts.get(state.vm.host or "") if state.vm else None
        return self.inventory.hosts.get(self.schedule.hosts.get(state.machine.key, ""))

    def note_on(self, state: MachineState) -> Condition | None:
        """Return a note on how `maintenance`, `repair` or an administrator's rule affects a released VM."""
        if state.machine.remark:
            return state.machine.remark
        if (remediation := self.remediations.get(state.machine.key)) and remediation.note:
            return remediation.note
        if not (theirs := self.rule_edits.conflicts_of(state)):
            return None
        message = f"the DRS rule {some_of(theirs, 3)} conflicts with its terms, and takes precedence over ours"
        return Condition(
            Reason.VIOLATED if state.machine.key in self.schedule.violations else Reason.RULE_CONFLICT, message
        )

    def maintenance_warnings(self) -> Iterator[Finding]:
        """Yield a warning for each VM that blocks a host's maintenance or has yielded to it."""
        machines = {state.machine.key: state.machine for state in self.snapshot.everyone} if self.remediations else {}
        for key, remediation in self.remediations.items():
            if (note := remediation.note) and note.reason in (Reason.BLOCKS_MAINTENANCE, Reason.YIELDED):
                code = Code.YIELDED if note.reason is Reason.YIELDED else Code.BLOCKS_MAINTENANCE
                yield Finding.about(machines[key].title, code, note.message)

    def violation_of(self, state: MachineState) -> Condition | None:
        """Return the required terms that the VM violates on its host, and what is being done about them."""
        host, violations = self.host_of(state), self.schedule.violations.get(state.machine.key)
        if host is None or not violations:
            return None
        review = self.schedule.observed or self.schedule.review
        peers = review.peers_violated_with(state.machine.key, violations) if review else []
        message, note = f"{host.name} {' and '.join(violations)}{naming(peers, even_if_many=True)}", self.note_on(state)
        message = self._with_advice(f"{message}; {note.message}" if note else message, peers)
        return Condition(note.reason if note else Reason.VIOLATED, message)

    def _with_advice(self, message: str, peers: Sequence[str]) -> str:
        """Say what to do about a peer that counts on its last host although its VM is gone."""
        advice = next((self._advice_if_stale[key] for key in peers if key in self._advice_if_stale), "")
        return message if advice in message else message + advice

    @cached_property
    def _advice_if_stale(self) -> dict[str, str]:
        machines = (state.machine for state in self.snapshot.everyone)
        return {machine.key: advice for machine in machines if (advice := machine.advice_if_stale)}

    def outage_of(self, state: MachineState) -> Condition | None:
        """Return why a released VM is down. A VM that waits for its first power-on is not, unless its host is."""
        if (host := self.host_of(state)) is None or not state.is_released:
            return None
        if not host.state.is_serving:
            return Condition(Reason.HOST_DOWN, f"The VM is down, because its host {host.name} is {host.state}")
        if state.has_booted and not state.is_running:
            return Condition(Reason.POWERED_OFF, f"The VM is powered off on {host.name}")
        return None

    def imbalance_of(self, state: MachineState) -> Condition | None:
        """Return the spreads that are over their skew at a released VM, and the preferences that its host gives up."""
        key, policy, host = state.machine.key, state.machine.effective_policy, self.host_of(state)
        review = self.schedule.review if policy.reported is policy.constraints else self.schedule.observed
        if host is None or review is None:
            return None
        skews, wishes = review.skews(key), review.given_up(key)
        parts = [f"skews the spread ({skew})" for skew in skews]
        if wishes:
            peers = review.peers_given_up_on(key, wishes)
            parts.append(self._with_advice(f"does not meet the preference {', '.join(wishes)}{naming(peers)}", peers))
        reason = Reason.SKEWED if skews else Reason.PREFERENCE_NOT_MET
        doing = f"; {found.rebalancing}" if (found := self.remediations.get(key)) and found.rebalancing else ""
        return Condition(reason, f"Running on {host.name} {' and '.join(parts)}{doing}") if parts else None

    def unlocated_peer(self, machine: Machine) -> Machine | None:
        """Return a released anti-affinity peer whose host is unknown, such as one that CAPV is cloning right now."""
        return next((other for other in self._unlocated if other.is_parted_from(machine)), None)

    @cached_property
    def _unlocated(self) -> list[Machine]:
        return [state.machine for state in self.snapshot.everyone if state.is_released and _may_be_anywhere(state)]

    def could_displace(self, state: MachineState) -> Machine | None:
        """Return a peer that has to boot before this VM, which will share a host with an outgoing Machine. An automated
        DRS could boot this VM on the peer's empty host, and the peer, which cannot share, would have none."""
        home = self.inventory.compute_cluster_of(self.schedule.hosts[state.machine.key])
        if state.vm is None or not home.drs_of(state.vm.id).picks_at_power_on:
            return None
        rivals = (
            other.machine for other in self.snapshot.states if not other.has_booted and not other.machine.is_deleting
        )
        unshared = (r for r in rivals if r.key in self.schedule.hosts and r.key not in self.schedule.shares)
        return next((rival for rival in unshared if rival.is_parted_from(state.machine)), None)


def _moving(released: Sequence[MachineState], now: float) -> dict[Machine, str]:
    """Return the Machines that have yielded or are being migrated, and why. Their VMs may end up on any host."""
    moving = {}
    for state in released:
        if state.machine.yielded_from and not state.machine.is_deleting:
            moving[state.machine] = f"has yielded to the maintenance of {state.machine.yielded_from}"
        elif doing := why_being_migrated(state, now):
            moving[state.machine] = doing
        elif state.may_be_evacuating_live:
            moving[state.machine] = "may be migrating off its host"
    return moving


def _staying(states: Sequence[MachineState], remediations: Mapping[str, Remediation]) -> set[Machine]:
    """Return the Machines that have yielded to maintenance, but that cannot move to another host for now."""
    return {
        state.machine
        for state in states
        if state.machine.yielded_from and not remediations.get(state.machine.key, Remediation()).is_moving
    }


def _deferred(asking: Sequence[MachineState], moving: dict[Machine, str]) -> dict[str, Condition]:
    return {
        state.machine.key: Condition(Reason.PEER_MOVING, f"its peer {peer.name} {doing}, and gets a host first")
        for peer, doing in moving.items()
        for state in asking
        if _depends_on(state.machine, peer)
    }


def _wants_a_host(state: MachineState) -> bool:
    machine = state.machine
    return not state.is_released and machine.is_managed and not machine.obstacle and not machine.is_deleting


def _is_gathering(state: MachineState, snapshot: Snapshot) -> bool:
    return state.machine.identity.namespace in snapshot.windows and state.stored is None and not state.stored_host


def _may_be_anywhere(state: MachineState) -> bool:
    if state.vm:
        return state.host is None
    return not state.machine.is_deleting and (state.host is None or not state.has_booted)


def _depends_on(machine: Machine, other: Machine) -> bool:
    terms = machine.constraints.required_terms()
    return other.is_bound_to(machine) or any(term.peers.include(other.identity) for term in terms)
