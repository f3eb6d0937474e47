"""Warns of valid policies that do nothing, or less than their author expects, for this cluster's Nodes."""

from collections.abc import Iterator, Sequence

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.objects import Objects, Ref
from capv_affinity.model.machine import Machine
from capv_affinity.policy.disruption import DisruptionPolicy, Repair, Way
from capv_affinity.policy.node_labels import selectable_labels
from capv_affinity.policy.policies import Policy
from capv_affinity.providers.nodes.support import read_policy
from capv_affinity.scheduler.selectors import Labels, Selector, selects
from capv_affinity.terminal.words import some_of


def policy_warnings(objects: Objects, vms: Sequence[Machine]) -> Iterator[tuple[Ref, str]]:
    """`vms` are the Nodes that are not left alone. A step that skips the cluster sees no Node, and learns nothing."""
    nodes = [selectable_labels(node) for node in objects.all(names.NODE)]
    if not nodes:
        return
    for policy in map(read_policy, objects.all(names.GLOBAL_POLICY)):
        if not any(selects(policy.machines, labels) for labels in nodes):
            yield policy.ref, "; ".join(("machineSelector selects no Node", *_causes(policy.machines, nodes)))
        yield from ((policy.ref, text) for text in _idle_fields(policy, vms))


def _causes(selector: Selector, nodes: Sequence[Labels]) -> Iterator[str]:
    """Name each label that no Node has as the selector asks for it."""
    for requirement in selector:
        if requirement.operator not in ("In", "Exists") or any(map(requirement.matches, nodes)):
            continue
        key = requirement.key
        if values := {labels[key] for labels in nodes if key in labels}:
            present, wanted = (some_of([f'"{value}"' for value in each], 4) for each in (values, requirement.values))
            yield f"the label {key} has the value{'s' * (len(values) > 1)} {present}, not {wanted}"
        else:
            yield f"no Node has the label {key}"


def _idle_fields(policy: Policy, vms: Sequence[Machine]) -> Iterator[str]:
    declaration = policy.declaration
    if not isinstance(declaration, Declaration):
        return
    fields = [field for field in ("capacity", "datastores") if field in declaration.model_fields_set]
    if not fields:
        return
    if staying := [vm.name for vm in vms if policy.ref in vm.declared.policies and not _may_migrate(vm)]:
        for field in fields:
            yield (
                f"{field} applies only to migrations, and nothing may migrate {some_of(staying, 8)}; "
                "add repair: Migrate, rebalance: Migrate, evacuation: [Migrate] or maintenance: Yield, or remove it"
            )


def _may_migrate(machine: Machine) -> bool:
    """Judge by the declarations, because the effective policy is empty while the whole controller only observes."""
    disruption = DisruptionPolicy.of([layer for layer in machine.declared.layers if layer.mode != "Observe"])
    is_fixed = Repair.MIGRATE in (disruption.repair, disruption.rebalance)
    return is_fixed or disruption.yields or Way.MIGRATE in disruption.ways
