"""The few Cluster API objects that the sandbox itself applies. The tests build on them."""

from typing import Any

from sandboxlib.kube import Object
from sandboxlib.vcsim import Vcsim

CAPI = "cluster.x-k8s.io/v1beta2"
CAPV = "infrastructure.cluster.x-k8s.io/v1beta2"
KUBEADM = "controlplane.cluster.x-k8s.io/v1beta2"
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"


def manifest(api_version: str, kind: str, namespace: str | None, name: str, **fields: Any) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def schemaless_crd(group: str, kind: str, version: str) -> Object:
    """A stand-in for a kind whose own CRD needs a manager, or is not at hand."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, f"{plural}.{group}", spec=spec)


def reference(api_version: str, kind: str, name: str) -> Object:
    return {"apiGroup": api_version.partition("/")[0], "kind": kind, "name": name}


def cluster_objects(namespace: str, name: str, vcsim: Vcsim) -> tuple[Object, Object, Object, Object]:
    """A Cluster without Machines: its credentials, bootstrap data `<name>-bootstrap`, VSphereCluster and itself."""
    credentials = {"username": vcsim.username, "password": vcsim.password}
    bootstrap = {"format": "cloud-config", "value": "#cloud-config\n"}
    infrastructure = {
        "server": vcsim.server,
        "thumbprint": vcsim.thumbprint,
        "identityRef": {"kind": "Secret", "name": name},
        "controlPlaneEndpoint": {"host": "127.0.0.1", "port": 6443},  # Required, and never dialled.
    }
    cluster = {"infrastructureRef": reference(CAPV, "VSphereCluster", name)}
    return (
        manifest("v1", "Secret", namespace, name, stringData=credentials),
        manifest("v1", "Secret", namespace, f"{name}-bootstrap", stringData=bootstrap),
        manifest(CAPV, "VSphereCluster", namespace, name, spec=infrastructure),
        manifest(CAPI, "Cluster", namespace, name, spec=cluster),
    )
