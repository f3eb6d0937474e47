"""Declared selectors as the scheduler's, in a fixed order so that equal ones compare equal."""

from capv_affinity.api.selectors import LabelSelector
from capv_affinity.scheduler.selectors import Requirement, Selector


def to_selector(selector: LabelSelector) -> Selector:
    requirements = {Requirement(key, "In", (value,)) for key, value in selector.match_labels.items()}
    requirements |= {Requirement(e.key, e.operator, tuple(sorted(set(e.values)))) for e in selector.match_expressions}
    return tuple(sorted(requirements))
