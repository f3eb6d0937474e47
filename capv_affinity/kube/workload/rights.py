"""Asks a workload cluster whether its kubeconfig has the rights that a drain needs."""

from capv_affinity.api.objects import dig
from capv_affinity.kube.workload.connection import Connection

_NEEDED = (
    # The verb, the API group, the resource and the subresource.
    ("get", "", "nodes", ""),
    ("patch", "", "nodes", ""),
    ("list", "", "pods", ""),
    ("create", "", "pods", "eviction"),
    ("list", "", "persistentvolumes", ""),
    ("list", "storage.k8s.io", "volumeattachments", ""),
)


async def missing_rights(connection: Connection) -> tuple[str, ...]:
    missing = []
    for verb, group, resource, subresource in _NEEDED:
        attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        answer = await connection.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        if not dig(answer, "status", "allowed"):
            missing.append(f"{verb} {resource}{group and '.'}{group}{subresource and '/'}{subresource}")
    return tuple(missing)
