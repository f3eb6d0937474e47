"""Which rules go when we are uninstalled."""

from collections.abc import Iterable, Set

from capv_affinity.inventory.model import Rule


def sort_out(rules: Iterable[Rule], vms: Set[str], *, void: bool) -> tuple[list[Rule], list[Rule]]:
    """The rules with our prefix that cover only these VMs, and those that cover others as well.

    With `void`, the first take in those that have too few VMs left to mean anything, or to show whose they were.
    """
    prefixed = [rule for rule in rules if rule.has_our_prefix]
    ours = [rule for rule in prefixed if (rule.vms and rule.vms <= vms) or (void and rule.is_void)]
    return ours, [rule for rule in prefixed if rule.vms & vms and rule not in ours]
