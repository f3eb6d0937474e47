"""Merges the settings that let us disturb a VM. Only values that are set count, and the most cautious wins."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.objects import Json, annotations_of
from capv_affinity.policy.windows import Windows

CONTRADICTION = "one declaration says repair: Migrate and another repair: Replace, so nothing is repaired"
REBALANCE_CONTRADICTION = "one declaration says rebalance: Migrate and another rebalance: Replace, so nothing is moved"


class Repair(Enum):
    """How a running VM gets another host, for `repair` or for `rebalance`."""

    NONE = "None"
    MIGRATE = "Migrate"
    REPLACE = "Replace"
    CONTRADICTED = "Migrate and Replace"


class Way(Enum):
    """How a VM leaves a host that is entering maintenance."""

    MIGRATE = "Migrate"
    SHUTDOWN = "Shutdown"
    REPLACE = "Replace"


def is_not_to_be_disrupted(machine: Json) -> bool:
    return str(annotations_of(machine).get(names.DO_NOT_DISRUPT, "false")).lower() != "false"


def how_to_yield(layers: Sequence[Declaration]) -> str:
    """Return the setting that would let a Machine yield, for use in a message."""
    is_forbidden = any(layer.maintenance == "Hold" and layer.mode != "Observe" for layer in layers)
    return "maintenance: Yield in place of every Hold" if is_forbidden else "maintenance: Yield"


class DisruptionPolicy(NamedTuple):
    shares: bool = False
    """True for `surge: ShareWithOutgoing`."""
    yields: bool = False
    """True for `maintenance: Yield`."""
    repair: Repair = Repair.NONE
    evacuation: tuple[Way, ...] | None = None
    """This is None if no layer asks for an evacuation, and empty if the layers have no way in common."""
    rebalance: Repair = Repair.NONE
    windows: Windows = Windows()

    @property
    def may_replace(self) -> bool:
        return Repair.REPLACE in (self.repair, self.rebalance) or Way.REPLACE in self.ways

    @property
    def ways(self) -> tuple[Way, ...]:
        return self.evacuation or ()

    @classmethod
    def of(cls, layers: Sequence[Declaration]) -> "DisruptionPolicy":
        """Merge the layers that are not Observe. PlaceOnly can forbid disrupting a running VM, but not request it."""
        enforcing = [layer for layer in layers if layer.mode == "Enforce"]
        return cls(
            shares={layer.surge for layer in layers} - {None} == {"ShareWithOutgoing"},
            yields=any(e.maintenance == "Yield" for e in enforcing) and all(e.maintenance != "Hold" for e in layers),
            repair=_agreed([layer.repair for layer in layers], [layer.repair for layer in enforcing]),
            evacuation=_common_ways(layers),
            rebalance=_agreed([layer.rebalance for layer in layers], [layer.rebalance for layer in enforcing]),
            windows=Windows.of(layers),
        )


def _agreed(written: Sequence[str | None], enforced: Sequence[str | None]) -> Repair:
    asked = set() if "None" in written else set(enforced) - {None}
    return Repair.CONTRADICTED if len(asked) > 1 else Repair(asked.pop()) if asked else Repair.NONE


def _common_ways(layers: Sequence[Declaration]) -> tuple[Way, ...] | None:
    """Return the ways that every list has, in the order of the first layer that asks for an evacuation."""
    asking = next((layer.evacuation for layer in layers if layer.evacuation and layer.mode == "Enforce"), None)
    if asking is None:
        return None
    lists = [layer.evacuation for layer in layers if layer.evacuation is not None]
    return tuple(Way(way) for way in asking if all(way in each for each in lists))
