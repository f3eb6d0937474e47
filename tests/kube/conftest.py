"""A real etcd and kube-apiserver with our CRDs, and nothing else of the sandbox."""

import uuid

import pytest

from capv_affinity.api.names import Kind
from capv_affinity.kube.client import Client
from sandboxlib import ROOT, manifests
from sandboxlib.kube import KubeError
from sandboxlib.servers import apiserver_in
from sandboxlib.waiting import wait_for


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    with apiserver_in(tmp_path_factory.mktemp("kube")) as sandbox:
        for crd in manifests.read(*ROOT.glob("crds/*.yaml")):
            sandbox.kube.apply(crd)
            kind = crd["spec"]["names"]["kind"]
            wait_for(kind, lambda kind=kind: sandbox.kube.items(kind) == [], tolerate=(KubeError,))
        yield sandbox


@pytest.fixture
def client(servers, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(servers.folder.kubeconfig))
    return Client()


@pytest.fixture
def namespace(servers):
    name = f"test-{uuid.uuid4().hex[:8]}"
    servers.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name


@pytest.fixture
def new_kind(servers):
    """`new_kind(name, *versions)` defines a kind in a group of the test's own, or changes what it serves."""
    group = f"test-{uuid.uuid4().hex[:8]}.cluster.x-k8s.io"

    def define(name, *served):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [
            {"name": version, "served": version in served, "storage": version == "v1beta1", "schema": schema}
            for version in ("v1beta1", "v1beta2", "v1")
        ]
        plural = f"{name.lower()}s"
        servers.kube.apply(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": name, "plural": plural},
                    "versions": versions,
                },
            }
        )

        def is_served(version):
            try:
                found = servers.kube.request("GET", f"/apis/{group}/{version}")["resources"]
                servers.kube.request("GET", f"/apis/{group}/{version}/{plural}")
            except KubeError:
                return False
            return any(resource["kind"] == name for resource in found)

        wait_for(name, lambda: {v["name"] for v in versions if is_served(v["name"])} == set(served))
        return Kind(group, name)

    return define
