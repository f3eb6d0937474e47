"""VM-host rules, for what DRS cannot know: host labels, and domains such as racks.

A VM is only ever pinned to hosts that include its own. After a retag, both groups of a rule change in one batch.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules import naming
from capv_affinity.rules.model import Resident, Wanted
from capv_affinity.scheduler.constraints import HostTerms, Peers, TermIndex
from capv_affinity.scheduler.selectors import Labels, Requirement
from capv_affinity.scheduler.topology import CLUSTERNAME, DATACENTER, TAG_PREFIX, ZONE


class _Pin(NamedTuple):
    terms: tuple[HostTerms, ...]
    mandatory: bool
    is_domain: bool = False

    def admits(self, labels: Labels) -> bool:
        return all(terms.admit(labels) for terms in self.terms)


class Required(NamedTuple):
    """The terms of the whole vCenter that bind the VMs that they match."""

    apart: TermIndex
    together: TermIndex

    @classmethod
    def of(cls, residents: Iterable[Resident]) -> "Required":
        declared = {resident.constraints for resident in residents}
        return cls(
            TermIndex(term for constraints in declared for term in constraints.apart),
            TermIndex(term for constraints in declared for term in constraints.together),
        )


def pin(residents: Sequence[Resident], hosts: Mapping[str, Labels], required: Required) -> Iterator[Wanted]:
    groups: dict[tuple[Peers, _Pin], list[Resident]] = defaultdict(list)
    for resident in residents:
        labels = hosts[resident.host]
        for found in (*_by_host_affinity(resident, labels), *_by_domain(resident, labels, required)):
            groups[Peers(*resident.identity[:3]), found].append(resident)

    for (pool, found), members in sorted(groups.items()):
        allowed = frozenset(host for host, labels in hosts.items() if found.admits(labels))
        if not (found.is_domain and len(allowed) == len(hosts)):  # DRS does not leave its compute cluster anyway
            rule = Rule("", RuleType.VM_HOST, frozenset(member.vm for member in members), allowed, found.mandatory)
            yield Wanted(naming.stem(pool, members[0].endpoint, "pin", found), rule)


def _by_host_affinity(resident: Resident, labels: Labels) -> Iterator[_Pin]:
    constraints = resident.constraints
    pins = [_Pin(constraints.host_terms, mandatory=True)]
    if granted := [preference for preference in constraints.host_preferences if preference.terms.admit(labels)]:
        pins.append(_Pin((*constraints.host_terms, max(granted).terms), mandatory=False))
    for found in pins:
        if found.admits(labels) and any(terms.keys() - {CLUSTERNAME, DATACENTER} for terms in found.terms):
            yield found


def _by_domain(resident: Resident, labels: Labels, required: Required) -> Iterator[_Pin]:
    constraints = resident.constraints
    keys = {term.key: False for weight, term in constraints.preferences if weight < 0}
    keys |= {spread.term.key: False for spread in constraints.spreads}
    keys |= dict.fromkeys(constraints.group.preferred if constraints.group else (), False)
    needed = {term.key for term in constraints.required_terms()}
    avoided = {term.key for term in required.apart.about(resident.identity)}
    keys |= dict.fromkeys((*needed, *avoided, *(term.key for term in required.together.about(resident.identity))), True)
    for key, mandatory in keys.items():
        # CAPV keeps a VM in its failure domain itself.
        if not key.startswith(TAG_PREFIX) and (key != ZONE or resident.has_failure_domain):
            continue
        if key in labels:
            yield _Pin((HostTerms(((Requirement(key, "In", (labels[key],)),),)),), mandatory, is_domain=True)
        elif key in avoided - needed:  # it is rightly in no rack, and DRS must not bring it into one that avoids it
            yield _Pin((HostTerms(((Requirement(key, "DoesNotExist"),),)),), mandatory, is_domain=True)
