"""The interface between the core and a source of machines.

A provider turns its own Kubernetes objects into Machines. It has no state, clock or I/O. A provider that cannot hold
its machines gives them no `holds`, and inherits the default methods for holds, which do nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from capv_affinity.api.names import Kind
from capv_affinity.api.objects import Json, Objects, Ref, Unknown
from capv_affinity.model.actions import Write
from capv_affinity.model.location import Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.sessions import Access


class Dependencies(NamedTuple):
    """The objects that one machine is read from, besides its own object, its owners and its VM's object."""

    own: Iterable[Ref] = ()
    """The objects that only machines of the same Cluster depend on."""
    shared: Iterable[Ref] = ()


class Provider(ABC):
    machine_kind: Kind
    kinds: tuple[Kind, ...]
    """The kinds that machines are read from. Nothing is decided until all of them are known."""
    hold_kinds: tuple[Kind, ...] = ()
    """The kinds that `arrivals` and `waits` read."""

    @abstractmethod
    def read_machines(self, objects: Objects, *, observing: bool) -> list[Machine]: ...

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
