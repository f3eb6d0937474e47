"""Collects every declaration that applies to a Machine: its own, its owners', and the policies that select it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration, parse_annotation
from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import Json, Objects, Ref, dig, labels_of, namespace_of, owner_of
from capv_affinity.api.policy import PolicySpec
from capv_affinity.api.selectors import LabelSelector
from capv_affinity.scheduler.selectors import Selector, selects
from capv_affinity.translate.obstacle import Obstacle, Reason
from capv_affinity.translate.selectors import to_selector

# An owner's own metadata, a MachineSet's or MachineDeployment's template, and a control plane's.
_METADATA = (("metadata",), ("spec", "template", "metadata"), ("spec", "machineTemplate", "metadata"))


@dataclass(frozen=True)
class Declared:
    layers: tuple[Declaration, ...] = ()
    obstacle: Obstacle | None = None
    """Set when a layer is invalid or could not be read, so that `layers` may be incomplete."""
    owners: tuple[Ref, ...] = ()
    """The controlling owners, nearest first."""

    @property
    def applies(self) -> bool:
        return bool(self.layers) or (self.obstacle is not None and self.obstacle.reason is Reason.INVALID_DECLARATION)


Layer = Declaration | Obstacle


class Declarations:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._inherited: dict[Ref, tuple[list[Layer], tuple[Ref, ...]]] = {}
        self._policies: dict[str, list[tuple[Selector, Layer]]] = defaultdict(list)
        for policy in objects.all(names.POLICY):
            self._policies[namespace_of(policy)].append(_read_policy(policy))

    def of(self, machine: Json) -> Declared:
        owner = owner_of(machine)
        inherited, owners = self._from_owner(owner) if owner else ([], ())
        labels = labels_of(machine)
        selected = (layer for selector, layer in self._policies[namespace_of(machine)] if selects(selector, labels))
        # Cluster API copies annotations downwards. Owners come first, so that an error names what has to be edited.
        found = [*inherited, *inline_layers(machine), *selected]
        layers: list[Declaration] = []
        for layer in found:
            if isinstance(layer, Declaration) and layer not in layers:
                layers.append(layer)
        obstacles = [layer for layer in found if isinstance(layer, Obstacle)]
        obstacle = min(obstacles, key=lambda o: o.reason is not Reason.INVALID_DECLARATION, default=None)
        return Declared(tuple(layers), obstacle, owners)

    def _from_owner(self, ref: Ref) -> tuple[list[Layer], tuple[Ref, ...]]:
        if ref not in self._inherited:
            layers: list[Layer]
            owners: tuple[Ref, ...] = (ref,) if ref.kind != names.CLUSTER else ()
            if unknown := self._objects.unknown.get(ref.kind):
                layers = [Obstacle.unknown(Reason.KUBERNETES_UNREADABLE, unknown)]
            elif (owner := self._objects.get(*ref)) is None:
                layers = [Obstacle.missing(ref)]
            elif ref.kind == names.MACHINE_SET and (deployment := owner_of(owner, names.MACHINE_DEPLOYMENT)):
                above, _ = self._from_owner(deployment)
                layers, owners = [*above, *inline_layers(owner)], (ref, deployment)
            else:
                layers = list(inline_layers(owner)) if owners else []
            self._inherited[ref] = layers, owners
        return self._inherited[ref]


def inline_layers(obj: Json) -> Iterator[Layer]:
    for path in _METADATA:
        for key, text in (dig(obj, *path, "annotations") or {}).items():
            if key == names.DECLARATION:
                try:
                    yield parse_annotation(text)
                except InvalidError as error:
                    yield _invalid(obj, f"annotation {key}: {error}")
            elif _is_mistyped(key):
                yield _invalid(obj, f"unknown annotation {key}; did you mean {names.DECLARATION}?")


@lru_cache(maxsize=1024)
def _is_mistyped(key: str) -> bool:
    return bool(get_close_matches(key.lower(), [names.DECLARATION], cutoff=0.88))


def _read_policy(policy: Json) -> tuple[Selector, Layer]:
    try:
        spec = PolicySpec.parse(policy.get("spec"), "spec")
    except InvalidError as error:
        return _selector_or_everything(dig(policy, "spec", "machineSelector")), _invalid(policy, str(error))
    fields = {field: getattr(spec, field) for field in spec.model_fields_set & Declaration.model_fields.keys()}
    return to_selector(spec.machine_selector), Declaration.model_construct(**fields)


def _selector_or_everything(selector: object) -> Selector:
    """When we cannot tell whom a broken policy was meant for, all wait rather than one boot unconstrained."""
    try:
        return to_selector(LabelSelector.parse(selector))
    except InvalidError:
        return ()


def _invalid(source: Json, message: str) -> Obstacle:
    ref = Ref.to(source)
    return Obstacle(Reason.INVALID_DECLARATION, f"{ref.kind.name} {ref.name}: {message}")
