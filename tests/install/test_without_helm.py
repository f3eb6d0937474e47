"""The manual's kubectl commands, from installing to the last trace."""

import os
import shutil
import subprocess

import pytest

from sandboxlib import ROOT
from sandboxlib.chart import NAMESPACE
from sandboxlib.tools import kubernetes_binary
from tests.docs.pages import PAGES

(KUSTOMIZATION,) = (block for block in PAGES[ROOT / "docs/install.md"].blocks if block.text.startswith("resources:"))
CRDS = {f"{file.stem}.capv-affinity.io" for file in ROOT.glob("crds/*.yaml")}


@pytest.fixture
def kubectl(servers, tmp_path):
    """Runs beside a checkout, where the manual puts the kustomization."""
    servers.start("kube-controller-manager")  # which empties a namespace that is deleted
    for folder in ("crds", "deploy"):
        shutil.copytree(ROOT / folder, tmp_path / "capv-affinity" / folder)
    (tmp_path / "kustomization.yaml").write_text(KUSTOMIZATION.text)
    env = {"PATH": os.defpath, "KUBECONFIG": servers.folder.kubeconfig, "KUBECACHEDIR": tmp_path / "cache"}

    def run(line, inside="."):
        subprocess.run([kubernetes_binary("kubectl"), *line.split()], cwd=tmp_path / inside, env=env, check=True)

    return run


def ours(servers, kind):
    return {obj["metadata"]["name"] for obj in servers.kube.items(kind) if "capv-affinity" in obj["metadata"]["name"]}


def test_kustomize_installs_and_removes_everything(servers, kubectl):
    kinds = ("CustomResourceDefinition", "Namespace", "Deployment", "ClusterRole", "MutatingWebhookConfiguration")

    kubectl("apply -k .")
    assert [kind for kind in kinds if not ours(servers, kind)] == []

    kubectl("delete -k .")
    assert [kind for kind in kinds if ours(servers, kind)] == []


def test_what_helm_leaves_behind_can_be_deleted(servers, kubectl):
    kubectl("apply -f crds", inside="capv-affinity")
    kubectl(f"create namespace {NAMESPACE}")
    assert (ours(servers, "CustomResourceDefinition"), ours(servers, "Namespace")) == (CRDS, {NAMESPACE})

    kubectl("delete -f crds", inside="capv-affinity")
    kubectl(f"delete namespace {NAMESPACE}")

    assert ours(servers, "CustomResourceDefinition") | ours(servers, "Namespace") == set()
