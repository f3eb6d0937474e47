"""Collects every declaration that applies to a Machine: its own, its owners', and the policies that select it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition, Reason
from capv_affinity.api.declaration import Declaration, parse_annotation
from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import Json, Objects, Ref, dig, labels_of, mapping_at, namespace_of, owner_of
from capv_affinity.api.owners import ETCDADM_CLUSTER
from capv_affinity.policy.node_labels import node_label_keys, placing_part
from capv_affinity.policy.policies import SPECS, Policies, Policy, PolicyReader

# An object's own, a MachineSet's or MachineDeployment's template's, and a control plane's.
TEMPLATES = ((), ("spec", "template"), ("spec", "machineTemplate"))
_FIELDS = frozenset(field.alias for field in Declaration.model_fields.values())


@dataclass(frozen=True)
class Declared:
    layers: tuple[Declaration, ...] = ()
    """The declarations, without their `nodeLabels`. One that has nothing else is left out."""
    obstacle: Condition | None = None
    """Set when a layer is invalid or could not be read, so that `layers` may be incomplete; or when another Machine
    names the same VSphereMachine, so that they may not be all that counts."""
    owners: tuple[Ref, ...] = ()
    """The controlling owners, nearest first."""
    policies: tuple[Ref, ...] = ()
    is_disowned: bool = False
    """It is an old member of etcd that its owner has let go of, and will remove when the upgrade ends."""
    node_label_keys: frozenset[str] = frozenset()

    @property
    def is_invalid(self) -> bool:
        return self.obstacle is not None and self.obstacle.reason is Reason.INVALID_DECLARATION

    @property
    def applies(self) -> bool:
        return bool(self.layers) or self.is_invalid

    @property
    def is_made_one_by_one(self) -> bool:
        """A control plane, like an etcd cluster, creates a Machine only when the one before it runs."""
        return any(owner.kind.group != names.MACHINE.group for owner in self.owners)


Layer = Declaration | Condition


class Declarations:
    def __init__(self, objects: Objects, read_policy: PolicyReader = Policy.read) -> None:
        self._objects = objects
        self._policies = Policies(objects, read_policy)
        self._inherited: dict[Ref, tuple[list[Layer], tuple[Ref, ...]]] = {}
        self._sums: dict[tuple[object, ...], tuple[list[Layer], Declared]] = {}

    def of(self, machine: Json) -> Declared:
        """Replicas get the very same object."""
        former_owner = None if (owner := owner_of(machine)) else self._former_owner(machine)
        owner = owner or former_owner
        inherited, owners = self._from_owner(owner) if owner else ([], ())
        # Cluster API copies annotations downwards. Owners come first, so that an error names what has to be edited.
        found = [*inherited, *_inline_layers(machine)]
        policies = []
        for policy in self._policies.selecting(machine):
            if isinstance(policy, Ref):
                found.append(Condition.missing(policy))
            else:
                found.append(_layer(policy.ref, policy.declaration))
                policies.append(policy.ref)
        key = (owners, former_owner, *policies, *map(id, found))
        if key not in self._sums:
            declared = replace(_add_up(found, owners, tuple(policies)), is_disowned=former_owner is not None)
            self._sums[key] = found, declared  # `found` keeps those ids taken
        return self._sums[key][1]

    def _former_owner(self, machine: Json) -> Ref | None:
        """To upgrade, EKS Anywhere's etcd controller takes the owner off an old Machine, which goes on running until
        as many new ones exist. Its label still says which etcd it belongs to."""
        etcd = labels_of(machine).get(names.ETCD_CLUSTER)
        if etcd is None:
            return None
        named = Ref(ETCDADM_CLUSTER, namespace_of(machine), etcd)
        return named if self._objects.get(*named) else self._etcd_owners.get(_etcd_of(machine))

    @cached_property
    def _etcd_owners(self) -> dict[tuple[object, ...], Ref]:
        members = (machine for machine in self._objects.all(names.MACHINE) if names.ETCD_CLUSTER in labels_of(machine))
        return {_etcd_of(member): owner for member in members if (owner := owner_of(member))}

    def _from_owner(self, ref: Ref) -> tuple[list[Layer], tuple[Ref, ...]]:
        if ref not in self._inherited:
            layers: list[Layer]
            owners: tuple[Ref, ...] = (ref,) if ref.kind != names.CLUSTER else ()
            if unknown := self._objects.unknown.get(ref.kind):
                layers = [Condition.unknown(Reason.KUBERNETES_UNREADABLE, unknown)]
            elif (owner := self._objects.get(*ref)) is None:
                layers = [Condition.missing(ref)]
            elif ref.kind == names.MACHINE_SET and (deployment := owner_of(owner, names.MACHINE_DEPLOYMENT)):
                above, _ = self._from_owner(deployment)
                layers, owners = [*above, *_inline_layers(owner)], (ref, deployment)
            else:
                layers = _inline_layers(owner) if owners else []
            self._inherited[ref] = layers, owners
        return self._inherited[ref]


def _etcd_of(machine: Json) -> tuple[object, ...]:
    return namespace_of(machine), dig(machine, "spec", "clusterName"), labels_of(machine).get(names.ETCD_CLUSTER)


def owner_kinds(machine: Json) -> Iterator[names.Kind]:
    """The kinds that have to be read to know what the Machine's owner declares."""
    if owner := owner_of(machine):
        yield owner.kind
    elif names.ETCD_CLUSTER in labels_of(machine):
        yield ETCDADM_CLUSTER


