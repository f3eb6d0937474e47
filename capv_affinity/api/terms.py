"""The models for affinity, anti-affinity and topology spread terms, which follow those of Pods."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from capv_affinity.api.model import Model, Suggesting
from capv_affinity.api.selectors import LabelKey, LabelSelector
from capv_affinity.api.topology import TopologyKey

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, dict) else value)
"""In an annotation, a single item may stand in place of a list."""

SCOPE_NEEDS_SELECTOR = "scope: Namespace needs a labelSelector, since a pool never spans Clusters"

Weight = Annotated[int, Field(ge=1, le=100)]


class PeerChoice(Model):
    mistaken_for: ClassVar = {"namespaces": "scope", "namespaceSelector": "scope"}

    topology_key: TopologyKey
    label_selector: LabelSelector | None = None
    """Selects the peers. Unset, they are the Machine's own pool."""
    match_label_keys: tuple[LabelKey, ...] = Field((), max_length=16)
    """Peers must match this Machine in these labels."""
    scope: Annotated[Literal["Cluster", "Namespace"], Suggesting] = "Cluster"
    """Whether labelSelector searches the Machine's own Cluster (the default) or its whole namespace."""

    @model_validator(mode="after")
    def _scope_has_a_selector(self) -> Self:
        if self.scope == "Namespace" and self.label_selector is None:
            raise ValueError(SCOPE_NEEDS_SELECTOR)
        return self


class Term(PeerChoice):
    mismatch_label_keys: tuple[LabelKey, ...] = Field((), max_length=16)
    """Peers must differ from this Machine in these labels."""

    @model_validator(mode="after")
    def _keys_do_not_contradict(self) -> Self:
        if both := sorted({*self.match_label_keys} & {*self.mismatch_label_keys}):
            raise ValueError(f"{both[0]} is in both matchLabelKeys and mismatchLabelKeys")
        return self


class WeightedTerm(Model):
    mistaken_for: ClassVar = dict.fromkeys(("podAffinityTerm", "topologyKey", "labelSelector"), "vmAffinityTerm")

    weight: Weight
    """The score that a host gains or loses per peer in its domain."""
    vm_affinity_term: Term
    """Selects the peers and the topology key."""


class VmTerms(Model):
    required: Annotated[tuple[Term, ...], Field(max_length=32), ONE_OR_MORE] = Field((), alias=REQUIRED)
    """A Machine waits until a host satisfies all of these."""
    preferred: Annotated[tuple[WeightedTerm, ...], Field(max_length=32), ONE_OR_MORE] = Field((), alias=PREFERRED)
    """These rank the hosts. A Machine with only preferences waits two minutes at most."""


class Spread(PeerChoice):
    max_skew: int = Field(1, ge=1, le=1_000_000)
    """By how many peers a domain may exceed the emptiest one. The default is 1."""
    min_domains: int = Field(1, ge=1, le=1_000_000)
    """With fewer domains than this, the emptiest domain counts as empty."""
    when_unsatisfiable: Annotated[Literal["DoNotSchedule", "ScheduleAnyway"], Suggesting] = "DoNotSchedule"
    """ScheduleAnyway makes the spread a preference."""

    @model_validator(mode="after")
    def _min_domains_is_required(self) -> Self:
        if self.min_domains > 1 and self.when_unsatisfiable != "DoNotSchedule":
            raise ValueError("minDomains needs whenUnsatisfiable: DoNotSchedule")
        return self


class HostExpression(Model):
    key: TopologyKey
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"], Suggesting]
    """NotIn and DoesNotExist also match a host without the key. Gt and Lt compare integers."""
    values: tuple[Annotated[str, Field(max_length=256)], ...] = Field((), max_length=1024)
    """In and NotIn need values, Gt and Lt one integer, and other operators none."""

    @model_validator(mode="after")
    def _values_suit_the_operator(self) -> Self:
        if self.operator in ("Gt", "Lt"):
            if len(self.values) != 1 or not re.fullmatch(r"[+-]?[0-9]{1,18}", self.values[0]):
                raise ValueError(f"{self.operator} needs values to be one integer")
        elif (self.operator in ("In", "NotIn")) != bool(self.values):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        return self


class HostTerm(Model):
    mistaken_for: ClassVar = dict.fromkeys(("matchFields", "matchLabels"), "matchExpressions")

    match_expressions: Annotated[tuple[HostExpression, ...], Field(max_length=32), ONE_OR_MORE] = ()
    """A host must match all of these. An empty list matches no host."""


class HostSelector(Model):
    mistaken_for: ClassVar = {"nodeSelectorTerms": "hostSelectorTerms"}

    host_selector_terms: Annotated[tuple[HostTerm, ...], Field(min_length=1, max_length=32), ONE_OR_MORE]
    """A host must match one of these."""


class WeightedHostTerm(Model):
    weight: Weight
    """The score that a matching host gains."""
    preference: HostTerm
    """Selects the preferred hosts."""


class HostAffinity(Model):
    required: HostSelector | None = Field(None, alias=REQUIRED)
    """A Machine waits until a host matches this."""
    preferred: Annotated[tuple[WeightedHostTerm, ...], Field(max_length=32), ONE_OR_MORE] = Field((), alias=PREFERRED)
    """These rank the hosts. A Machine with only preferences waits two minutes at most."""
