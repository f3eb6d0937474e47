"""CAPV's implementation of `Provider`."""

from collections.abc import Iterator

from capv_affinity.api import names
from capv_affinity.api.names import Kind
from capv_affinity.api.objects import Json, Objects, Ref, Unknown, dig, namespace_of, owner_of, referent
from capv_affinity.model.actions import Write
from capv_affinity.model.evacuation import Automation
from capv_affinity.model.location import Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.provider import Dependencies, Provider
from capv_affinity.model.sessions import Access
from capv_affinity.policy.declarations import has_opted_out
from capv_affinity.providers.capv import automation, capv_names, gates, holds, may_move, provisioning, reader
from capv_affinity.providers.capv.location import access_of, read_zones


class CapvProvider(Provider):
    machine_kind = names.MACHINE
    hold_kinds = (
        names.MACHINE,
        names.CLUSTER,
        capv_names.VSPHERE_CLUSTER,
        capv_names.VSPHERE_MACHINE,
        capv_names.VSPHERE_VM,
    )
    kinds = (
        *hold_kinds,
        names.MACHINE_SET,
        names.MACHINE_DEPLOYMENT,
        capv_names.DEPLOYMENT_ZONE,
        capv_names.FAILURE_DOMAIN,
        capv_names.ADDRESS_CLAIM,
    )

    def read_machines(self, objects: Objects, *, observing: bool) -> list[Machine]:
        return reader.read_machines(objects, observing=observing)

    def cluster_name(self, machine: Json) -> str:
        return str(dig(machine, "spec", "clusterName") or "")

    def accesses(self, objects: Objects) -> Iterator[Access | Unknown]:
        for vsphere_cluster in objects.all(capv_names.VSPHERE_CLUSTER):
            if not has_opted_out(objects, namespace_of(vsphere_cluster)):
                yield access_of(vsphere_cluster)

    def read_zones(self, objects: Objects) -> Zones:
        return read_zones(objects)

    def dependencies(self, machine: Json, objects: Objects) -> Dependencies:
        cluster = Ref(names.CLUSTER, namespace_of(machine), self.cluster_name(machine))
        vsphere_cluster = referent(objects.get(*cluster), "spec", "infrastructureRef")
        return Dependencies(self.related_to(names.MACHINE, machine), filter(None, (cluster, vsphere_cluster)))

    def related_to(self, kind: Kind, obj: Json) -> Iterator[Ref]:
        if kind == names.MACHINE:
            yield from filter(None, [referent(obj, "spec", "infrastructureRef")])
        elif kind in (capv_names.VSPHERE_VM, capv_names.ADDRESS_CLAIM):
            yield from filter(None, (owner_of(obj, capv_names.VSPHERE_MACHINE), owner_of(obj, capv_names.VSPHERE_VM)))

    def vcenter_changed_by(self, kind: Kind, obj: Json) -> str | None:
        """CAPV updates a VSphereVM when it has cloned, booted or destroyed the VM."""
        return dig(obj, "spec", "server") if kind == capv_names.VSPHERE_VM else None

    def may_report_error(self, machine: Json, objects: Objects, *, has_placement: bool) -> bool:
        if holds.is_paused(objects.get(names.CLUSTER, namespace_of(machine), self.cluster_name(machine))):
            return False
        infrastructure = referent(machine, "spec", "infrastructureRef")
        return has_placement or holds.clone_is_held(objects.get(*infrastructure) if infrastructure else None)

    def clean_up(self, objects: Objects, *, observing: bool, is_complete: bool) -> Iterator[Write]:
        if names.CLUSTER not in objects.unknown:
            yield from gates.withdraw(objects, everywhere=observing)
        if is_complete:
            yield from gates.tidy_claims(objects)
            yield from may_move.withdraw(objects, everywhere=observing)
            yield from () if observing else automation.lift_stale_pauses(objects)

    def abandoned_evacuations(self, objects: Objects) -> Iterator[Automation]:
        return automation.in_opted_out_namespaces(objects)

    def being_cleaned_up(self, objects: Objects) -> set[Ref]:
        return set(filter(None, (owner_of(claim, capv_names.VSPHERE_VM) for claim in holds.our_claims(objects))))

    def arrivals(self, objects: Objects) -> set[Ref]:
        kinds = names.MACHINE, capv_names.VSPHERE_MACHINE
        return {Ref(kind, *key) for kind in kinds for key in objects.without_field(kind, "providerID")}

    def waits(self, objects: Objects, now: float) -> Iterator[tuple[str, float | None]]:
        return provisioning.waits(objects, now)

    def boot_is_held(self, vm_object: Json | None) -> bool:
        return holds.boot_is_held(vm_object)

    def is_paused_for_shutdown(self, vm_object: Json | None) -> bool:
        return automation.has_our_pause(vm_object)


CAPV = CapvProvider()
