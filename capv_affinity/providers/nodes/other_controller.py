"""Detects that capv-affinity in a management cluster governs this cluster's VMs too.

That controller can do more, as it also places new VMs, so this one stands back: it removes its own rules, moves nothing
and only reports. It does so for the whole cluster, because terms link pools and repairs take turns across them.
"""

from collections.abc import Iterable, Mapping, Sequence

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.objects import Json, annotations_of, name_of
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.sessions import Access
from capv_affinity.providers.nodes import node_names
from capv_affinity.providers.nodes.search import Result, is_name
from capv_affinity.rules.naming import mark_of


def governed_elsewhere(
    nodes: Sequence[Json], results: Iterable[Result], inventories: Mapping[Access, Inventory]
) -> Condition | None:
    """Return what every Placement should say if there is evidence of the other controller."""
    close = (result for result in results if len(result.matches) == 1 or not is_name(result.clue))
    vms = {(match.access, match.vm.id) for result in close for match in result.matches}
    rules = (
        rule.name
        for access, inventory in inventories.items()
        for compute_cluster in inventory.compute_clusters.values()
        for rule in compute_cluster.rules
        if rule.has_our_prefix and not rule.is_void and mark_of(rule) != node_names.RULE_MARK
        if any((access, vm) in vms for vm in rule.vms)
    )
    if rule := min(rules, default=None):
        evidence = f"its DRS rule {rule}"
    elif node := next((node for node in nodes if names.MAY_MOVE in annotations_of(node)), None):
        evidence = f"the annotation {names.MAY_MOVE} of Node {name_of(node)}"
    else:
        return None
    message = (
        f"capv-affinity in a management cluster governs this cluster's VMs (see {evidence}), "
        "so this installation keeps no rules and moves nothing. Declare the placement in only one of the two"
    )
    return Condition(Reason.GOVERNED_ELSEWHERE, message)
