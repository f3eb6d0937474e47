"""PlacementPolicy: a declaration for the Machines that a selector picks."""

from typing import Self

from pydantic import model_validator

from capv_affinity.api.declaration import Declaration
from capv_affinity.api.selectors import LabelSelector


class PolicySpec(Declaration):
    machine_selector: LabelSelector
    """The Machines of this namespace that the policy applies to. {} selects them all."""

    @model_validator(mode="after")
    def _declares_something(self) -> Self:
        # For a client that does not ask for strict validation, the apiserver drops a mistyped field without a word.
        declared = self.model_dump(exclude_unset=True, include=set(Declaration.model_fields))
        if not declared or {} in declared.values():
            raise ValueError("declares nothing, or has an empty section; was a field mistyped, and dropped on apply?")
        return self
