"""When Helm runs the hook of `nodes.enabled`. tests/nodes runs what is in it."""

from functools import partial

import pytest

from sandboxlib import SandboxError
from sandboxlib.chart import CHART, helm


@pytest.mark.long
def test_helm_runs_the_hook_only_after_the_controller_is_gone(servers, new_namespace):
    kube, home = servers.kube, new_namespace()
    run = partial(helm, f"--namespace={home}", kubeconfig=servers.folder.kubeconfig)
    run("install", "ours", CHART, values={"nodes": {"enabled": True}, "crds": {"install": False}})
    assert (bool(kube.get("Deployment", home, "capv-affinity")), kube.items("Job", home)) == (True, [])

    with pytest.raises(SandboxError, match=r"capv-affinity-uninstall|timed out|deadline"):  # No kubelet runs the Job.
        run("uninstall", "ours", "--timeout=2s")

    assert (kube.get("Deployment", home, "capv-affinity"), kube.get("ClusterRole", None, "capv-affinity")) == (
        None,
        None,
    )
    assert kube.get("Job", home, "capv-affinity-uninstall")
