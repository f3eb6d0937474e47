"""The guests' side in Kubernetes: a Node for each Machine whose VM has booted, Ready while that runs."""

import datetime
from collections.abc import Iterable

from sandboxlib.kube import Kube, KubeError, Object, condition
from sandboxlib.objects import CONTROL_PLANE, manifest
from sandboxlib.tools import KUBERNETES_VERSION

GUEST = "sandbox.capv-affinity.io/guest"
REMINDERS = "sandbox.capv-affinity.io/reminders"
MIRROR = "kubernetes.io/config.mirror"
ROLE = "node-role.kubernetes.io/control-plane"
UNREACHABLE = "node.kubernetes.io/unreachable"
PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
STATIC_PODS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def sync(kube: Kube, machines: Iterable[Object], nodes: Iterable[Object], boot_ids: dict[str, str | None]) -> None:
    ours = {node["spec"]["providerID"]: node for node in nodes if GUEST in node["metadata"].get("labels", {})}
    for provider_id in ours.keys() - boot_ids.keys():
        kube.delete("Node", None, ours[provider_id]["metadata"]["name"])
    for machine in machines:
        provider_id = machine["spec"].get("providerID")
        if provider_id not in boot_ids:
            continue
        boot_id, node = boot_ids[provider_id], ours.get(provider_id)
        is_ready = condition(node or {}, "Ready").get("status") == "True"
        reported_boot_id = (node or {}).get("status", {}).get("nodeInfo", {}).get("bootID")
        try:
            if node and is_ready and not boot_id:
                _mark_unreachable(kube, node)
            elif "deletionTimestamp" in machine["metadata"]:
                continue
            elif boot_id and not (is_ready and reported_boot_id == boot_id):
                _join(kube, machine, node, boot_id)
            elif node and "nodeRef" not in machine.get("status", {}):
                _remind(kube, machine, node)
        except KubeError as error:  # One Machine's trouble must not keep the others out.
            print(error)


def _join(kube: Kube, machine: Object, node: Object | None, boot_id: str) -> None:
    """Safe to repeat, and done only once the Node is Ready. A Node has no address, so that nothing dials it."""
    namespace = machine["metadata"]["namespace"]
    name = f"{machine['metadata']['name']}.{namespace}"  # Machines of every namespace share these Nodes.
    bootstrap = machine["spec"]["bootstrap"].get("configRef", {})
    runs_kubeadm = CONTROL_PLANE in machine["metadata"].get("labels", {}) and bootstrap.get("kind") == "KubeadmConfig"
    if runs_kubeadm:  # Otherwise KubeadmControlPlane tries to read this date from the Node's apiserver.
        expiry = {"machine.cluster.x-k8s.io/certificates-expiry": _now(datetime.timedelta(days=365))}
        kube.patch("KubeadmConfig", namespace, bootstrap["name"], {"metadata": {"annotations": expiry}})
    if node:  # It has booted again, and keeps its cordon and all else that others have set.
        _set_unreachable_taints(kube, name, ())
    else:
        labels = {GUEST: ""} | ({ROLE: ""} if runs_kubeadm else {})
        taints = [{"key": ROLE, "effect": "NoSchedule"}] if runs_kubeadm else []
        spec = {"providerID": machine["spec"]["providerID"], "taints": taints}
        node = kube.apply(manifest("v1", "Node", None, name, metadata={"labels": labels}, spec=spec))
    for component in STATIC_PODS if runs_kubeadm else ():
        _run_static_pod(kube, node, component)
    info = {"kubeletVersion": machine["spec"].get("version", f"v{KUBERNETES_VERSION}"), "bootID": boot_id}
    conditions = _conditions({"Ready": "True"} | dict.fromkeys(PRESSURES, "False"), reason="Simulated")
    kube.patch("Node", None, f"{name}/status", {"status": {"conditions": conditions, "nodeInfo": info}})
    print(f"{name} has joined")


def _mark_unreachable(kube: Kube, node: Object) -> None:
    """Do what the node lifecycle controller does when a kubelet stops reporting, but without its grace period."""
    name = node["metadata"]["name"]
    _set_unreachable_taints(kube, name, ("NoSchedule", "NoExecute"))
    for pod in (f"{component}-{name}" for component in STATIC_PODS if ROLE in node["metadata"]["labels"]):
        if kube.get("Pod", "kube-system", pod):
            not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
            kube.patch("Pod", "kube-system", f"{pod}/status", not_ready)
    unknown = dict.fromkeys(("Ready", *PRESSURES), "Unknown")
    conditions = _conditions(unknown, reason="NodeStatusUnknown", message="Kubelet stopped posting node status.")
    kube.patch("Node", None, f"{name}/status", {"status": {"conditions": conditions}})
    print(f"{name} is unreachable")


def _set_unreachable_taints(kube: Kube, name: str, effects: Iterable[str]) -> None:
    """A patch replaces the whole list, so it is made from a fresh read, and fails if the Node has changed since."""
    node = kube.request("GET", kube.path("Node", None, name))
    taints = [taint for taint in node["spec"].get("taints", []) if taint["key"] != UNREACHABLE]
    taints += [{"key": UNREACHABLE, "effect": effect, "timeAdded": _now()} for effect in effects]
    version = {"resourceVersion": node["metadata"]["resourceVersion"]}
    kube.patch("Node", None, name, {"metadata": version, "spec": {"taints": taints}})


def _remind(kube: Kube, machine: Object, node: Object) -> None:
    """Cluster API watches the Nodes only of a Cluster with a control plane. In any other, it misses a Node that comes
    late until the Machine changes. So the Machine is changed every ten seconds, for a minute."""
    joined = datetime.datetime.fromisoformat(node["metadata"]["creationTimestamp"])
    reminders = min((datetime.datetime.now(datetime.UTC) - joined).seconds // 10, 6)
    metadata = machine["metadata"]
    if str(reminders) != metadata.get("annotations", {}).get(REMINDERS, "0"):
        changes = {"metadata": {"annotations": {REMINDERS: str(reminders)}}}
        kube.patch("Machine", metadata["namespace"], metadata["name"], changes)


def _conditions(statuses: dict[str, str], **fields: str) -> list[Object]:
    return [{"type": kind, "status": value, "lastTransitionTime": _now(), **fields} for kind, value in statuses.items()]


def _run_static_pod(kube: Kube, node: Object, component: str) -> None:
    """The garbage collector removes it with its Node. No kubelet would confirm a graceful end, so it has none."""
    owner = {"apiVersion": "v1", "kind": "Node", "name": node["metadata"]["name"], "uid": node["metadata"]["uid"]}
    name = f"{component}-{owner['name']}"
    metadata = {
        "labels": {"tier": "control-plane", "component": component},
        "annotations": {MIRROR: component},
        "ownerReferences": [owner],
    }
    spec = {
        "nodeName": owner["name"],
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": component, "image": component}],
    }
    kube.apply(manifest("v1", "Pod", "kube-system", name, metadata=metadata, spec=spec))
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    kube.patch("Pod", "kube-system", f"{name}/status", {"status": status})


def _now(offset: datetime.timedelta = datetime.timedelta()) -> str:
    return (datetime.datetime.now(datetime.UTC) + offset).strftime("%Y-%m-%dT%H:%M:%SZ")
