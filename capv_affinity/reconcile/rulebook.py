"""Keeps one vCenter's rules in step with its VMs, and knows whose boot has to wait for them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from capv_affinity.api.objects import Ref
from capv_affinity.inventory.model import RULE_PREFIX, Drs, Inventory, Rule
from capv_affinity.reconcile.actions import EditRules, InFlight, move_key
from capv_affinity.reconcile.members import Member, Stage
from capv_affinity.reconcile.world import Session
from capv_affinity.rules.model import Change, Resident
from capv_affinity.rules.wanted import changes_for
from capv_affinity.translate.site import Decision


class Rulebook:
    def __init__(
        self,
        session: Session,
        inventory: Inventory,
        members: Sequence[Member],
        decisions: Mapping[str, Decision],
        in_flight: InFlight,
    ) -> None:
        self._session, self._inventory = session, inventory
        self._members = {member.vm.id: member for member in members if member.vm}
        self.edits = list(self._edits(_residents(members, decisions, in_flight)))

        under_way = [a for a in in_flight.values() if isinstance(a, EditRules) and a.session.server == session.server]
        self.being_edited = {vm for edit in under_way for change in edit.changes for vm in change.vms}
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

    def _edits(self, residents: Iterable[Resident]) -> Iterator[EditRules]:
        inventory = self._inventory
        hosts, living = defaultdict(list), defaultdict(list)
        for host in inventory.hosts.values():
            hosts[host.compute_cluster].append(host.id)
        for resident in residents:
            living[inventory.hosts[resident.host].compute_cluster].append(resident)
        paused = {vm for vm, member in self._members.items() if member.paused}
        frozen = paused | {vm for vm, member in self._members.items() if _is_in_doubt(member)}

        for id, compute_cluster in inventory.compute_clusters.items():
            # A batch applies whole or not at all. With one for each Cluster, no Cluster's trouble stops another.
            batches = defaultdict(list)
            for change in changes_for(compute_cluster, hosts[id], living[id], self._members.keys(), frozen):
                if not change.vms & paused:
                    batches[self._cluster_of(change)].append(change)
            for cluster, changes in batches.items():
                vms = {vm for change in changes if change.new for vm in change.new.vms}
                where = {resident.vm: resident.host for resident in living[id] if resident.vm in vms}
                yield EditRules(self._session, id, cluster, tuple(changes), where)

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


def _is_in_doubt(member: Member) -> bool:
    """A bad edit or a failed read freezes the rules of a VM that may be running. It does not remove them."""
    unlocated = member.vm is not None and member.vm.host is None
    return member.stage is Stage.FREE and (member.machine.declared.obstacle is not None or unlocated)


def _residents(members: Sequence[Member], decisions: Mapping[str, Decision], in_flight: InFlight) -> Iterator[Resident]:
    for member in members:
        machine, vm = member.machine, member.vm
        if vm is None or vm.host is None:
            continue
        if member.stage is not Stage.FREE:
            decision = decisions.get(machine.key)
            if member.stage is not Stage.HELD or decision is None or decision.host.id != vm.host:
                continue
            if machine.vsphere_vm and move_key(Ref.to(machine.vsphere_vm)) in in_flight:
                continue
        yield Resident(
            vm.id, vm.host, vm.powered_on, machine.name, machine.identity, machine.constraints, machine.endpoint
        )
