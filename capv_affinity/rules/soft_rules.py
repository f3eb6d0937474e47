"""Builds non-mandatory DRS rules for preferred anti-affinity and spread on the host key.

vCenter may refuse a power-on even for such a rule, so each rule must have fewer VMs than there are hosts. Layer i holds
the i-th VM of each host, and is split if it would leave no spare host. Seven VMs placed 3, 2, 2 on three of four hosts
get the rules {a1, b1, c1} and {a2, b2, c2}.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from math import ceil

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules import kinship, naming
from capv_affinity.rules.model import RuleMember, Wanted
from capv_affinity.scheduler.constraints import Constraints, Identity, Term
from capv_affinity.scheduler.scores import SPREAD_WEIGHT
from capv_affinity.scheduler.topology import HOSTNAME


def keep_spread(rule_members: Sequence[RuleMember], hosts: Collection[str]) -> Iterator[Wanted]:
    by_term: dict[Term, list[RuleMember]] = defaultdict(list)
    for replicas in kinship.replicas(rule_members):
        if term := layered_term(replicas[0].constraints, replicas[0].identity):
            by_term[term] += replicas

    hosts_among = cache(lambda eligible: len(eligible.intersection(hosts)))
    for term, members in sorted(by_term.items()):
        largest = min(map(hosts_among, {member.eligible for member in members})) - 1
        if largest < 2:
            continue
        layers: dict[int, list[str]] = defaultdict(list)
        seen: Counter[str] = Counter()
        for member in members:
            layers[seen[member.host]].append(member.vm)
            seen[member.host] += 1
        stem = naming.stem(term.peers, members[0].author, "spread")
        for layer in layers.values():
            parts = ceil(len(layer) / largest)
            for vms in (layer[part::parts] for part in range(parts)):
                if len(vms) > 1:
                    yield Wanted(stem, Rule("", RuleType.ANTI_AFFINITY, frozenset(vms), mandatory=False))


def layered_term(constraints: Constraints, identity: Identity) -> Term | None:
    """Return the VM's heaviest term that also selects the VM itself, since a rule separates all of its members."""
    weighted = [(-weight, term) for weight, term in constraints.preferences if weight < 0]
    weighted += [(SPREAD_WEIGHT + spread.required, spread.term) for spread in constraints.spreads]
    usable = [
        (weight, term)
        for weight, term in weighted
        if term.key == HOSTNAME and term.peers.include(identity) and term not in constraints.apart
    ]
    return max(usable)[1] if usable else None
