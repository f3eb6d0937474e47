"""What clusterctl and cert-manager would install, with every webhook pointed at a port of this machine."""

import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import yaml

from sandboxlib import ROOT, pki
from sandboxlib.folder import Folder
from sandboxlib.kube import Kube, KubeError, Object, condition
from sandboxlib.tools import MANAGERS, kubernetes_binary, manager_folder
from sandboxlib.waiting import wait_for

CONTRACT_LABELS = {f"cluster.x-k8s.io/{version}": version for version in ("v1beta1", "v1beta2")}
CLUSTERCTL_LABEL = {"clusterctl.cluster.x-k8s.io": ""}


def read(*files: Path) -> list[Object]:
    return parse(*(file.read_text() for file in files))


def parse(*texts: str) -> list[Object]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # The CRDs are megabytes, and libyaml is ten times as fast.
    return [document for text in texts for document in yaml.load_all(text, loader) if document]


def shipped() -> list[Object]:
    """What `kubectl apply -k deploy` would apply."""
    return parse(subprocess.check_output([kubernetes_binary("kubectl"), "kustomize", ROOT / "deploy"], text=True))


def install_managers(folder: Folder, kube: Kube) -> None:
    crds = []
    for name in MANAGERS:
        source = manager_folder(name)
        for configuration in read(source / "webhooks.yaml"):
            configuration["metadata"]["name"] = f"{name}-{configuration['metadata']['name']}"
            kube.apply(served_locally(folder, name, configuration))
        for crd in read(*sorted(source.glob("crds/*.yaml"))):
            crd["metadata"].setdefault("labels", {}).update(CONTRACT_LABELS | CLUSTERCTL_LABEL)
            if len(crd["spec"]["versions"]) > 1:
                webhook = {"conversionReviewVersions": ["v1"], "clientConfig": _client(folder, name, "/convert")}
                crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
            crds.append(crd)
    establish(kube, crds)


def install_controller(folder: Folder, kube: Kube) -> None:
    """All of deploy/ but the certificate. Nothing here acts on the Deployment: a process stands in for its Pods."""
    objects = [obj for obj in shipped() if not obj["apiVersion"].startswith("cert-manager.io/")]
    crds = [obj for obj in objects if obj["kind"] == "CustomResourceDefinition"]
    establish(kube, crds)
    for obj in objects:
        if obj["kind"] == "Deployment":  # `capv-affinity check` looks here for this flag, which the process has.
            obj["spec"]["template"]["spec"]["containers"][0]["args"].append("--allow-shutdown")
        if obj not in crds:
            kube.apply(served_locally(folder, "controller", obj))


def establish(kube: Kube, crds: Iterable[Object]) -> None:
    def served(crd: Object) -> bool:
        current = kube.get("CustomResourceDefinition", None, crd["metadata"]["name"]) or {}
        return condition(current, "Established").get("status") == "True" and bool(
            kube.resource(crd["spec"]["names"]["kind"])
        )

    with ThreadPoolExecutor(4) as pool:
        for crd in list(pool.map(kube.apply, crds)):
            wait_for(f"the CRD {crd['metadata']['name']}", partial(served, crd), tolerate=(KubeError,))


def served_locally(folder: Folder, part: str, obj: Object) -> Object:
    for webhook in obj.get("webhooks", []):
        webhook["clientConfig"] = _client(folder, part, webhook["clientConfig"]["service"].get("path", "/"))
    return obj


def _client(folder: Folder, part: str, path: str) -> Object:
    address = folder.settings.address(f"{part}-webhook")
    return {"url": f"https://{address}{path}", "caBundle": pki.encoded(folder.pki / "ca.crt")}
