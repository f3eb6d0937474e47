"""Required affinity on the host key, as rules. Only VMs that already share a host are tied."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.rules import naming
from capv_affinity.rules.model import Resident, Wanted
from capv_affinity.scheduler.constraints import Peers
from capv_affinity.scheduler.topology import HOSTNAME


def keep_together(residents: Sequence[Resident], ours: Collection[Rule]) -> Iterator[Wanted]:
    """VMs that match each other get one rule. A follower is tied to one anchor: tied to every match, it would tie
    those to each other as well."""
    if not any(resident.constraints.together or resident.constraints.group for resident in residents):
        return
    by_host: dict[str, list[Resident]] = defaultdict(list)
    for resident in residents:
        if not resident.leaving:
            by_host[resident.host].append(resident)
    tied = {rule.vms for rule in ours if rule.type is RuleType.AFFINITY}

    for neighbours in by_host.values():
        seekers: dict[tuple[Peers, ...], list[Resident]] = defaultdict(list)
        for resident in neighbours:
            for sought in _sought_by(resident):
                seekers[sought].append(resident)
        for sought, owners in sorted(seekers.items()):
            stem = naming.stem(sought[0], owners[0].endpoint, "together", sought[1:])
            anchors = [other.vm for other in neighbours if all(peers.include(other.identity) for peers in sought)]
            mutual = frozenset(owner.vm for owner in owners if owner.vm in anchors)
            if len(mutual) > 1:
                yield Wanted(stem, Rule("", RuleType.AFFINITY, mutual))
            for follower in (owner.vm for owner in owners if len(mutual) < 2 or owner.vm not in mutual):
                if pairs := [frozenset((follower, anchor)) for anchor in anchors if anchor != follower]:
                    pair = next((pair for pair in pairs if pair in tied), pairs[0])
                    yield Wanted(stem, Rule("", RuleType.AFFINITY, pair))


def _sought_by(resident: Resident) -> Iterator[tuple[Peers, ...]]:
    """What a VM on its host has to match."""
    together, group = resident.constraints.together, resident.constraints.group
    if any(term.key == HOSTNAME for term in together):
        yield tuple(dict.fromkeys(term.peers for term in together))
    if group and HOSTNAME in group.required:
        yield (group.members,)
