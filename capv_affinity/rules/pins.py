"""Builds VM-host rules for what DRS does not know about: host labels, and domains such as racks.

A VM is added to a rule only if the rule includes its current host. A VM that was moved away stays in its rule, so that
DRS brings it back. After a host's tags change, both groups of a rule are updated in one batch.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules import kinship, naming
from capv_affinity.rules.model import RuleMember, Wanted
from capv_affinity.scheduler.constraints import Constraints, HostTerms, Peers, TermIndex
from capv_affinity.scheduler.selectors import Labels, Requirement
from capv_affinity.scheduler.topology import CLUSTERNAME, DATACENTER, TAG_PREFIX, ZONE


class _Pin(NamedTuple):
    terms: tuple[HostTerms, ...]
    mandatory: bool
    is_domain: bool = False

    def admits(self, labels: Labels) -> bool:
        return all(terms.admit(labels) for terms in self.terms)


class Required(NamedTuple):
    """The required terms of all VMs in the vCenter. They also constrain the VMs that they select."""

    apart: TermIndex
    together: TermIndex

    @classmethod
    def of(cls, rule_members: Iterable[RuleMember]) -> "Required":
        declared = [constraints for constraints, _ in groupby(rule_member.constraints for rule_member in rule_members)]
        return cls(
            TermIndex(term for constraints in declared for term in constraints.apart),
            TermIndex(term for constraints in declared for term in constraints.together),
        )


def pin(
    rule_members: Sequence[RuleMember], hosts: Mapping[str, Labels], required: Required, ours: Collection[Rule]
) -> Iterator[Wanted]:
    groups: dict[tuple[Peers, _Pin], list[RuleMember]] = defaultdict(list)
    for replicas in kinship.replicas(rule_members):
        constraints = replicas[0].constraints
        pool, keys = replicas[0].identity.own_pool, list(_keys(replicas[0], required))
        if constraints.host_terms or constraints.host_preferences:
            for rule_member in replicas:
                for found in _by_host_affinity(constraints, hosts[rule_member.home or rule_member.host]):
                    groups[pool, found].append(rule_member)
        for key, mandatory, may_lack in keys:
            for rule_member in replicas:
                if (value := hosts[rule_member.home or rule_member.host].get(key)) is not None or may_lack:
                    groups[pool, _to_domain(key, value, mandatory)].append(rule_member)

    admitted = {
        found: frozenset(host for host, labels in hosts.items() if found.admits(labels))
        for found in {found for _, found in groups}
    }
    pinned = {(naming.stem_of(rule.name), vm): rule.hosts for rule in ours if rule.enabled for vm in rule.vms}
    for (pool, found), members in sorted(groups.items()):
        allowed, stem = admitted[found], naming.stem(pool, members[0].author, "pin", found)
        vms = frozenset(m.vm for m in members if m.host in allowed or _stays(m, pinned.get((stem, m.vm)), allowed))
        if not (found.is_domain and len(allowed) == len(hosts)):  # DRS never leaves the compute cluster
            yield Wanted(stem, Rule("", RuleType.VM_HOST, vms, allowed, found.mandatory))


def _stays(rule_member: RuleMember, pinned_to: frozenset[str] | None, allowed: frozenset[str]) -> bool:
    """Return whether a VM stays in a rule that it violates: yes if it was moved, no if its host's tags changed."""
    return rule_member.running and bool(allowed) and pinned_to is not None and rule_member.host not in pinned_to


def _by_host_affinity(constraints: Constraints, labels: Labels) -> Iterator[_Pin]:
    pins = [_Pin(constraints.host_terms, mandatory=True)]
    if granted := [preference for preference in constraints.host_preferences if preference.terms.admit(labels)]:
        pins.append(_Pin((*constraints.host_terms, max(granted).terms), mandatory=False))
    for found in pins:
        if found.admits(labels) and any(terms.keys() - {CLUSTERNAME, DATACENTER} for terms in found.terms):
            yield found


def _keys(rule_member: RuleMember, required: Required) -> Iterator[tuple[str, bool, bool]]:
    """Yield (key, mandatory, may_lack) for each topology key whose domain the VM must stay in.

    `may_lack` allows a host without the key, for a VM that others only avoid. DRS must keep it out of their domains.
    """
    constraints = rule_member.constraints
    keys = {term.key: False for weight, term in constraints.preferences if weight < 0}
    keys |= {spread.term.key: False for spread in constraints.spreads}
    keys |= dict.fromkeys(constraints.group.preferred if constraints.group else (), False)
    needed = {term.key for term in constraints.required_terms()}
    avoided = {term.key for term in required.apart.about(rule_member.identity)}
    keys |= dict.fromkeys(
        (*needed, *avoided, *(term.key for term in required.together.about(rule_member.identity))), True
    )
    for key, mandatory in keys.items():
        # CAPV keeps a VM in its failure domain itself.
        if key.startswith(TAG_PREFIX) or (key == ZONE and not rule_member.has_failure_domain):
            yield key, mandatory, key in avoided - needed


@lru_cache(maxsize=1024)
def _to_domain(key: str, value: str | None, mandatory: bool) -> _Pin:
    requirement = Requirement(key, "DoesNotExist") if value is None else Requirement(key, "In", (value,))
    return _Pin((HostTerms(((requirement,),)),), mandatory, is_domain=True)
