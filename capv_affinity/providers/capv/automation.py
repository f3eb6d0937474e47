"""Keeps CAPV and MachineHealthChecks from undoing a shutdown, and asks a MachineHealthCheck for a replacement.

CAPV powers on any VM that it finds off, unless its VSphereVM is paused. A MachineHealthCheck leaves a Machine alone
while it has the skip-remediation annotation. Ours have a value of their own, so we never remove somebody else's.
"""

from collections.abc import Iterator
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import (
    Json,
    Objects,
    Ref,
    annotations_of,
    dig,
    is_deleting,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    referent,
)
from capv_affinity.model.actions import Write, patch
from capv_affinity.model.evacuation import EvacuationRecord, Step
from capv_affinity.model.nodes import NodeRef
from capv_affinity.policy.declarations import has_opted_out
from capv_affinity.providers.capv import capv_names, holds

_MARKS = {Step.REPLACING: names.REMEDIATE, Step.UNCORDONING: None}
"""The annotation that the Machine has at each step, where that is not skip-remediation."""


class CapvAutomation(NamedTuple):
    machine: Json
    vsphere_vm: Json | None

    @property
    def node(self) -> NodeRef | None:
        name, cluster = dig(self.machine, "status", "nodeRef", "name"), dig(self.machine, "spec", "clusterName")
        return NodeRef(namespace_of(self.machine), cluster, name) if name and cluster else None

    @property
    def runs_a_node(self) -> bool:
        return names.ETCD_CLUSTER not in labels_of(self.machine)

    @property
    def may_have_cordoned(self) -> bool:
        record = record_of(self.machine)
        return record is not None and record.step not in (Step.REPLACING, Step.SETTLING)

    @property
    def is_paused_by_another(self) -> bool:
        return names.PAUSED in annotations_of(self.vsphere_vm) and not has_our_pause(self.vsphere_vm)

    def store(self, why: str, record: EvacuationRecord | None) -> Write:
        wanted = record and _MARKS.get(record.step, names.SKIP_REMEDIATION)
        present = annotations_of(self.machine)
        changes: Json = {names.EVACUATION: record.to_text() if record else None}
        for key in (names.REMEDIATE, names.SKIP_REMEDIATION):
            if key == wanted and key not in present:
                changes[key] = names.FOR_EVACUATION
            elif key != wanted and present.get(key) == names.FOR_EVACUATION:
                changes[key] = None
        return patch(why, self.machine, {"metadata": {"annotations": changes}})

    def pause(self) -> Write | None:
        if self.vsphere_vm is None or names.PAUSED in annotations_of(self.vsphere_vm) or is_deleting(self.vsphere_vm):
            return None
        changes = {"metadata": {"annotations": {names.PAUSED: names.FOR_EVACUATION}}}
        return patch("keep CAPV from powering the VM on", self.vsphere_vm, changes)

    def unpause(self) -> Write | None:
        return unpause(self.vsphere_vm) if self.vsphere_vm and has_our_pause(self.vsphere_vm) else None


def record_of(machine: Json) -> EvacuationRecord | None:
    """Return a Machine's record. If somebody has removed it and left our other annotations, the rest is undone."""
    annotations = annotations_of(machine)
    if names.EVACUATION in annotations:
        return EvacuationRecord.parse(annotations[names.EVACUATION])
    if annotations.get(names.SKIP_REMEDIATION) == names.FOR_EVACUATION:
        return EvacuationRecord(Step.STARTING)
    return EvacuationRecord(Step.SETTLING) if annotations.get(names.REMEDIATE) == names.FOR_EVACUATION else None


def in_opted_out_namespaces(objects: Objects) -> Iterator[CapvAutomation]:
    """Yield the evacuations in the namespaces that have opted out, except in a paused Cluster."""
    ignored = {name_of(each) for each in objects.all(names.NAMESPACE) if has_opted_out(objects, name_of(each))}
    for machine in objects.all(names.MACHINE) if ignored else ():
        if namespace_of(machine) in ignored and record_of(machine) and not holds.is_in_paused_cluster(machine, objects):
            infrastructure = referent(machine, "spec", "infrastructureRef")
            vms = objects.all(capv_names.VSPHERE_VM)
            yield CapvAutomation(machine, next((vm for vm in vms if _vsphere_machine_of(vm) == infrastructure), None))


def lift_stale_pauses(objects: Objects) -> Iterator[Write]:
    """Lift our pause where it would block a deletion, or where its record is gone. This needs no vCenter. A Machine
    that we do not see may only be out of our scope, so its pause stays."""
    paused = {_vsphere_machine_of(vm): vm for vm in objects.all(capv_names.VSPHERE_VM) if has_our_pause(vm)}
    machines = {referent(m, "spec", "infrastructureRef"): m for m in objects.all(names.MACHINE)} if paused else {}
    for ref, vsphere_vm in paused.items():
        machine, vsphere_machine = machines.get(ref), objects.get(*ref) if ref else None
        is_stale = any(map(is_deleting, (vsphere_vm, vsphere_machine, machine))) or (machine and not record_of(machine))
        if is_stale and not holds.is_in_paused_cluster(vsphere_vm, objects):
            yield unpause(vsphere_vm)


def _vsphere_machine_of(vsphere_vm: Json) -> Ref | None:
    return owner_of(vsphere_vm, capv_names.VSPHERE_MACHINE)


def has_our_pause(vsphere_vm: Json | None) -> bool:
    return annotations_of(vsphere_vm).get(names.PAUSED) == names.FOR_EVACUATION


def unpause(vsphere_vm: Json) -> Write:
    return patch("hand the VM back to CAPV", vsphere_vm, {"metadata": {"annotations": {names.PAUSED: None}}})
