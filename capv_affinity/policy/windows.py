"""Merges disruption windows. A layer is open while any of its windows is, and all layers have to be open at once."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from capv_affinity.api.declaration import Declaration
from capv_affinity.api.windows import DisruptionWindow

NO_OVERLAP = "the disruptionWindows of its declarations do not overlap within a year"
_YEAR = 366 * 86_400
_A_LEAP_YEAR = datetime(2028, 1, 1, tzinfo=UTC).timestamp()
_MOST_TRIES = 2000
"""This is enough for a year of daily windows. Windows that have missed each other so often count as never meeting."""


class Opening(NamedTuple):
    start: float
    """If the windows are open already, this is not later than the time that was asked about."""
    end: float
    """The windows are open at least until then. Another one may follow without a gap."""


class Windows(NamedTuple):
    layers: frozenset[tuple[DisruptionWindow, ...]] = frozenset()
    """The windows of each layer that has any. With no layer, it is always open."""

    @classmethod
    def of(cls, layers: Sequence[Declaration]) -> "Windows":
        return cls(frozenset(layer.disruption_windows for layer in layers if layer.disruption_windows))

    @property
    def never_overlap(self) -> bool:
        """This looks at one fixed leap year, so that a warning does not come and go with the date."""
        return len(self.layers) > 1 and self.next_opening(_A_LEAP_YEAR) is None

    def next_opening(self, now: float) -> Opening | None:
        """Return the current opening or the next one, or None if the layers do not overlap within a year."""
        return _next_opening(self, now // 60 * 60) if self.layers else Opening(now, float("inf"))


@lru_cache(maxsize=1024)
def _next_opening(windows: Windows, now: float) -> Opening | None:
    known = {window: window.first_ending_after(now) for layer in windows.layers for window in layer}
    moment = now
    for _ in range(_MOST_TRIES):
        known |= {window: window.first_ending_after(moment) for window, (_, end) in known.items() if end <= moment}
        earliest = [min(known[window] for window in layer) for layer in windows.layers]
        start, end = max(start for start, _ in earliest), min(end for _, end in earliest)
        if start < end:
            return Opening(start, end)
        if (moment := start) > now + _YEAR:
            break
    return None
