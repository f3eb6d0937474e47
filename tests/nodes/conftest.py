"""An apiserver without Cluster API, and two vCenters. A cluster has one set of Nodes, so tests run one at a time."""

import pytest

from sandboxlib import ROOT, manifests
from sandboxlib.servers import apiserver_in, empty_vcenter
from tests.nodes.cluster import Cluster


@pytest.fixture(scope="package")
def apiserver(tmp_path_factory):
    with apiserver_in(tmp_path_factory.mktemp("nodes")) as sandbox:
        yield sandbox


@pytest.fixture(scope="package")
def vcenters():
    with empty_vcenter() as first, empty_vcenter() as second:
        yield [first, second]


@pytest.fixture
def cluster(apiserver, vcenters, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(apiserver.folder.kubeconfig))
    cluster = Cluster(apiserver, vcenters)
    yield cluster
    cluster.remove()


@pytest.fixture
def crds(apiserver):
    manifests.establish(apiserver.kube, manifests.read(*ROOT.glob("crds/*.yaml")))
