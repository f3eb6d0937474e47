"""Selects the rules to remove when capv-affinity is uninstalled."""

from collections.abc import Iterable, Set

from capv_affinity.inventory.model import Rule
from capv_affinity.rules.naming import is_written_by


def sort_out(rules: Iterable[Rule], vms: Set[str], *, void: bool, mark: str = "") -> tuple[list[Rule], list[Rule]]:
    """Return two lists of rules with our prefix: those that cover only `vms`, and those that also cover other VMs.

    With `void`, the first list also has the rules with too few VMs left to have an effect or to show their owner.
    The rules of a provider with another `mark` are in neither.
    """
    prefixed = [rule for rule in rules if is_written_by(rule, mark)]
    ours = [rule for rule in prefixed if (rule.vms and rule.vms <= vms) or (void and rule.is_void)]
    return ours, [rule for rule in prefixed if rule.vms & vms and rule not in ours]
