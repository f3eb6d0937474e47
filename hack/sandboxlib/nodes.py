"""A cluster without Cluster API: Nodes for the VMs of a vCenter, and `run --nodes` as the chart has it."""

import json
import re
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from typing import Any
from uuid import UUID

from pyVmomi import vim

from sandboxlib import ROOT, chart, manifests, pki
from sandboxlib.commands import Command
from sandboxlib.environment import PRODUCT
from sandboxlib.folder import Folder
from sandboxlib.inventory import Inventory, default_inventory
from sandboxlib.kube import Kube, Object
from sandboxlib.objects import manifest
from sandboxlib.vcenter import VCenter
from sandboxlib.vcsim import Vcsim

VALUES = {"nodes": {"enabled": True}, "extraArgs": ["--repair-cooldown=5", "--resync-period=2"]}
"""The chart's values in a sandbox, where nobody wants to wait ten minutes between two repairs."""
SECRET = "capv-affinity-vcenter"
_MARK = "for-nodes"


def stacked_inventory() -> Inventory:
    """The usual hosts. All masters run on the first, and a worker on each host of its compute cluster."""
    inventory = default_inventory()
    hosts = inventory["computeClusters"][0]["hosts"]
    for number, host in enumerate(hosts):
        host["vms"] = [{"name": f"worker-{number}", "cpus": 8, "memory": "32Gi"}]
    hosts[0]["vms"] += [{"name": f"master-{number}", "cpus": 4, "memory": "16Gi"} for number in range(3)]
    return inventory


def bios_uuids(vcsim: Vcsim, datacenter: str | None = None) -> dict[str, str]:
    with closing(VCenter(vcsim, datacenter)) as vcenter:
        vms = vcenter.read(vim.VirtualMachine, "name", "config.uuid", "config.template").values()
    return {vm["name"]: vm["config.uuid"] for vm in vms if not vm.get("config.template")}


def node(distribution: str, name: str, uuid: str, *, is_master: bool) -> Object:
    """A Node shaped like that distribution's. Only OpenShift's have a vSphere cloud provider here."""
    spec, annotations, system_uuid = {}, {}, uuid
    match distribution:
        case "openshift":
            roles = dict.fromkeys(("master", "control-plane") if is_master else ("worker",), "")
            spec = {"providerID": f"vsphere://{uuid}"}
            annotations = {"machine.openshift.io/machine": f"openshift-machine-api/{name}"}
        case "rke2":
            roles = dict.fromkeys(("control-plane", "etcd", "master") if is_master else ("worker",), "true")
            spec, system_uuid = {"providerID": f"rke2://{name}"}, str(UUID(bytes=UUID(uuid).bytes_le))
        case "talos":
            roles, system_uuid = {"control-plane": ""} if is_master else {}, uuid.upper()
        case _:
            raise ValueError(f"no Nodes are known for {distribution}")
    labels = {f"node-role.kubernetes.io/{role}": value for role, value in roles.items()}
    metadata = {"labels": labels | {"kubernetes.io/hostname": name}, "annotations": annotations}
    status = {"nodeInfo": {"systemUUID": system_uuid}, "conditions": [{"type": "Ready", "status": "True"}]}
    return manifest("v1", "Node", None, name, metadata=metadata, spec=spec, status=status)


def register(kube: Kube, obj: Object) -> None:
    """As a kubelet does. Only a Node's creation takes its status."""
    kube.request("POST", kube.path("Node"), obj)


def login_keys(vcsim: Vcsim, prefix: str = "") -> dict[str, str]:
    keys = {name: getattr(vcsim, name) for name in ("server", "username", "password", "thumbprint")}
    return {prefix + name: value for name, value in keys.items()}


def populate(folder: Folder, kube: Kube, vcsim: Vcsim) -> None:
    """Give each VM a Node, and the controller its Secret. A VM whose name says so is a master."""
    (folder.state / _MARK).touch()
    for name, uuid in bios_uuids(vcsim).items():
        is_master = bool(re.search(r"master|control|\bcp\b", name))
        register(kube, node("openshift", re.sub("[^a-z0-9]+", "-", name.lower()).strip("-"), uuid, is_master=is_master))
    manifests.establish(kube, manifests.read(*ROOT.glob("crds/*.yaml")))
    kube.apply(manifest("v1", "Namespace", None, chart.NAMESPACE))
    kube.apply(manifest("v1", "Secret", chart.NAMESPACE, SECRET, stringData=login_keys(vcsim)))


def is_for_nodes(folder: Folder) -> bool:
    return (folder.state / _MARK).exists()


def rendered(values: Mapping[str, Any], *, hook: bool = False) -> list[Object]:
    """What Helm installs apart from the CRDs, or what its uninstall hook does."""
    templates = _templates(json.dumps(values))
    return manifests.parse(
        *(t for name, texts in templates.items() if (name == "uninstall.yaml") == hook for t in texts)
    )


@cache
def _templates(values: str) -> dict[str, list[str]]:
    return chart.render(json.loads(values) | {"crds": {"install": False}})


def controller(folder: Folder, kube: Kube, values: Mapping[str, Any]) -> tuple[Command, dict[str, str]]:
    """Install the chart, and return the command and environment of a process that stands in for its Pods."""
    command, env = stand_in(folder, kube, rendered(values))
    addresses = [f"--{role}-addr={folder.settings.address(f'controller-{role}')}" for role in ("health", "metrics")]
    return [*command, *addresses], env


def stand_in(folder: Folder, kube: Kube, objects: list[Object]) -> tuple[Command, dict[str, str]]:
    """Apply the objects. Return the arguments and the service account of their one Deployment or Job."""
    for obj in objects:
        kube.apply(obj)
    (pod,) = (obj["spec"]["template"]["spec"] for obj in objects if obj["kind"] in ("Deployment", "Job"))
    account = kube.path("ServiceAccount", chart.NAMESPACE, pod["serviceAccountName"])
    answer = kube.request("POST", f"{account}/token", {"spec": {"expirationSeconds": 365 * 24 * 3600}})
    kubeconfig = folder.state / f"{pod['serviceAccountName']}.kubeconfig"
    kubeconfig.write_text(pki.kubeconfig(folder, {"token": answer["status"]["token"]}))
    return [PRODUCT, *pod["containers"][0]["args"]], {"KUBECONFIG": str(kubeconfig)}
