"""Builds DRS rules for required anti-affinity on the host key. They separate exactly the pairs that must be apart."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations, islice

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules import kinship, naming
from capv_affinity.rules.cover import Pairs, cliques, members
from capv_affinity.rules.model import RuleMember, Wanted
from capv_affinity.rules.split import split_hosts
from capv_affinity.scheduler.constraints import Term, TermIndex
from capv_affinity.scheduler.topology import HOSTNAME

MAX_RULES_PER_TERM = 32


def keep_apart(
    rule_members: Sequence[RuleMember], hosts: Collection[str], ours: Collection[Rule], frozen: Collection[Rule]
) -> Iterator[Wanted]:
    """Yield the anti-affinity rules. `ours` are our existing rules; the `frozen` ones stay and are not duplicated."""
    parting: dict[str, list[Rule]] = defaultdict(list)
    for rule in ours:
        for vm in rule.vms if rule.type is RuleType.ANTI_AFFINITY and rule.enabled and rule.may_be_mandatory else ():
            parting[vm].append(rule)
    for rivals in kinship.rivals(rule_members, HOSTNAME):
        bit = {rival.vm: 1 << index for index, rival in enumerate(rivals)}
        live = {rule for vm in bit for rule in parting.get(vm, ())}
        parted = {rule: sum(bit.get(vm, 0) for vm in rule.vms) for rule in live}
        yield from _cover(rivals, hosts, ours, [*parted.values()], [parted[rule] for rule in live if rule in frozen])


def _cover(
    rule_members: Sequence[RuleMember],
    hosts: Collection[str],
    ours: Collection[Rule],
    parted: list[int],
    frozen: list[int],
) -> Iterator[Wanted]:
    terms = _sides_of_terms(rule_members)
    to_part = _pairs_to_part(rule_members, terms.values(), parted)
    uncovered = to_part.copy()
    for clique in frozen:
        uncovered.discard(clique, clique)

    for term, (owners, matches) in terms.items():
        author = rule_members[next(members(owners))].author
        left = uncovered.copy()
        found = list(islice(cliques(owners, matches, to_part, left), MAX_RULES_PER_TERM + 1))
        if len(found) > MAX_RULES_PER_TERM:
            yield from _split(term, author, rule_members, (owners, matches), hosts, ours, uncovered)
            found = list(cliques(owners, matches, to_part, uncovered))
        else:
            uncovered = left
        stem = naming.stem(term.peers, author, "apart")
        for clique in found:
            yield Wanted(stem, Rule("", RuleType.ANTI_AFFINITY, frozenset(rule_members[i].vm for i in members(clique))))


def _sides_of_terms(rule_members: Sequence[RuleMember]) -> dict[Term, tuple[int, int]]:
    """Return two bit masks for each term: the VMs that declare the term, and the VMs that it selects."""
    owners: dict[Term, int] = defaultdict(int)
    matches: dict[Term, int] = defaultdict(int)
    for index, rule_member in enumerate(rule_members):
        for term in rule_member.constraints.apart:
            if term.key == HOSTNAME:
                owners[term] |= 1 << index
    terms, start = TermIndex(owners), 0
    for replicas in kinship.replicas(rule_members):
        for term in terms.about(replicas[0].identity):
            matches[term] |= ((1 << len(replicas)) - 1) << start
        start += len(replicas)
    return {term: (owners[term], matches[term]) for term in sorted(owners)}


def _pairs_to_part(rule_members: Sequence[RuleMember], terms: Iterable[tuple[int, int]], parted: list[int]) -> Pairs:
    """Return the pairs of VMs to separate. VMs on one host are left out, since their rule would be violated at once,
    unless both run and a rule already separates them. A pair that shares under `surge` is always left out."""
    pairs = Pairs(len(rule_members))
    for owners, matches in terms:
        pairs.add(owners, matches)
    running = sum(rule_member.running << index for index, rule_member in enumerate(rule_members))
    together = Pairs(len(rule_members))
    for on_host in _by_host(rule_members).values():
        if on_host.bit_count() > 1:
            together.add(on_host, on_host)
    for clique in parted:
        together.discard(clique & running, clique & running)
    by_name = {
        (rule_member.identity.namespace, rule_member.name): 1 << index for index, rule_member in enumerate(rule_members)
    }
    for index, rule_member in enumerate(rule_members):
        if rule_member.shares_with:
            together.add(1 << index, by_name.get((rule_member.identity.namespace, rule_member.shares_with), 0))
    pairs.partners = [wanted & ~shared for wanted, shared in zip(pairs.partners, together.partners, strict=True)]
    return pairs


def _split(
    term: Term,
    author: naming.Author,
    rule_members: Sequence[RuleMember],
    roles: tuple[int, int],
    hosts: Collection[str],
    ours: Collection[Rule],
    uncovered: Pairs,
) -> Iterator[Wanted]:
    owners, matches = roles
    sides = {"owners": owners & ~matches, "matches": matches & ~owners, "both": owners & matches}
    for on_host in _by_host(rule_members).values():
        if sum(bool(side & on_host) for side in sides.values()) > 1:  # already a violation; use VM-VM rules
            sides = {role: side & ~on_host for role, side in sides.items()}
    by_stem = {naming.split_stem(term.peers, author, role): side for role, side in sides.items() if side}
    if len(by_stem) < 2:
        return
    groups = {stem: [rule_members[index] for index in members(side)] for stem, side in by_stem.items()}
    shares = split_hosts(groups, hosts, {naming.stem_of(rule.name): rule.hosts for rule in ours})
    for stem, group in groups.items():
        yield Wanted(stem, Rule("", RuleType.VM_HOST, frozenset(rule_member.vm for rule_member in group), shares[stem]))
    for left, right in combinations(by_stem.values(), 2):
        uncovered.discard(left, right)


def _by_host(rule_members: Sequence[RuleMember]) -> dict[str, int]:
    on_host: dict[str, int] = defaultdict(int)
    for index, rule_member in enumerate(rule_members):
        on_host[rule_member.host] |= 1 << index
    return on_host
