"""Finds a workload cluster's kubeconfig where Cluster API does, in the Secret CLUSTER-kubeconfig."""

import base64

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, dig, labels_of
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.workload.kubeconfig import Kubeconfig, KubeconfigError, read_kubeconfig


def kubeconfig_for(client: Client, namespace: str, cluster: str) -> Kubeconfig:
    """Read the Secret anew, so that a rotated kubeconfig is used at once. Raises KubeError."""
    ref = Ref(names.SECRET, namespace, f"{cluster}-kubeconfig")
    secret = client.get(ref)
    if secret is None:
        raise KubeError(f"{ref} does not exist")
    # Cluster API sees only Secrets with this label, whatever its value. It checks neither their type nor their owner.
    if names.CLUSTER_NAME not in labels_of(secret):
        raise KubeError(f"{ref} lacks the label {names.CLUSTER_NAME}, so Cluster API does not use it either")
    if not (value := dig(secret, "data", "value")):
        raise KubeError(f"{ref} needs the key value, holding a kubeconfig")
    try:
        return read_kubeconfig(base64.b64decode(value))
    except KubeconfigError as error:
        raise KubeError(f"the kubeconfig in {ref} cannot be used: {error}") from None
