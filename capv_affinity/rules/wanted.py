"""Computes the rule changes that each compute cluster needs. Only rules that we own are changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from capv_affinity.inventory.model import ComputeCluster, Drs, Inventory, Rule
from capv_affinity.rules.apart import keep_apart
from capv_affinity.rules.conflicts import without_conflicts
from capv_affinity.rules.diff import diff
from capv_affinity.rules.model import Change, RuleMember, Wanted
from capv_affinity.rules.naming import is_written_by, stem_of
from capv_affinity.rules.pins import Required, pin
from capv_affinity.rules.soft_rules import keep_spread
from capv_affinity.rules.together import keep_together
from capv_affinity.scheduler.selectors import Labels


class Update(NamedTuple):
    """The rule changes and conflicts of one compute cluster."""

    changes: list[Change]
    conflicts: Mapping[str, list[str]]
    """For each VM, the administrators' rules that made us leave out a part of our own rules."""


def changes_in(
    inventory: Inventory,
    labels: Mapping[str, Labels],
    rule_members: Iterable[RuleMember],
    known: Set[str],
    frozen: Set[str],
    mark: str = "",
) -> dict[str, Update]:
    """Return an Update per compute cluster. `known` has our Machines' VMs. Rules with a `frozen` VM are kept."""
    living = defaultdict(list)
    ordered = sorted(rule_members, key=lambda rule_member: (rule_member.identity.namespace, rule_member.name))
    for rule_member in ordered:
        living[inventory.hosts[rule_member.host].compute_cluster].append(rule_member)
    required = Required.of(ordered)
    hosts: dict[str, dict[str, Labels]] = {
        id: {}
        for id, each in inventory.compute_clusters.items()
        if each.readable and (living[id] or each.has_void_rules or not each.vms_in_our_rules.isdisjoint(known))
    }
    for host in inventory.hosts.values():
        if host.compute_cluster in hosts:
            hosts[host.compute_cluster][host.id] = labels[host.id]
    return {
        id: _changes(inventory.compute_clusters[id], hosts[id], living[id], required, known, frozen, mark)
        for id in hosts
    }


def _changes(
    compute_cluster: ComputeCluster,
    hosts: Mapping[str, Labels],
    rule_members: Sequence[RuleMember],
    required: Required,
    known: Set[str],
    frozen: Set[str],
    mark: str,
) -> Update:
    prefixed = [rule for rule in compute_cluster.rules if is_written_by(rule, mark)]
    ours = {rule for rule in prefixed if any(vm in known for vm in rule.vms)}
    kept = {rule for rule in ours if rule.vms & frozen and not rule.is_void}
    wanted: list[Wanted] = []
    if compute_cluster.drs is not Drs.DISABLED:
        unfrozen = [rule_member for rule_member in rule_members if rule_member.vm not in frozen]
        wanted += (w for w in keep_apart(rule_members, hosts, ours, kept) if not w.rule.vms <= frozen)
        wanted += (w for w in keep_together(rule_members, ours) if not any(w.rule.vms <= rule.vms for rule in kept))
        wanted += (*keep_spread(unfrozen, hosts), *pin(unfrozen, hosts, required, ours))
        wanted = list(_open_the_way(wanted, rule_members))
    wanted, conflicts = without_conflicts(wanted, compute_cluster.rules)
    stems = {stem for stem, _ in wanted}

    def is_editable(rule: Rule) -> bool:
        # A rule with unknown VMs belongs to another management cluster, unless it has the name that we would give it.
        # In that case someone added a VM to our rule, or a member's Machine was deleted just before its VM.
        # A provider with a mark has one controller for a VM, and its machines may leave while their VMs remain.
        mine = rule.vms <= known or (rule in ours and (bool(mark) or stem_of(rule.name) in stems))
        return rule.is_void or (mine and rule not in kept)

    taken = {rule.name for rule in compute_cluster.rules}
    return Update(diff(wanted, [*filter(is_editable, prefixed)], taken), conflicts)


def _open_the_way(wanted: Iterable[Wanted], rule_members: Sequence[RuleMember]) -> Iterator[Wanted]:
    """Remove each migrating VM from the rules that block its move. vCenter refuses even a move that is a fix."""
    travellers = [rule_member for rule_member in rule_members if rule_member.bound_for]
    hosts = {rule_member.vm: rule_member.host for rule_member in rule_members} if travellers else {}
    for stem, rule in wanted:
        for traveller in travellers:
            if rule.keeps_from(traveller.vm, traveller.bound_for, hosts):
                rule = replace(rule, vms=rule.vms - {traveller.vm})
        if not rule.is_void:
            yield Wanted(stem, rule)
