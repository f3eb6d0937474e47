"""What every filter produces."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from capv_affinity.scheduler.topology import Mask


@dataclass(frozen=True)
class Check:
    """One condition on the hosts of one shape, bound to the ledger's live counts."""

    reason: str
    """Said of the hosts that fail, after their number; see `Rejection`."""
    allowed: Callable[[], Mask]
    reads: Hashable = None
    """The tally or resource that the answer depends on. Shapes that share none cannot get in each other's way."""
    at_most: Callable[[Mask], int] | None = None
    """An upper bound on how many more VMs of the shape these hosts can take. It lets the search prove a misfit."""
    declared: bool = True
    """Whether a running VM that fails the check breaks somebody's declaration."""
