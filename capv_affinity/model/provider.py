"""The interface between the core and a source of machines.

A provider turns its own Kubernetes objects into Machines. It has no state, clock or I/O. A provider that cannot hold
its machines gives them no `holds`, and inherits the default methods for holds, which do nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from capv_affinity.api.names import PLACEMENT, Kind
from capv_affinity.api.objects import Json, Objects, Ref, Unknown
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.actions import Write
from capv_affinity.model.evacuation import Automation
from capv_affinity.model.location import Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.sessions import Access
from capv_affinity.policy.policies import Policy

VCenters = Callable[[Access], Inventory | Unknown]
"""Returns the latest reading of a login."""


class Dependencies(NamedTuple):
    """The objects that one machine is read from, besides its own object, its owners and its VM's object."""

    own: Iterable[Ref] = ()
    """The objects that only machines of the same Cluster depend on."""
    shared: Iterable[Ref] = ()


class Found(NamedTuple):
    machines: list[Machine]
    left_alone: Mapping[Machine, str] = {}
    """The machines that have turned out not to be vSphere VMs, and why. They still count in their quorums."""
    policy_warnings: Sequence[tuple[Ref, str]] = ()
    """Warnings for the status of policies. They are kept for as long as these machines are at rest."""


class Provider(ABC):
    machine_kind: Kind
    kinds: tuple[Kind, ...]
    """The kinds that machines are read from. Nothing is decided until all of them are known."""
    hold_kinds: tuple[Kind, ...] = ()
    """The kinds that `arrivals` and `waits` read."""
    home: str = ""
    """The namespace of all Placements, if the machines' own objects have none."""
    home_kinds: tuple[Kind, ...] = ()
    """The kinds that are watched only in `home`."""
    rule_mark: str = ""
    """A word in the names of this provider's DRS rules. Rules with another mark, or none, are never changed."""
    searches_vcenters: bool = False
    """Whether `find_machines` uses the readings, so that any change in any vCenter may change its result."""
    may_write_status: bool = True
    """Whether a machine's own status repeats why it waits or violates."""

    @abstractmethod
    def read_machines(self, objects: Objects, *, observing: bool) -> list[Machine]: ...

    def find_machines(self, objects: Objects, vcenters: VCenters, *, observing: bool) -> Found:
        """Return the machines to evaluate. Override this if only the readings show which vCenter has a machine's VM."""
        return Found(self.read_machines(objects, observing=observing))

    def read_policy(self, obj: Json) -> Policy:
        """Read a policy. One with a field that cannot work for this provider's machines is invalid."""
        return Policy.read(obj)

    def placement_of(self, machine: Ref) -> Ref:
        return Ref(PLACEMENT, self.home or machine.namespace, machine.name)

    @abstractmethod
    def cluster_name(self, machine: Json) -> str:
        """Return the name of a machine's Cluster. This must work even on objects that `read_machines` fails on."""

    @abstractmethod
    def accesses(self, objects: Objects) -> Iterable[Access | Unknown]:
        """Return the vCenter logins to keep even if no machine uses them, since rules of ours may remain there."""

    def read_zones(self, objects: Objects) -> Zones:
        return ()

    def dependencies(self, machine: Json, objects: Objects) -> Dependencies:
        return Dependencies()

    def related_to(self, kind: Kind, obj: Json) -> Iterable[Ref]:
        """Return the objects that a new or changed object refers to. Their machines have to be read again."""
        return ()

    def vcenter_changed_by(self, kind: Kind, obj: Json) -> str | None:
        """Return the vCenter server to read again soon, if a change to `obj` suggests that a VM has changed."""
        return None

    def may_report_error(self, machine: Json, objects: Objects, *, has_placement: bool) -> bool:
        """Return whether a machine's Placement should report that an exception left it out of a step."""
        return has_placement

    def clean_up(self, objects: Objects, *, observing: bool, is_complete: bool) -> Iterable[Write]:
        """Return the writes that do not depend on any machine. Unless `is_complete`, some kinds are still unknown."""
        return ()

    def being_cleaned_up(self, objects: Objects) -> set[Ref]:
        """Return the objects that must stay visible to `clean_up`, because an object of ours still refers to them."""
        return set()

    def abandoned_evacuations(self, objects: Objects) -> Iterable[Automation]:
        """Return the evacuations of machines that `read_machines` no longer returns."""
        return ()

    def arrivals(self, objects: Objects) -> set[Ref]:
        """Return the objects of the machines that are not provisioned yet."""
        return set()

    def waits(self, objects: Objects, now: float) -> Iterable[tuple[str, float | None]]:
        """Return the key of each unreleased machine, and when it began to wait for us (None if it is not waiting)."""
        return ()

    def boot_is_held(self, vm_object: Json | None) -> bool:
        return False

    def is_paused_for_shutdown(self, vm_object: Json | None) -> bool:
        """Return whether the provider would leave the VM off if its guest shut down now."""
        return False
