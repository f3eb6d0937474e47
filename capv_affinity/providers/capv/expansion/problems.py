"""Finds the invalid declarations and rollout strategies in the input, including those that apply to no Machine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from pydantic.alias_generators import to_snake

from capv_affinity.api import names, owners
from capv_affinity.api.declaration import Declaration, parse_annotation
from capv_affinity.api.documents import load_documents
from capv_affinity.api.findings import Code, Finding
from capv_affinity.api.model import FieldPath, InvalidError
from capv_affinity.api.objects import Json, Objects, Ref, dig, labels_of
from capv_affinity.api.rollouts import fault_of_entry, rollout_of, topology_entry
from capv_affinity.plan.fleet import Problem
from capv_affinity.policy.declarations import TEMPLATES, problems_in
from capv_affinity.policy.policies import SPECS, Policy
from capv_affinity.providers.capv import capv_names

_IDLE_UNDER: dict[str, dict[str, tuple[str, ...]]] = {
    "PlaceOnly": {"maintenance": ("Hold",), "repair": ("None",), "rebalance": ("None",)},
    "Observe": dict.fromkeys(("surge", "maintenance", "repair", "nodeLabels", "computeClusters", "datastores"), ())
    | dict.fromkeys(("evacuation", "rebalance", "disruptionWindows"), ()),
}
"""The fields that each mode ignores, with the values that still count: they forbid what another declaration allows."""


def find_problems(given: Mapping[Ref, Json]) -> list[Problem]:
    problems = [
        Problem(ref, str(mistake), (*path, *mistake.path))
        for ref, obj in given.items()
        for path, part in _declaring_parts(ref, obj)
        for error in problems_in({"apiVersion": obj["apiVersion"], "kind": obj["kind"]} | part)
        for mistake in _one_by_one(error, ref, part) or [error]
    ]
    return sorted(problems, key=lambda problem: (problem.ref, problem.message))


def _one_by_one(error: InvalidError, ref: Ref, part: Json) -> list[InvalidError]:
    """Return an error for each invalid field of the declaration that `error` is about, if it has fields."""
    if ref.kind in SPECS:
        return SPECS[ref.kind].mistakes(part.get("spec"), "spec")
    if names.DECLARATION not in error.path:
        return []
    path = error.path[: error.path.index(names.DECLARATION) + 1]
    try:
        (document,) = filter(None, load_documents(dig(part, *map(str, path))))
    except ValueError:
        return []
    mistakes = Declaration.mistakes(document)
    return [InvalidError(f"annotation {names.DECLARATION}: {each}", (*path, *each.path)) for each in mistakes]


def misplaced_declarations(given: Mapping[Ref, Json]) -> Iterator[Finding]:
    """Yield a warning for each declaration, or field of one, that is written where it has no effect."""
    for ref, obj in given.items():
        if any(dig(obj, *path, "metadata", "labels", names.DECLARATION) for path in TEMPLATES):
            text = f"{names.DECLARATION} has no effect as a label; make it an annotation"
            yield Finding.about(ref, Code.MISPLACED_DECLARATION, text, "label")
        if any(map(_annotation_of, _ignored_parts(ref, obj))):
            text = f"the annotation {names.DECLARATION} has no effect here; put it on what owns the Machines"
            yield Finding.about(ref, Code.MISPLACED_DECLARATION, text, "annotation")
        for declaration in _declarations(ref, obj):
            yield from _idle_fields(ref, declaration)


def refused_strategies(objects: Objects) -> Iterator[Finding]:
    """Yield a warning for each rollout strategy that Cluster API's webhooks refuse, about the object to edit."""
    for ref, where, fault in _strategy_faults(objects):
        if fault and "${" not in fault:
            what = f"the rollout strategy of {where}" if where else "its rollout strategy"
            yield Finding.about(ref, Code.STRATEGY_REFUSED, f"Cluster API refuses {what}: {fault}", where)


def _strategy_faults(objects: Objects) -> Iterator[tuple[Ref, str, str]]:
    for owner in (*objects.all(names.MACHINE_DEPLOYMENT), *objects.all(owners.KUBEADM_CONTROL_PLANE)):
        ref, rollout = Ref.to(owner), rollout_of(owner)
        if rollout.source:
            ref = Ref(names.CLUSTER, ref.namespace, labels_of(owner)[names.CLUSTER_NAME])
        yield ref, rollout.source, rollout.fault
    for cluster in objects.all(names.CLUSTER):  # Without its class, a topology has not been expanded.
        for entry in dig(cluster, "spec", "topology", "workers", "machineDeployments") or ():
            ref = Ref.to(cluster)
            yield ref, topology_entry(ref.name, entry["name"]), fault_of_entry(entry, is_final=True)
    for cluster_class in objects.all(owners.CLUSTER_CLASS):
        for entry in dig(cluster_class, "spec", "workers", "machineDeployments") or ():
            yield Ref.to(cluster_class), f"the class {entry.get('class')}", fault_of_entry(entry, is_final=False)


