"""Label selectors, with Kubernetes' meaning."""

from collections.abc import Mapping
from typing import NamedTuple

Labels = Mapping[str, str]


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        raise ValueError(f"unknown operator {self.operator}")


Selector = tuple[Requirement, ...]


def selects(selector: Selector, labels: Labels) -> bool:
    return all(requirement.matches(labels) for requirement in selector)
