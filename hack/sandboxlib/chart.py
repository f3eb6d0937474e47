"""The Helm chart, which is the one source of what gets installed."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandboxlib import ROOT, SandboxError
from sandboxlib.tools import KUBERNETES_VERSION, program

CHART = ROOT / "charts/capv-affinity"
NAMESPACE = "capv-affinity-system"


def helm(*arguments: str | Path, values: Mapping[str, Any] | None = None, kubeconfig: Path | None = None) -> str:
    """It never sees the user's own cluster."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
    result = subprocess.run(
        [program("helm"), *arguments, *(["--values=-"] if values else [])],
        input=json.dumps(values or {}),
        env=inherited | {"KUBECONFIG": str(kubeconfig or os.devnull), "KUBECACHEDIR": os.devnull},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise SandboxError(f"helm {arguments[0]} failed: {result.stderr}{result.stdout}")
    return result.stdout


def render(values: Mapping[str, Any] | None = None, namespace: str = NAMESPACE) -> dict[str, list[str]]:
    """The YAML documents of each template, by its file name, in the order in which Helm would install them."""
    options = f"--namespace={namespace}", f"--kube-version={KUBERNETES_VERSION}"
    output = helm("template", "capv-affinity", CHART, *options, values=values)
    parts = re.split(r"^---\n# Source: \S+/(\S+)\n", output, flags=re.MULTILINE)
    documents: dict[str, list[str]] = {}
    for template, text in zip(parts[1::2], parts[2::2], strict=True):
        documents.setdefault(template, []).append(text.strip() + "\n")
    return documents
