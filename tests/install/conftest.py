"""A real etcd and kube-apiserver with the kinds that the chart relies on, and no manager to act on them."""

import uuid

import pytest

from sandboxlib import manifests
from sandboxlib.objects import manifest, schemaless_crd
from sandboxlib.servers import apiserver_in
from sandboxlib.tools import manager_folder

PLURALS = (
    *("clusters", "machines", "machinesets", "machinedeployments", "machinehealthchecks", "ipaddressclaims"),
    *("vsphereclusters", "vspheremachines", "vspherevms", "vspheredeploymentzones", "vspherefailuredomains"),
    "vsphereclusteridentities",
)
FOREIGN_KINDS = {
    "cert-manager.io": ("Certificate", "Issuer"),
    "monitoring.coreos.com": ("PodMonitor", "PrometheusRule"),
}


def kinds_only(crd):
    """Without its schema, which takes the apiserver seconds to compile."""
    (version,) = (version for version in crd["spec"]["versions"] if version["storage"])
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd["spec"]["versions"] = [{"name": version["name"], "served": True, "storage": True, "schema": schema}]
    return crd


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    files = [file for name in ("capi", "capv") for file in manager_folder(name).glob("crds/*.yaml")]
    crds = manifests.read(*(file for file in files if file.stem.partition("_")[2] in PLURALS))
    others = [schemaless_crd(group, kind, "v1") for group, kinds in FOREIGN_KINDS.items() for kind in kinds]
    with apiserver_in(tmp_path_factory.mktemp("install")) as sandbox:
        manifests.establish(sandbox.kube, [*map(kinds_only, crds), *others])
        yield sandbox


@pytest.fixture
def new_namespace(servers):
    def make(**labels):
        name = f"test-{uuid.uuid4().hex[:8]}"
        servers.kube.apply(manifest("v1", "Namespace", None, name, metadata={"labels": labels}))
        return name

    return make
