"""Keeps CAPV and MachineHealthChecks from undoing a shutdown, and asks a MachineHealthCheck for a replacement.

CAPV powers on any VM that it finds off, unless its VSphereVM is paused. A MachineHealthCheck leaves a Machine alone
while it has the skip-remediation annotation. Ours have a value of their own, so we never remove somebody else's.
"""

from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.objects import Json, annotations_of, dig, is_deleting, namespace_of
from capv_affinity.model.actions import Write, patch
from capv_affinity.model.evacuation import EvacuationRecord, Step
from capv_affinity.model.nodes import NodeRef


class CapvAutomation(NamedTuple):
    machine: Json
    vsphere_vm: Json | None

    @property
    def node(self) -> NodeRef | None:
        name, cluster = dig(self.machine, "status", "nodeRef", "name"), dig(self.machine, "spec", "clusterName")
        return NodeRef(namespace_of(self.machine), cluster, name) if name and cluster else None

    @property
    def is_paused_by_another(self) -> bool:
        return names.PAUSED in annotations_of(self.vsphere_vm) and not has_our_pause(self.vsphere_vm)

    def store(self, why: str, record: EvacuationRecord | None) -> Write:
        wanted = record and (names.REMEDIATE if record.step is Step.REPLACING else names.SKIP_REMEDIATION)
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


def has_our_pause(vsphere_vm: Json | None) -> bool:
    return annotations_of(vsphere_vm).get(names.PAUSED) == names.FOR_EVACUATION


def unpause(vsphere_vm: Json) -> Write:
    return patch("hand the VM back to CAPV", vsphere_vm, {"metadata": {"annotations": {names.PAUSED: None}}})
