"""Reads policies of both kinds, and finds those that select a Machine."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import Json, Objects, Ref, dig, labels_of, namespace_of
from capv_affinity.api.policy import GlobalPolicySpec, PolicySpec
from capv_affinity.policy.node_labels import selectable_labels
from capv_affinity.policy.selectors import read_selector
from capv_affinity.scheduler.selectors import Selector, selects

SPECS = {names.POLICY: PolicySpec, names.GLOBAL_POLICY: GlobalPolicySpec}


@dataclass(frozen=True)
class Policy:
    ref: Ref
    declaration: Declaration | InvalidError
    machines: Selector
    clusters: Selector
    namespaces: Selector

    @classmethod
    def read(cls, obj: Json) -> "Policy":
        return _parse(Ref.to(obj), _TheSame(obj.get("spec")))


@dataclass(frozen=True, eq=False)
class _TheSame:
    """A cache key that compares its value by identity. This is safe because objects are never changed in place."""

    value: object

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _TheSame) and other.value is self.value


@lru_cache(maxsize=4096)
def _parse(ref: Ref, key: _TheSame) -> Policy:
    """Parse a policy's spec. The result is cached, because every step reads every policy and few ever change."""
    fields = key.value
    declaration: Declaration | InvalidError
    try:
        spec = SPECS[ref.kind].parse(fields, "spec")
        written = spec.model_fields_set & Declaration.model_fields.keys()
        declaration = Declaration.model_construct(**{field: getattr(spec, field) for field in written})
    except InvalidError as error:
        declaration = error.with_traceback(None)
    selectors = (_selector(dig(fields, f"{what}Selector")) for what in ("machine", "cluster", "namespace"))
    return Policy(ref, declaration, *selectors)


def _selector(selector: object) -> Selector:
    """Parse a selector. An invalid one selects everything, so that Machines wait instead of booting unconstrained."""
    try:
        return () if selector is None else read_selector(selector)
    except InvalidError:
        return ()


PolicyReader = Callable[[Json], Policy]


class Policies:
    def __init__(self, objects: Objects, read: PolicyReader = Policy.read) -> None:
        self._objects = objects
        self._by_namespace: dict[str, list[Policy]] = defaultdict(list)
        for obj in objects.all(names.POLICY):
            self._by_namespace[namespace_of(obj)].append(read(obj))
        self._global = [read(obj) for obj in objects.all(names.GLOBAL_POLICY)]

    def selecting(self, machine: Json) -> Iterator[Policy | Ref]:
        """Yield the policies that select the Machine. If that depends on an unknown Cluster, yield its Ref instead."""
        namespace = namespace_of(machine)
        policies = *self._global, *self._by_namespace[namespace]
        labels = selectable_labels(machine) if policies else {}
        for policy in policies:
            if not selects(policy.machines, labels):
                continue
            if policy.namespaces and not selects(policy.namespaces, self._namespace_labels(namespace)):
                continue
            ref = Ref(names.CLUSTER, namespace, dig(machine, "spec", "clusterName") or "")
            if policy.clusters and self._objects.get(*ref) is None:
                yield ref
            elif selects(policy.clusters, labels_of(self._objects.get(*ref))):
                yield policy

    def _namespace_labels(self, name: str) -> dict[str, str]:
        return {"kubernetes.io/metadata.name": name} | labels_of(self._objects.get(names.NAMESPACE, "", name))
