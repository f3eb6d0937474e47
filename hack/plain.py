"""deploy/: the chart with its default values, as plain manifests for kustomize. deploy/nodes/ has nodes.enabled."""

from pathlib import Path
from typing import Any

import yaml

from sandboxlib import ROOT, chart

HEADER = "# Generated from charts/capv-affinity by hack/generate. Do not edit.\n"
MONITORING = "monitoring.yaml"

NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": chart.NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}},
}
"""Helm cannot own the namespace that it installs into, so this is not in the chart."""


def manifests() -> dict[Path, str]:
    for_nodes = {"nodes": {"enabled": True, "cleanUp": False}}  # Only Helm runs a hook at the right time.
    return _variant("deploy", "../crds", {}) | _variant("deploy/nodes", "../../crds", for_nodes)


def _variant(folder: str, crds: str, values: dict[str, Any]) -> dict[Path, str]:
    rendered = chart.render({"crds": {"install": False}, "monitoring": {"podMonitor": True, "alerts": True}} | values)
    files = {"namespace.yaml": yaml.safe_dump(NAMESPACE)}
    files |= {name: "---\n".join(documents) for name, documents in rendered.items()}
    # The monitoring objects need the Prometheus Operator, so they are applied apart.
    files["kustomization.yaml"] = kustomization([crds, *sorted(files.keys() - {MONITORING})])
    return {ROOT / folder / name: HEADER + text for name, text in files.items()}


def kustomization(resources: list[str]) -> str:
    return yaml.safe_dump(
        {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources}
    )
