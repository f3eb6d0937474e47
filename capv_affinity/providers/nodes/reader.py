"""Builds a `Machine` from each Node. Its vCenter, VM and hardware are unknown until `search` has found the VM."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.objects import (
    Handle,
    Json,
    Objects,
    Ref,
    annotations_of,
    condition_of,
    is_deleting,
    labels_of,
    name_of,
    uid_of,
)
from capv_affinity.api.times import created
from capv_affinity.model.hardware import Hardware
from capv_affinity.model.location import WIDE_KEYS, Location, Reach
from capv_affinity.model.machine import Cluster, Machine, NodeLabels, VmLookup
from capv_affinity.model.peers import is_tag
from capv_affinity.policy.declarations import Declarations, Declared
from capv_affinity.policy.disruption import is_not_to_be_disrupted
from capv_affinity.policy.effective_policy import EffectivePolicy
from capv_affinity.policy.node_labels import selectable_labels
from capv_affinity.providers.nodes import node_names
from capv_affinity.providers.nodes.pools import Pools
from capv_affinity.providers.nodes.support import read_policy, refusals_of, reworded
from capv_affinity.scheduler.constraints import Identity

_UNSEARCHED = Condition(Reason.VCENTER_UNAVAILABLE, "no vCenter has been read yet", passing=True)


class Installation(NamedTuple):
    namespace: str
    cluster: str
    pool_label: str

    @property
    def repair_log(self) -> Ref:
        return Ref(node_names.CONFIG_MAP, self.namespace, node_names.REPAIR_LOG)


def read_machines(
    objects: Objects, installation: Installation, *, observing: bool, stands_back: bool = False
) -> list[Machine]:
    """Return a Machine for each Node, in the order of `objects.all`. With `stands_back`, only labels are kept up.

    The caller applies `with_terms_of_peers`, once it knows which Nodes are left alone.
    """
    nodes, declarations = objects.all(names.NODE), Declarations(objects, read_policy)
    pools, cluster = Pools(nodes, installation.pool_label), _read_cluster(objects, installation.repair_log)
    all_declared = [_without_what_cannot_work(declarations.of(_declaring_part(node)), node) for node in nodes]
    used_labels = set(
        _labels_in_terms(
            layer for declared in {id(each): each for each in all_declared}.values() for layer in declared.layers
        )
    )
    policies: dict[Hashable, EffectivePolicy] = {}
    machines, is_passive = [], observing or stands_back
    for node, declared in zip(nodes, all_declared, strict=True):
        # Every Node has a hostname label of its own. Without the labels that no term uses, a pool shares one policy.
        labels = {name: value for name, value in selectable_labels(node).items() if name in used_labels}
        role, pool, annotations = pools.role_of(node), pools.pool_of(node), annotations_of(node)
        key = id(declared), role, pool, frozenset(labels.items())
        if key not in policies:
            identity = Identity(installation.namespace, installation.cluster, pool, labels)
            policies[key] = EffectivePolicy.of(declared.layers, identity, 0, one_by_one=False, observing=is_passive)
        policy = policies[key]
        is_wide = bool(policy.keys & WIDE_KEYS)
        machine = Machine(
            key=f"{installation.namespace}/{name_of(node)}",
            handle=Handle.of(node),
            declared=declared,
            effective_policy=policy,
            access=_UNSEARCHED,
            hardware=Hardware(),
            reach=Reach(Location(), (Location(),), crosses_clusters=is_wide),
            vm_lookup=VmLookup(),
            vm_object=Ref.to(node),
            governed=declared.applies,
            is_managed=policy.acts or (declared.is_invalid and not is_passive),
            uses_tags=any(map(is_tag, policy.reported_keys)),
            role=role,
            cluster=cluster,
            obstacle=declared.obstacle,
            created=created(node),
            has_booted=True,
            is_provisioned=True,
            is_ready=condition_of(node, "Ready").get("status") == "True",
            is_deleting=is_deleting(node),
            yielded_from=annotations.get(names.YIELDED, ""),
            do_not_disrupt=is_not_to_be_disrupted(node),
            node_labels=None if observing else _read_node_labels(node, declared),
            may_have_devices=declared.applies,
        )
        machines.append(machine)
    return machines


def _declaring_part(node: Json) -> Json:
    """Return the Node without what would lead to the declarations of an owner."""
    labels = {name: value for name, value in labels_of(node).items() if name != names.ETCD_CLUSTER}
    return node | {"metadata": node["metadata"] | {"labels": labels, "ownerReferences": None}}


def _without_what_cannot_work(declared: Declared, node: Json) -> Declared:
    """Refuse the Node's own annotation if need be. `read_policy` has already done so for the policies."""
    if names.DECLARATION not in annotations_of(node):
        return declared
    if declared.obstacle:
        declared = replace(declared, obstacle=replace(declared.obstacle, message=reworded(declared.obstacle.message)))
    refusals = {layer: list(refusals_of(layer)) for layer in declared.layers}
    if not any(refusals.values()):
        return declared
    causes = "; ".join(refusal for each in refusals.values() for refusal in each)
    obstacle = Condition(Reason.INVALID_DECLARATION, f"Node {name_of(node)}: annotation {names.DECLARATION}: {causes}")
    return replace(declared, layers=tuple(layer for layer in refusals if not refusals[layer]), obstacle=obstacle)


def _labels_in_terms(layers: Iterable[Declaration]) -> Iterator[str]:
    for layer in layers:
        kinds = layer.vm_anti_affinity, layer.vm_affinity
        terms = [term for kind in kinds for term in (*kind.required, *(p.vm_affinity_term for p in kind.preferred))]
        for term in terms:
            yield from term.mismatch_label_keys
        for choice in (*terms, *layer.topology_spread_constraints):
            yield from choice.match_label_keys
            if selector := choice.label_selector:
                yield from selector.match_labels
                yield from (expression.key for expression in selector.match_expressions)


def _read_cluster(objects: Objects, log: Ref) -> Cluster:
    identity = uid_of(objects.get(names.NAMESPACE, "", node_names.IDENTITY_NAMESPACE))
    config_map = objects.get(*log)
    handle = Handle.of(config_map) if config_map else Handle(log, "v1", "", None)
    repairs = annotations_of(config_map).get(names.REPAIRS, "[]")
    return Cluster(handle, is_paused=False, endpoint=identity, repair_log=repairs, is_stand_in=True)


def _read_node_labels(node: Json, declared: Declared) -> NodeLabels | None:
    present = {name: value for name, value in labels_of(node).items() if name.startswith(names.NODE_LABEL_PREFIX)}
    if not present and not declared.node_label_keys:
        return None
    copied = annotations_of(node).get(node_names.LABELS_FROM_MACHINE, "").split(",")
    return NodeLabels(declared.node_label_keys, present, frozenset(copied))
