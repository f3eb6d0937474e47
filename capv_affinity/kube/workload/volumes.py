"""Finds the volumes that still have to detach from a drained Node, as Cluster API does before it deletes a Machine.

A volume that is attached to a VM that is off cannot follow its Pod to another Node.
"""

from collections.abc import Set

from capv_affinity.api.objects import Json, dig, name_of
from capv_affinity.kube.workload.connection import Connection


async def attached_volumes(connection: Connection, node: Json, kept_claims: Set[str]) -> set[str]:
    """Return the claim, or else the name, of each attached volume. `kept_claims` belong to Pods that stay."""
    handles = {volume["name"] for volume in dig(node, "status", "volumesAttached") or ()}
    volumes = {
        dig(attachment, "spec", "source", "persistentVolumeName") or name_of(attachment)
        async for attachment in connection.items("/apis/storage.k8s.io/v1/volumeattachments")
        if dig(attachment, "spec", "nodeName") == name_of(node) and dig(attachment, "status", "attached")
    }
    if not handles and not volumes:
        return set()
    claims, unmatched = set(), handles | volumes
    async for volume in connection.items("/api/v1/persistentvolumes"):
        csi, claim = dig(volume, "spec", "csi"), dig(volume, "spec", "claimRef")
        handle = f"kubernetes.io/csi/{dig(csi, 'driver')}^{dig(csi, 'volumeHandle')}"
        if handle in handles or name_of(volume) in volumes:
            unmatched -= {handle, name_of(volume)}
            claims.add(f"{claim.get('namespace')}/{claim.get('name')}" if claim else name_of(volume))
    return (claims - kept_claims) | unmatched
