"""One kind of requirement a file. Each turns a shape into checks; a host must pass them all."""

from capv_affinity.scheduler.filters import affinity, anti_affinity, group, host_labels, resources, spread, storage
from capv_affinity.scheduler.filters.check import Check
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape

# A host that fails several checks is reported under the first.
_FILTERS = (
    host_labels.checks,
    anti_affinity.checks,
    affinity.checks,
    group.checks,
    resources.checks,
    storage.checks,
    spread.checks,
)


def checks_for(shape: Shape, ledger: Ledger) -> list[Check]:
    return [check for checks in _FILTERS for check in checks(shape, ledger)]
