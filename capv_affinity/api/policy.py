"""PlacementPolicy and the cluster-scoped GlobalPlacementPolicy: a declaration for the Machines that they select."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from capv_affinity.api.declaration import Declaration
from capv_affinity.api.field_types import typed_values
from capv_affinity.api.model import FieldPath, InvalidError, Model
from capv_affinity.api.selectors import LabelSelector

DECLARES_NOTHING = "declares nothing, or has an empty section; was a field mistyped, and dropped on apply?"


class PolicySpec(Declaration):
    machine_selector: LabelSelector
    """The Machines that the policy applies to. {} selects them all."""
    cluster_selector: LabelSelector | None = None
    """Selects Machines by their Cluster's labels too."""

    @classmethod
    def parse(cls, data: Any, *prefix: str) -> Self:
        """Parse a policy. Reject a single item in place of a list, as the apiserver does; annotations allow it."""
        spec = super().parse(data, *prefix)
        for error in _items_for_lists(cls, data, prefix):
            raise error
        return spec

    @classmethod
    def mistakes(cls, data: Any, *prefix: str) -> list[InvalidError]:
        found = super().mistakes(data, *prefix)
        paths = {error.path for error in found}
        return [*found, *(error for error in _items_for_lists(cls, data, prefix) if error.path not in paths)]

    @model_validator(mode="after")
    def _declares_something(self) -> Self:
        # Unless the client asks for strict validation, the apiserver silently drops a mistyped field.
        declared = self.model_dump(exclude_unset=True, include=set(Declaration.model_fields))
        if not declared or {} in declared.values():
            raise ValueError(DECLARES_NOTHING)
        return self


def _items_for_lists(model: type[Model], data: Any, prefix: FieldPath) -> Iterator[InvalidError]:
    for path, value, expected in typed_values(model, data, prefix):
        if expected is tuple and isinstance(value, dict):
            yield InvalidError(f"{'.'.join(map(str, path))}: must be a list in a policy", path)


class GlobalPolicySpec(PolicySpec):
    namespace_selector: LabelSelector | None = None
    """Selects Machines by their namespace's labels too. Unset, all namespaces are included."""


class PolicyCondition(Model):
    type: Literal["Valid"]
    """Whether the declaration can be used."""
    status: Literal["True", "False"]
    """Whether the condition holds."""
    reason: str
    """A one-word cause that programs may depend on."""
    message: str
    """A human-readable explanation."""
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})
    """When the status last changed."""


class PolicyStatus(Model):
    observed_generation: int | None = None
    """The spec generation that this status describes."""
    matched: int = 0
    """How many Machines the policy applies to, except those being deleted."""
    placed: int = 0
    """How many are free to run."""
    pending: int = 0
    """How many are not released yet."""
    violating: int = 0
    """How many violate a required term."""
    warnings: tuple[str, ...] = ()
    """Warns of future problems, as `capv-affinity plan` does."""
    conditions: tuple[PolicyCondition, ...] = Field(
        (), json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Holds one condition, Valid."""
