import os

import pytest


@pytest.fixture(autouse=True)
def _scratch_folder_and_no_servers(tmp_path, monkeypatch):
    """So that errors have short file names, and a developer's own vCenter or cluster is never asked."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("GOVC_", "VSPHERE_", "KUBERNETES_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
