"""Keeps one vCenter's rules in step with its VMs, and knows whose boot has to wait for them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from capv_affinity.inventory.model import RULE_PREFIX, Drs, Inventory, Rule, RuleType
from capv_affinity.reconcile.actions import EditRules, InFlight
from capv_affinity.reconcile.care import Care, is_in_doubt
from capv_affinity.reconcile.members import Member, Stage
from capv_affinity.reconcile.residents import resident
from capv_affinity.reconcile.world import Session
from capv_affinity.rules.model import Change, Resident
from capv_affinity.rules.wanted import changes_in
from capv_affinity.translate.site import Schedule


class Rulebook:
    def __init__(
        self,
        session: Session,
        inventory: Inventory,
        members: Sequence[Member],
        schedule: Schedule,
        cares: Mapping[str, Care],
        in_flight: InFlight,
        *,
        read_only: bool = False,
    ) -> None:
        self._session, self._inventory = session, inventory
        self._members = {member.vm.id: member for member in members if member.vm}
        self.edits = [] if read_only else list(self._edits(list(_residents(members, schedule, cares)), schedule))

        under_way = [a for a in in_flight.values() if isinstance(a, EditRules) and a.session.server == session.server]
        self.being_edited = {vm for edit in under_way for change in edit.changes for vm in change.vms}
        self._to_edit = {vm for edit in self.edits for change in edit.changes for vm in change.vms}
        self.awaited: dict[str, EditRules] = {
            vm: edit for edit in (*under_way, *self.edits) for change in edit.changes for vm in self._waiting_on(change)
        }
        """For each VM whose rules are not right yet, the edit that will make them so."""

        self.covering: dict[str, list[Rule]] = defaultdict(list)
        for compute_cluster in inventory.compute_clusters.values():
            for rule in compute_cluster.rules if compute_cluster.drs is not Drs.DISABLED else ():
                if rule.name.startswith(RULE_PREFIX) and rule.enabled and not rule.is_void:
                    for vm in rule.vms:
                        self.covering[vm].append(rule)

    def concerns(self, member: Member) -> bool:
        """Whether a rule that names its VM is being changed, or has to be."""
        return member.vm is not None and (member.vm.id in self.being_edited or member.vm.id in self._to_edit)

    def lets_go(self, vm: str, host: str) -> bool:
        """Whether our rules, as they are and will stay, allow a migration to `host`."""
        pins = (rule for rule in self.covering.get(vm, ()) if rule.type is RuleType.VM_HOST and rule.mandatory)
        return vm not in self.being_edited and all(host in rule.hosts for rule in pins)

    def _edits(self, residents: Sequence[Resident], schedule: Schedule) -> Iterator[EditRules]:
        paused = {vm for vm, member in self._members.items() if member.paused}
        frozen = paused | {vm for vm, member in self._members.items() if is_in_doubt(member, schedule)}
        hosts = {resident.vm: resident.host for resident in residents}
        wanted = changes_in(self._inventory, schedule.labels, residents, self._members.keys(), frozen)
        for compute_cluster, all_changes in wanted.items():
            # A batch applies whole or not at all. With one for each Cluster, no Cluster's trouble stops another.
            batches = defaultdict(list)
            for change in all_changes:
                if not change.vms & paused:
                    batches[self._cluster_of(change)].append(change)
            for cluster, changes in batches.items():
                where = {vm: hosts[vm] for change in changes if change.new for vm in change.new.vms}
                yield EditRules(self._session, compute_cluster, cluster, tuple(changes), where)

    def _cluster_of(self, change: Change) -> tuple[str, str]:
        identities = (self._members[vm].machine.identity for vm in change.vms if vm in self._members)
        return min(((identity.namespace, identity.cluster) for identity in identities), default=("", ""))

    def _waiting_on(self, change: Change) -> frozenset[str]:
        """A rule that only gains held VMs is already right for its members, so a large pool boots as it is cloned."""
        old, new = change
        if old and new and old.vms < new.vms and replace(old, vms=new.vms) == new:
            gained = new.vms - old.vms
            if all(vm in self._members and self._members[vm].stage is Stage.HELD for vm in gained):
                return gained
        return change.vms


def _residents(members: Sequence[Member], schedule: Schedule, cares: Mapping[str, Care]) -> Iterator[Resident]:
    for member in members:
        vm, decision = member.vm, schedule.decisions.get(member.machine.key)
        care = cares.get(member.machine.key)
        if vm is None or vm.host is None or (care and care.out_of_rules):
            continue
        going = care.destination.host.id if care and care.destination else member.moving.host if member.moving else ""
        arrived = decision is not None and decision.is_met_by(vm) and member.moving is None
        if member.stage is Stage.FREE or (member.stage is Stage.HELD and arrived):
            yield resident(member.machine, vm.id, vm.host, vm.powered_on, schedule, going)
