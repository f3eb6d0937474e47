"""Builds DRS rules for required affinity on the host key.

A new rule only joins VMs that already share a host. Running VMs stay in their rule when one of them is moved (by HA, or
by the first of two migrations), because the rule makes DRS bring them together again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules import naming
from capv_affinity.rules.model import RuleMember, Wanted
from capv_affinity.scheduler.constraints import Peers
from capv_affinity.scheduler.topology import HOSTNAME

Seeker = tuple[str, str]
"""A rule's stem, and a VM whose affinity term the rule enforces."""


def keep_together(rule_members: Sequence[RuleMember], ours: Collection[Rule]) -> Iterator[Wanted]:
    if not any(rule_member.constraints.together or rule_member.constraints.group for rule_member in rule_members):
        return
    staying = [rule_member for rule_member in rule_members if not rule_member.leaving]
    by_host: dict[str, list[RuleMember]] = defaultdict(list)
    for rule_member in staying:
        by_host[rule_member.host].append(rule_member)
    existing = sorted((rule for rule in ours if rule.type is RuleType.AFFINITY), key=lambda rule: rule.name)
    tied = {rule.vms for rule in existing}
    fresh = [tie for neighbours in by_host.values() for tie in _ties(neighbours, tied)]
    satisfied = {(wanted.stem, vm) for wanted, seekers in fresh for vm in seekers}

    kept = [wanted for rule in existing if rule.enabled for wanted in _still_wanted(rule, staying, satisfied)]
    yield from dict.fromkeys(kept)
    for wanted, _ in fresh:
        if not any(wanted.stem == each.stem and wanted.rule.vms <= each.rule.vms for each in kept):
            yield wanted


def _still_wanted(rule: Rule, rule_members: Sequence[RuleMember], satisfied: Set[Seeker]) -> Iterator[Wanted]:
    """Yield what to keep of a rule whose VMs are on different hosts. A VM with a new peer on its host is dropped."""
    members = {
        rule_member.vm: rule_member
        for rule_member in rule_members
        if rule_member.vm in rule.vms and rule_member.running
    }
    if len({member.host for member in members.values()}) < 2:
        return
    for wanted, seekers in _ties(list(members.values()), {rule.vms}):
        is_broken = len({members[vm].host for vm in wanted.rule.vms}) > 1
        is_needed = len(seekers) > 1 or any((wanted.stem, vm) not in satisfied for vm in seekers)
        if wanted.stem == naming.stem_of(rule.name) and is_broken and is_needed:
            yield wanted


def _ties(neighbours: Sequence[RuleMember], tied: Set[frozenset[str]]) -> Iterator[tuple[Wanted, frozenset[str]]]:
    """Yield the affinity rules for VMs that share a host, each with the VMs whose term it enforces.

    VMs that select each other get one rule. Any other VM is joined to only one peer, so its peers stay independent.
    """
    seekers: dict[tuple[Peers, ...], list[RuleMember]] = defaultdict(list)
    for rule_member in neighbours:
        for sought in _sought_by(rule_member):
            seekers[sought].append(rule_member)
    for sought, owners in sorted(seekers.items()):
        stem = naming.stem(sought[0], owners[0].author, "together", sought[1:])
        anchors = [other.vm for other in neighbours if all(peers.include(other.identity) for peers in sought)]
        mutual = frozenset(owner.vm for owner in owners if owner.vm in anchors)
        if len(mutual) > 1:
            yield Wanted(stem, Rule("", RuleType.AFFINITY, mutual)), mutual
        for follower in (owner.vm for owner in owners if len(mutual) < 2 or owner.vm not in mutual):
            if pairs := [frozenset((follower, anchor)) for anchor in anchors if anchor != follower]:
                pair = next((pair for pair in pairs if pair in tied), pairs[0])
                yield Wanted(stem, Rule("", RuleType.AFFINITY, pair)), frozenset([follower])


def _sought_by(rule_member: RuleMember) -> Iterator[tuple[Peers, ...]]:
    """Yield each set of selectors that some VM on this VM's host must match."""
    together, group = rule_member.constraints.together, rule_member.constraints.group
    if any(term.key == HOSTNAME for term in together):
        yield tuple(dict.fromkeys(term.peers for term in together))
    if group and HOSTNAME in group.required:
        yield (group.members,)
