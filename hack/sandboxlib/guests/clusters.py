"""What a Cluster needs to take the sandbox's apiserver for its own."""

import base64
import json
import threading
import time
from pathlib import Path

import yaml

from sandboxlib import manifests
from sandboxlib.folder import Folder
from sandboxlib.guests.mirror import Mirror
from sandboxlib.kube import Kube, KubeError, Object
from sandboxlib.objects import CAPV, CLUSTER_NAME, KUBEADM, manifest, reference
from sandboxlib.tools import KUBERNETES_VERSION
from sandboxlib.waiting import wait_for


def install_shared(kube: Kube) -> None:
    for obj in manifests.read(Path(__file__).with_name("kubeadm.yaml")):
        kube.apply(obj)
    infrastructure = reference(CAPV, "VSphereMachineTemplate", "probe")
    spec = {"version": f"v{KUBERNETES_VERSION}", "machineTemplate": {"spec": {"infrastructureRef": infrastructure}}}
    probe = manifest(KUBEADM, "KubeadmControlPlane", "default", "sandbox-probe", spec=spec)
    wait_for(
        "the apiserver to act on the policy",
        lambda: "annotations" in kube.apply(probe, dry_run=True)["metadata"],
        tolerate=(KubeError,),
    )


def supply_secrets(folder: Folder, kube: Kube) -> None:
    """Runs for ever, apart from the VMs: Cluster API waits half a minute if it looks for a kubeconfig too soon."""
    changed = threading.Event()
    clusters = Mirror(kube, "Cluster", changed)
    supplied: set[tuple[str, bool]] = set()
    while changed.wait():
        changed.clear()
        for cluster in clusters.objects().values():
            metadata = cluster["metadata"]
            need = metadata["uid"], _uses_kubeadm(cluster)  # A Cluster may get its control plane later.
            if need in supplied or "deletionTimestamp" in metadata:
                continue
            try:
                for secret in _secrets(folder, cluster):
                    kube.apply(secret)
                supplied.add(need)
            except KubeError as error:
                print(error)
                time.sleep(0.2)
                changed.set()


def _uses_kubeadm(cluster: Object) -> bool:
    spec = cluster["spec"]
    return spec.get("controlPlaneRef", {}).get("kind") == "KubeadmControlPlane" or "topology" in spec


def _secrets(folder: Folder, cluster: Object) -> list[Object]:
    """They are Opaque, which tells KubeadmControlPlane to leave the kubeconfig alone. Nothing uses the etcd pair."""
    namespace, name, uid = (cluster["metadata"][field] for field in ("namespace", "name", "uid"))
    contents = {"kubeconfig": {"value": _kubeconfig(folder, name)}}
    if _uses_kubeadm(cluster):
        contents["etcd"] = {"tls.crt": (folder.pki / "ca.crt").read_text()}
        contents["apiserver-etcd-client"] = {file: (folder.pki / file).read_text() for file in ("tls.crt", "tls.key")}
    owner = {"apiVersion": cluster["apiVersion"], "kind": "Cluster", "name": name, "uid": uid}
    return [
        manifest(
            "v1",
            "Secret",
            namespace,
            f"{name}-{purpose}",
            metadata={"labels": {CLUSTER_NAME: name}, "ownerReferences": [owner]},
            data={field: base64.b64encode(text.encode()).decode() for field, text in texts.items()},
        )
        for purpose, texts in contents.items()
    ]


def _kubeconfig(folder: Folder, name: str) -> str:
    """The administrator's, in the form that Cluster API writes: YAML, with its names and an embedded certificate."""
    config, user = json.loads(folder.kubeconfig.read_text()), f"{name}-admin"
    config["clusters"][0]["name"], config["users"][0]["name"] = name, user
    config["contexts"] = [{"name": f"{user}@{name}", "context": {"cluster": name, "user": user}}]
    return yaml.safe_dump(config | {"current-context": f"{user}@{name}"})