def has_own_declaration(obj: Json) -> bool:
    """Return whether the object has the annotation, and has no owner that Cluster API may have copied it from."""
    return not dig(obj, "metadata", "ownerReferences") and any(_annotation_of(dig(obj, *path)) for path in TEMPLATES)


def on_unsupported_kind(ref: Ref) -> Finding:
    text = (
        f"the annotation {names.DECLARATION} has no effect, because this {ref.kind.name} of "
        f"{ref.kind.group or 'the core API group'} owns no Cluster API Machine on vSphere"
    )
    return Finding.about(ref, Code.MISPLACED_DECLARATION, text, "kind")


def _annotation_of(part: object) -> object:
    return dig(part, "metadata", "annotations", names.DECLARATION)


def _ignored_parts(ref: Ref, obj: Json) -> Sequence[object]:
    """Return the parts of the object that can have annotations, but whose annotations reach no Machine."""
    if ref.kind in (names.CLUSTER, owners.CLUSTER_CLASS):
        pools = dig(obj, "spec", *(("topology",) if ref.kind == names.CLUSTER else ()), "workers", "machinePools")
        return [obj, *pools] if isinstance(pools, list) else [obj]
    if ref.kind in (capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM):
        return [obj] if has_own_declaration(obj) else []
    if ref.kind.group == capv_names.INFRASTRUCTURE_GROUP:
        return [obj, dig(obj, "spec", "template")]
    is_ignored = ref.kind == names.NAMESPACE or ref.kind.group == names.GROUP
    return [obj] if is_ignored or ref.kind.name.endswith("ControlPlaneTemplate") else []


def _declarations(ref: Ref, obj: Json) -> Iterator[Declaration]:
    """Yield the object's valid declarations that may have idle fields, except copies that Cluster API made."""
    if ref.kind in SPECS:
        if isinstance(declaration := Policy.read(obj).declaration, Declaration):
            yield declaration
    elif ref.kind == names.MACHINE and "mode" not in str(_annotation_of(obj)):
        return  # There may be very many Machines, and only a mode makes a field idle.
    elif ref.kind not in (names.MACHINE, names.MACHINE_SET) or has_own_declaration(obj):
        for _, part in _declaring_parts(ref, obj):
            for text in filter(None, (_annotation_of(dig(part, *path)) for path in TEMPLATES)):
                with suppress(InvalidError):
                    yield parse_annotation(str(text))


def _idle_fields(ref: Ref, declaration: Declaration) -> Iterator[Finding]:
    for field, still_count in _IDLE_UNDER.get(declaration.mode, {}).items():
        value = getattr(declaration, to_snake(field))
        is_set = value is not None if field == "evacuation" else bool(value)  # `evacuation: []` forbids every way.
        if is_set and value not in still_count:
            name = f"{field}: {value}" if isinstance(value, str) else field
            yield Finding.about(
                ref, Code.INEFFECTIVE_FIELD, f"{name} has no effect under mode: {declaration.mode}", field
            )


def _declaring_parts(ref: Ref, obj: Json) -> Iterator[tuple[FieldPath, Json]]:
    """Yield each part of the object that can hold a declaration, with its path. Each is shaped like an owner."""
    if ref.kind in (names.CLUSTER, owners.CLUSTER_CLASS):
        root = ("spec", "topology") if ref.kind == names.CLUSTER else ("spec",)
        yield (*root, "controlPlane"), {"metadata": dig(obj, *root, "controlPlane", "metadata")}
        for index, worker in enumerate(dig(obj, *root, "workers", "machineDeployments") or ()):
            path = (*root, "workers", "machineDeployments", index)
            yield path, {"metadata": worker.get("metadata")}
            if ref.kind == owners.CLUSTER_CLASS:
                yield (*path, "template"), {"metadata": dig(worker, "template", "metadata")}
    elif ref.kind.name.endswith("ControlPlaneTemplate"):
        template = dig(obj, "spec", "template") or {}
        yield ("spec", "template"), {"metadata": template.get("metadata"), "spec": template.get("spec")}
    elif ref.kind.group != capv_names.INFRASTRUCTURE_GROUP and ref.kind != names.NAMESPACE:
        yield (), obj
