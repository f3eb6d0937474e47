"""The changes that one compute cluster needs, within the rules that are ours to change."""

from collections.abc import Collection, Iterable, Set

from capv_affinity.inventory.model import RULE_PREFIX, ComputeCluster, Drs, Rule
from capv_affinity.rules.apart import keep_apart
from capv_affinity.rules.diff import diff
from capv_affinity.rules.model import Change, Resident
from capv_affinity.rules.naming import stem_of


def changes_for(
    compute_cluster: ComputeCluster,
    hosts: Collection[str],
    residents: Iterable[Resident],
    known: Set[str],
    frozen: Set[str],
) -> list[Change]:
    """`known` are the VMs of all our Machines. Rules that name a `frozen` one are left as they are."""
    if not compute_cluster.readable:
        return []
    prefixed = [rule for rule in compute_cluster.rules if rule.name.startswith(RULE_PREFIX)]
    ours = [rule for rule in prefixed if rule.vms & known]
    kept = [rule for rule in ours if rule.vms & frozen and not rule.is_void]
    wanted = []
    if compute_cluster.drs is not Drs.DISABLED:
        ordered = sorted(residents, key=lambda resident: (resident.identity.namespace, resident.name))
        wanted = [w for w in keep_apart(ordered, hosts, ours, kept) if not w.rule.vms <= frozen]
    stems = {stem for stem, _ in wanted}

    def is_editable(rule: Rule) -> bool:
        # A rule with VMs that we do not know is another management cluster's, unless it has the very name that we
        # would give it: then somebody added a VM to ours, or a member's Machine is gone a moment before its VM.
        mine = rule.vms <= known or (rule in ours and stem_of(rule.name) in stems)
        return rule.is_void or (mine and rule not in kept)

    return diff(wanted, [*filter(is_editable, prefixed)], {rule.name for rule in compute_cluster.rules})