def problems_in(obj: Json) -> list[InvalidError]:
    """What is wrong with the declarations of one policy, Machine or owner."""
    found = [Policy.read(obj).declaration] if Ref.to(obj).kind in SPECS else _inline(obj)
    return [problem for problem in found if isinstance(problem, InvalidError)]


def _add_up(found: list[Layer], owners: tuple[Ref, ...], policies: tuple[Ref, ...]) -> Declared:
    layers: list[Declaration] = []
    valid = [layer for layer in found if isinstance(layer, Declaration)]
    for layer in map(placing_part, valid):
        if layer and layer not in layers:
            layers.append(layer)
    obstacles = [layer for layer in found if isinstance(layer, Condition)]
    if len({layer.group for layer in layers if layer.group}) > 1:
        message = "group: two declarations give different groups, and a pool can only be placed as one"
        obstacles.append(Condition(Reason.INVALID_DECLARATION, message))
    obstacle = min(obstacles, key=lambda o: o.reason is not Reason.INVALID_DECLARATION, default=None)
    return Declared(tuple(layers), obstacle, owners, policies, node_label_keys=node_label_keys(valid))


def _inline_layers(obj: Json) -> list[Layer]:
    return [found if isinstance(found, Declaration) else _layer(Ref.to(obj), found) for found in _inline(obj)]


def _inline(obj: Json) -> Iterator[Declaration | InvalidError]:
    for template in TEMPLATES:
        if not (part := dig(obj, *template)):
            continue
        for key, text in mapping_at(part, "metadata", "annotations").items():
            path = (*template, "metadata", "annotations", key)
            if key == names.DECLARATION:
                try:
                    yield parse_annotation(text if isinstance(text, str) else "")
                except InvalidError as error:
                    yield InvalidError(f"annotation {key}: {error}", (*path, *error.path))
            elif _is_mistyped(key):
                yield InvalidError(f"unknown annotation {key}; did you mean {names.DECLARATION}?", path)
        for field in sorted(_FIELDS.intersection(mapping_at(part, "spec")), key=str):
            if field == "nodeLabels" and Ref.to(obj).kind.group != names.MACHINE.group:
                continue  # Another provider's kind may have such a field of its own.
            path = (*template, "spec", str(field))
            advice = f"Cluster API has no such field; did you mean to write it in the annotation {names.DECLARATION}?"
            yield InvalidError(f"{'.'.join(path)}: {advice}", path)


@lru_cache(maxsize=1024)
def _is_mistyped(key: str) -> bool:
    return bool(get_close_matches(key.lower(), [names.DECLARATION], cutoff=0.88))


def _layer(source: Ref, found: Declaration | InvalidError) -> Layer:
    if isinstance(found, Declaration):
        return found
    return Condition(Reason.INVALID_DECLARATION, f"{source.kind.name} {source.name}: {found}")


def has_opted_out(objects: Objects, namespace: str) -> bool:
    return names.IGNORE in labels_of(objects.get(names.NAMESPACE, "", namespace))
