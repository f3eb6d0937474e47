"""The writes that remove what the controller has left in a cluster. What people have declared stays."""

from collections.abc import Iterator

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, Ref, annotations_of, labels_of, owner_of
from capv_affinity.model.actions import Verb, Write, delete
from capv_affinity.providers.nodes import node_names

_WRITTEN_ANNOTATIONS = (names.YIELDED, names.EVACUATION, names.REPAIRS)


def leftovers(objects: Objects) -> Iterator[Write]:
    for obj in (*objects.all(names.NODE), *objects.all(node_names.CONFIG_MAP)):
        labels, annotations = _our_labels(obj), [name for name in _WRITTEN_ANNOTATIONS if name in annotations_of(obj)]
        if labels or annotations:
            metadata = {"labels": dict.fromkeys(labels), "annotations": dict.fromkeys(annotations)}
            yield Write(f"remove {', '.join([*labels, *annotations])}", Verb.PATCH, Ref.to(obj), {"metadata": metadata})
    for placement in objects.all(names.PLACEMENT):
        if owner_of(placement, names.NODE):
            yield delete("delete it", placement)


def _our_labels(node: Json) -> list[str]:
    """Leave out the labels that Cluster API has copied from a Machine. Those are a management cluster's."""
    copied = annotations_of(node).get(node_names.LABELS_FROM_MACHINE, "").split(",")
    return sorted(name for name in labels_of(node) if name.startswith(names.NODE_LABEL_PREFIX) and name not in copied)
