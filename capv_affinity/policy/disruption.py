"""Merges the settings that let us disturb a VM. Only values that are set count, and the most cautious wins."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.objects import Json, annotations_of

CONTRADICTION = "one declaration says repair: Migrate and another repair: Replace, so nothing is repaired"


class Repair(Enum):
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

    @property
    def may_replace(self) -> bool:
        return self.repair is Repair.REPLACE or Way.REPLACE in self.ways

    @property
    def ways(self) -> tuple[Way, ...]:
        return self.evacuation or ()

    @classmethod
    def of(cls, layers: Sequence[Declaration]) -> "DisruptionPolicy":
        """Merge the layers that are not Observe. PlaceOnly can forbid disrupting a running VM, but not request it."""
        enforcing = [layer for layer in layers if layer.mode == "Enforce"]
        asked = set() if any(layer.repair == "None" for layer in layers) else {e.repair for e in enforcing} - {None}
        return cls(
            shares={layer.surge for layer in layers} - {None} == {"ShareWithOutgoing"},
            yields=any(e.maintenance == "Yield" for e in enforcing) and all(e.maintenance != "Hold" for e in layers),
            repair=Repair.CONTRADICTED if len(asked) > 1 else Repair(asked.pop()) if asked else Repair.NONE,
            evacuation=_common_ways(layers),
        )


def _common_ways(layers: Sequence[Declaration]) -> tuple[Way, ...] | None:
    """Return the ways that every list has, in the order of the first layer that asks for an evacuation."""
    asking = next((layer.evacuation for layer in layers if layer.evacuation and layer.mode == "Enforce"), None)
    if asking is None:
        return None
    lists = [layer.evacuation for layer in layers if layer.evacuation is not None]
    return tuple(Way(way) for way in asking if all(way in each for each in lists))
