"""The namespace that kubectl would use."""

import os
from pathlib import Path

from kubernetes import config

_IN_POD = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def namespace_of_context(context: str | None) -> str:
    """For a kubeconfig that a Client has already loaded."""
    if "KUBERNETES_SERVICE_HOST" in os.environ and not (context or os.environ.get("KUBECONFIG")):
        return _IN_POD.read_text().strip()
    loader = config.kube_config._get_kube_config_loader(
        os.environ.get("KUBECONFIG") or config.KUBE_CONFIG_DEFAULT_LOCATION, active_context=context
    )
    return str(loader.current_context["context"].get("namespace") or "default")
