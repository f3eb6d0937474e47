"""How the two holds are stored on CAPV's objects. The webhook adds them, and the controller removes them.

1. The clone is held by Cluster API's pause annotation on the VSphereMachine, with a value that says it is ours.
2. The boot is held by an address that the VSphereVM claims from a pool that does not exist. CAPV clones the VM and
   then waits for the address with the VM powered off.
"""

import json

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, annotations_of, dig, labels_of, namespace_of
from capv_affinity.providers.capv import capv_names

POOL = {"apiGroup": names.GROUP, "kind": "PlacementHold", "name": "capv-affinity"}
CLAIM_FINALIZER = "vspherevm.infrastructure.cluster.x-k8s.io/ip-claim-protection"

IPAM_FINALIZER = "ipam.cluster.x-k8s.io/ReleaseAddress"
"""IPAM providers add this finalizer to all claims of a Cluster, but remove it only from claims on their own pools."""
LOCATION_FIELDS = ("server", "datacenter", "resourcePool", "datastore", "folder")
"""The fields of a VSphereVM's spec that a failure domain determines. They are immutable."""


def is_paused(cluster: Json | None) -> bool:
    return dig(cluster, "spec", "paused") in (True, "true", "True") or names.PAUSED in annotations_of(cluster)


def is_in_paused_cluster(obj: Json, objects: Objects) -> bool:
    return is_paused(objects.get(names.CLUSTER, namespace_of(obj), labels_of(obj).get(names.CLUSTER_NAME)))


def clone_is_held(vsphere_machine: Json | None) -> bool:
    return annotations_of(vsphere_machine).get(names.PAUSED) == capv_names.PAUSED_BY_US


def paused_by_another(vsphere_machine: Json | None) -> bool:
    return annotations_of(vsphere_machine).get(names.PAUSED, capv_names.PAUSED_BY_US) != capv_names.PAUSED_BY_US


def boot_is_held(vsphere_vm: Json | None) -> bool:
    return capv_names.HELD in labels_of(vsphere_vm)


def is_our_pool(reference: Json | None) -> bool:
    return all(dig(reference, field) == POOL[field] for field in ("apiGroup", "kind"))


def our_claims(objects: Objects) -> list[Json]:
    return [claim for claim in objects.all(capv_names.ADDRESS_CLAIM) if is_our_pool(dig(claim, "spec", "poolRef"))]


def location_mark(spec: Json) -> str:
    """Return the value of the annotation that marks a VSphereMachine as governed and says where it must be cloned."""
    return json.dumps({field: spec.get(field) or "" for field in LOCATION_FIELDS})


def devices_without_hold(vsphere_vm: Json) -> list[Json]:
    devices = []
    for device in dig(vsphere_vm, "spec", "network", "devices") or ():
        others = {key: value for key, value in device.items() if key != "addressesFromPools"}
        pools = [pool for pool in device.get("addressesFromPools") or () if not is_our_pool(pool)]
        devices.append(others | {"addressesFromPools": pools} if pools else others)
    return devices


def devices_with_hold(vsphere_vm: Json) -> list[Json]:
    """Return the devices with our pool added last. CAPV names claims by position, so real pools must keep theirs."""
    first, *others = devices_without_hold(vsphere_vm)
    return [first | {"addressesFromPools": [*first.get("addressesFromPools", ()), POOL]}, *others]
