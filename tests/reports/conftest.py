"""An apiserver with nothing of ours in it, and two vCenters."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from capv_affinity.api import names
from sandboxlib import pki
from sandboxlib.kube import KubeError
from sandboxlib.sandbox import Sandbox
from sandboxlib.tools import vcsim_binary
from sandboxlib.vcsim import Vcsim
from sandboxlib.waiting import wait_for

KINDS = (names.CLUSTER, names.MACHINE, names.VSPHERE_CLUSTER, names.VSPHERE_MACHINE, names.VSPHERE_VM)


def definition(kind):
    """Cluster API's own need their managers, for conversion."""
    plural = f"{kind.name.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": plural}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{kind.group}"},
        "spec": spec | {"versions": [{"name": "v1beta2", "served": True, "storage": True, "schema": schema}]},
    }


@pytest.fixture(scope="package")
def apiserver(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("reports"))
    sandbox.folder.reset()
    pki.create(sandbox.folder)
    try:
        sandbox.start("etcd")
        sandbox.start("kube-apiserver")
        for kind in KINDS:
            sandbox.kube.apply(definition(kind))
        for kind in KINDS:
            wait_for(kind.name, lambda kind=kind: sandbox.kube.items(kind.name) == [], tolerate=(KubeError,))
        yield sandbox
    finally:
        sandbox.down()


@pytest.fixture(scope="package")
def vcenters():
    command = [vcsim_binary(), "-l", "127.0.0.1:0", "-username", "tester", "-password", "secret"]
    with ExitStack() as stack:
        started = []
        for _ in range(2):
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            started.append(Vcsim(process.stdout.readline().strip().replace("https://", "https://tester:secret@")))
        yield started


@pytest.fixture(autouse=True)
def _only_these_servers(apiserver, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GOVC_", "VSPHERE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(apiserver.folder.kubeconfig))
