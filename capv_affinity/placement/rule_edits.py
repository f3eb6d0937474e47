"""Works out the edits that keep one vCenter's rules up to date, and which VMs must wait for them before booting."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from capv_affinity.inventory.model import HostState, Rule, RuleType, Vm
from capv_affinity.model.actions import EditRules
from capv_affinity.model.holds import Stage
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.placement.displacement import home_of
from capv_affinity.placement.remediation import Remediation, RemediationContext, is_in_doubt
from capv_affinity.placement.rule_members import pins_of, rule_member
from capv_affinity.rules.model import Change, RuleMember
from capv_affinity.rules.naming import is_written_by
from capv_affinity.rules.wanted import changes_in


class RuleEdits:
    def __init__(self, context: RemediationContext, remediations: Mapping[str, Remediation]) -> None:
        self._context, self._inventory, self._schedule = context, context.inventory, context.schedule
        self._session, in_flight = context.snapshot.session, context.snapshot.in_flight
        self._states = {state.vm.id: state for state in context.snapshot.everyone if state.vm}
        self._mark = context.snapshot.rule_mark
        self._displaced: set[str] = set()
        self._conflicts: dict[str, list[str]] = {}
        self.covering: dict[str, list[Rule]] = defaultdict(list)
        for compute_cluster in context.inventory.compute_clusters.values():
            if compute_cluster.vms_in_our_rules.isdisjoint(self._states):
                continue
            for rule in compute_cluster.rules_in_force:
                if is_written_by(rule, self._mark) and not rule.is_void:
                    for vm in rule.vms & self._states.keys():
                        self.covering[vm].append(rule)

        self.edits = (
            [] if context.snapshot.options.observing else list(self._edits(list(self._rule_members(remediations))))
        )
        under_way = [
            a for a in in_flight.values() if isinstance(a, EditRules) and a.session.server == self._session.server
        ]
        self.being_edited = {vm for edit in under_way for change in edit.changes for vm in change.vms}
        self._to_edit = {vm for edit in self.edits for change in edit.changes for vm in change.vms}
        self.awaited: dict[str, EditRules] = {
            vm: edit for edit in (*under_way, *self.edits) for change in edit.changes for vm in self._waiting_on(change)
        }
        """Maps each VM whose rules are not up to date to the edit that will update them."""
        changes = ((edit, change) for edit in (*under_way, *self.edits) for change in edit.changes)
        self._repinned = {vm: edit for edit, change in changes for vm in change.repinned_vms if vm in self._states}

    def awaited_by(self, state: MachineState) -> EditRules | None:
        """Return an edit that the VM's boot waits for. Peers' VM-host rules count too, as DRS does not know racks."""
        peers = ((self._states[vm], edit) for vm, edit in self._repinned.items())
        edits = (edit for peer, edit in peers if peer.is_released and peer.machine.is_bound_to(state.machine))
        return self.awaited.get(state.vm.id if state.vm else "") or next(edits, None)

    def conflicts_of(self, state: MachineState) -> list[str]:
        """Return the names of administrators' rules that block one of our rules for the VM, or cause its violation."""
        if state.vm is None or state.vm.host not in self._inventory.hosts:
            return []
        is_violating = state.machine.key in self._schedule.violations
        rules = self._inventory.compute_cluster_of(state.vm.host or "").rules_in_force if is_violating else ()
        theirs = (rule for rule in rules if state.vm.id in rule.vms and not rule.has_our_prefix)
        causes = (rule.name for rule in theirs if self._contradicts(rule, state.machine))
        return sorted({*self._conflicts.get(state.vm.id, ()), *causes})

    def _contradicts(self, theirs: Rule, machine: Machine) -> bool:
        if theirs.type is RuleType.VM_HOST:
            eligible = self._schedule.eligible.get(machine.key, frozenset())
            return theirs.mandatory and bool(eligible) and eligible.isdisjoint(theirs.hosts)
        others = (self._states[vm].machine for vm in theirs.vms if vm in self._states)
        is_at_odds = machine.is_parted_from if theirs.type is RuleType.AFFINITY else machine.must_share_a_host_with
        return any(map(is_at_odds, others))

    def concerns(self, state: MachineState) -> bool:
        """Return whether a rule of the VM is being edited, needs an edit, or depends on the free room on hosts."""
        vm = state.vm.id if state.vm else ""
        return vm in self.being_edited or vm in self._to_edit or vm in self._displaced

    def lets_go(self, vm: str, host: str) -> bool:
        """Return whether our rules allow migrating the VM to `host`, and no edit of its rules is in flight."""
        return vm not in self.being_edited and self._rules_allow(vm, host)

    def _rules_allow(self, vm: str, host: str) -> bool:
        rules, vms = self.covering.get(vm, ()), self._inventory.vms
        hosts = {id: vms[id].host for rule in rules for id in rule.vms if id in vms and vms[id].powered_on}
        return not any(rule.keeps_from(vm, host, hosts) for rule in rules)

    def _rule_members(self, remediations: Mapping[str, Remediation]) -> Iterator[RuleMember]:
        for state in self._states.values():
            vm, decision = state.vm, self._schedule.decisions.get(state.machine.key)
            remediation = remediations.get(state.machine.key)
            if vm is None or vm.host is None or (remediation and remediation.out_of_rules):
                continue
            arrived = decision is not None and decision.is_met_by(vm) and state.moving is None
            if state.is_released or (state.stage is Stage.HELD and arrived):
                going = state.moving.host if state.moving else ""
                if remediation and remediation.destination:
                    going = remediation.destination.host.id
                running = vm.powered_on or (state.is_released and self._keeps_its_rules(state, vm))
                stays = not going and not (remediation and remediation.is_being_rebalanced)
                home = self._home_of(state, vm) if running and state.has_booted and stays else ""
                yield rule_member(
                    state.machine, vm.id, vm.host, running, self._schedule, bound_for=going, home=home, mark=self._mark
                )

    def _home_of(self, state: MachineState, vm: Vm) -> str:
        pins, context = pins_of(vm.id, self.covering.get(vm.id, ())), self._context
        if all(vm.host in pin.hosts for pin in pins):
            return ""
        self._displaced.add(vm.id)
        return home_of(context.inventory, context.snapshot.zones, context.placed, state, pins)

    def _keeps_its_rules(self, state: MachineState, vm: Vm) -> bool:
        """Return whether a powered-off VM stays in its rules even if it violates them. A VM that has never run does,
        since it is held again if they block it. Any other VM must be able to start."""
        return state.may_be_held_again or self._drs_will_boot_it(vm)

    def _drs_will_boot_it(self, vm: Vm) -> bool:
        """Return whether DRS chooses this VM's host at power-on, and has a valid one. An automated DRS may have put a
        peer on the host where the VM is waiting. The VM's rules must then stay, so that DRS finds it another host."""
        inventory, home = self._inventory, self._inventory.compute_cluster_of(vm.host or "")
        if not home.drs_of(vm.id).picks_at_power_on:
            return False
        rules = self.covering.get(vm.id, ())
        peers = (inventory.vms.get(id) for rule in rules if rule.type is RuleType.ANTI_AFFINITY for id in rule.vms)
        taken = {peer.host for peer in peers if peer and peer.powered_on}
        eligible = self._schedule.eligible[self._states[vm.id].machine.key]
        disks = [inventory.datastores[id] for id in vm.datastores if id in inventory.datastores]
        # `datastores` makes hosts eligible that the disks would have to move to, but DRS moves no disks.
        hosts = (inventory.hosts[id] for id in eligible - taken)
        hosts = (host for host in hosts if all(each.is_reached_by(host) for each in disks))
        return any(
            host.compute_cluster == home.id and host.state is HostState.CONNECTED and self._rules_allow(vm.id, host.id)
            for host in hosts
        )

    def _edits(self, rule_members: Sequence[RuleMember]) -> Iterator[EditRules]:
        paused = {vm for vm, state in self._states.items() if state.paused}
        frozen = paused | {vm for vm, state in self._states.items() if is_in_doubt(state, self._schedule)}
        frozen.update(*(state.machine.vm_lookup.candidates for state in self._context.states if state.vm is None))
        hosts = {rule_member.vm: rule_member.host for rule_member in rule_members}
        wanted = changes_in(
            self._inventory, self._schedule.labels, rule_members, self._states.keys(), frozen, self._mark
        )
        for compute_cluster, (all_changes, conflicts) in wanted.items():
            self._conflicts |= conflicts
            # A batch is all or nothing. Each Cluster gets its own, so that a failure in one does not block the others.
            batches = defaultdict(list)
            for change in all_changes:
                if not change.vms & paused:
                    batches[self._cluster_of(change)].append(change)
            for cluster, changes in batches.items():
                where = {vm: hosts[vm] for change in changes if change.new for vm in change.new.vms}
                yield EditRules(self._session, compute_cluster, cluster, tuple(changes), where)

    def _cluster_of(self, change: Change) -> tuple[str, str]:
        identities = (self._states[vm].machine.identity for vm in change.vms if vm in self._states)
        return min(((identity.namespace, identity.cluster) for identity in identities), default=("", ""))

    def _waiting_on(self, change: Change) -> frozenset[str]:
        """Return the VMs that wait for a change. If a rule only gains held VMs, its current members do not wait, so a
        large pool boots while it is still being cloned."""
        old, new = change
        if old and new and old.vms < new.vms and replace(old, vms=new.vms).is_stored_form_of(new):
            gained = new.vms - old.vms
            if all(vm in self._states and self._states[vm].stage is Stage.HELD for vm in gained):
                return gained
        return change.vms
