"""The writes that put the two holds on and take them off, and that clean up after them."""

import json
from collections.abc import Iterator

from capv_affinity.api import names
from capv_affinity.api.objects import (
    Json,
    Objects,
    Ref,
    annotations_of,
    dig,
    is_deleting,
    namespace_of,
    owner_of,
)
from capv_affinity.model.actions import Precondition, Verb, Write, delete, patch, precondition
from capv_affinity.model.refusals import Refusal
from capv_affinity.policy.declarations import has_opted_out
from capv_affinity.providers.capv import capv_names, holds


def admit(vsphere_machine: Json, mark: str) -> Write:
    """Let CAPV clone. The same patch tells the webhook to hold the boot, so there is no moment without a hold."""
    changes = {capv_names.EXPECTED_LOCATION: mark} | _without_our_pause(vsphere_machine)
    return patch("admit the clone", vsphere_machine, {"metadata": {"annotations": changes}})


def skip_placement(why: str, vsphere_machine: Json) -> Write:
    """Let CAPV clone and boot the VM as it would without us."""
    changes = {capv_names.EXPECTED_LOCATION: None, capv_names.RELEASED: ""} | _without_our_pause(vsphere_machine)
    return patch(why, vsphere_machine, {"metadata": {"annotations": changes}})


def stop_governing(vsphere_machine: Json, preconditions: tuple[Precondition, ...]) -> Write:
    changes = {capv_names.EXPECTED_LOCATION: None} | _without_our_pause(vsphere_machine)
    return patch("nothing governs it", vsphere_machine, {"metadata": {"annotations": changes}}, preconditions)


def release(vsphere_vm: Json, preconditions: tuple[Precondition, ...] = (), *, for_good: bool = False) -> Write:
    """Unless it is `for_good`, the VM is held again if its power-on is refused."""
    metadata: Json = {"labels": {capv_names.HELD: None}}
    annotations: Json = {capv_names.RELEASED: ""} if for_good else {}
    if capv_names.POWER_ON_REFUSED in annotations_of(vsphere_vm):
        annotations[capv_names.POWER_ON_REFUSED] = None
    changes = {
        "metadata": metadata | {"annotations": annotations} if annotations else metadata,
        "spec": {"network": {"devices": holds.devices_without_hold(vsphere_vm)}},
    }
    return patch("release the boot", vsphere_vm, changes, preconditions)


def hold_again(vsphere_vm: Json, refusal: Refusal | None = None) -> Write:
    """CAPV finds the hold at its next reconcile, and waits for us as after the clone."""
    noted = {capv_names.POWER_ON_REFUSED: json.dumps(refusal.to_json()) if refusal else None}
    changes = {
        "metadata": {"labels": {capv_names.HELD: "true"}, "annotations": noted},
        "spec": {"network": {"devices": holds.devices_with_hold(vsphere_vm)}},
    }
    return patch("hold the boot again", vsphere_vm, changes)


def clear_claim_condition(vsphere_vm: Json | None) -> Iterator[Write]:
    """CAPV never updates the v1beta1 condition IPAddressClaimed after the last claim has gone. It stays false, and so
    does the v1beta1 condition Ready."""
    devices = dig(vsphere_vm, "spec", "network", "devices") or ()
    if vsphere_vm is None or not dig(vsphere_vm, "spec", "biosUUID") or is_deleting(vsphere_vm):
        return
    is_v1beta1 = vsphere_vm["apiVersion"].endswith("/v1beta1")
    conditions = dig(vsphere_vm, "status", *(() if is_v1beta1 else ("deprecated", "v1beta1")), "conditions") or []
    kept = [each for each in conditions if (each.get("type"), each.get("status")) != ("IPAddressClaimed", "False")]
    if kept != conditions and not any(device.get("addressesFromPools") for device in devices):
        status = {"conditions": kept} if is_v1beta1 else {"deprecated": {"v1beta1": {"conditions": kept}}}
        body = {"metadata": precondition(vsphere_vm), "status": status}
        yield Write("clear the condition of our claim", Verb.PATCH_STATUS, Ref.to(vsphere_vm), body)


def withdraw(objects: Objects, *, everywhere: bool = False) -> Iterator[Write]:
    """Lift the holds that block a deletion, and all holds in a namespace that has opted out."""
    for vsphere_machine in objects.all(capv_names.VSPHERE_MACHINE):
        if holds.clone_is_held(vsphere_machine) and not holds.is_in_paused_cluster(vsphere_machine, objects):
            if is_deleting(vsphere_machine):
                yield lift_pause("it is being deleted", vsphere_machine)
            elif everywhere or has_opted_out(objects, namespace_of(vsphere_machine)):
                yield lift_pause("nothing is held there any more", vsphere_machine)
    for vsphere_vm in objects.all(capv_names.VSPHERE_VM):
        let_go = holds.boot_is_held(vsphere_vm) and (everywhere or has_opted_out(objects, namespace_of(vsphere_vm)))
        if let_go and not is_deleting(vsphere_vm) and not holds.is_in_paused_cluster(vsphere_vm, objects):
            yield release(vsphere_vm)


def tidy_claims(objects: Objects) -> Iterator[Write]:
    """CAPV forgets a claim once its entry is gone, finalizer and all, and a stale reconcile may even make it again."""
    for claim in holds.our_claims(objects):
        if holds.is_in_paused_cluster(claim, objects):
            continue
        owner = owner_of(claim, capv_names.VSPHERE_VM)
        vsphere_vm = objects.get(*owner) if owner else None
        if is_deleting(claim):  # even if its VM has been held again since: CAPV then makes a new claim
            if finalizers := dig(claim, "metadata", "finalizers"):
                others = [name for name in finalizers if name not in (holds.CLAIM_FINALIZER, holds.IPAM_FINALIZER)]
                if others != finalizers:
                    yield patch("free the claim", claim, {"metadata": {"finalizers": others}})
        elif vsphere_vm and not holds.boot_is_held(vsphere_vm):
            # An owner that we cannot see may just be new. If it is gone, the garbage collector acts.
            yield delete("its VM is no longer held", claim)


def lift_pause(why: str, vsphere_machine: Json) -> Write:
    return patch(why, vsphere_machine, {"metadata": {"annotations": _without_our_pause(vsphere_machine)}})


def _without_our_pause(vsphere_machine: Json) -> Json:
    return {names.PAUSED: None} if holds.clone_is_held(vsphere_machine) else {}
