"""One kind of requirement a file. Each turns a shape into checks; a host must pass them all."""

from capv_affinity.scheduler.filters import anti_affinity, resources
from capv_affinity.scheduler.filters.check import Check
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape

# A host that fails several checks is reported under the first.
_FILTERS = (anti_affinity.checks, resources.checks)


def checks_for(shape: Shape, ledger: Ledger) -> list[Check]:
    return [check for checks in _FILTERS for check in checks(shape, ledger)]
