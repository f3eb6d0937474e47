"""What the scheduler and the kubelets would do for Pods, so that a drain has something to evict. No container runs."""

from collections import Counter
from collections.abc import Iterable

from sandboxlib.guests.nodes import GUEST, MIRROR
from sandboxlib.kube import Kube, KubeError, Object, condition
from sandboxlib.objects import manifest


def sync(kube: Kube, pods: Iterable[Object], nodes: Iterable[Object]) -> None:
    ours = {node["metadata"]["name"]: node for node in nodes if GUEST in node["metadata"].get("labels", {})}
    for pod in pods:
        node_name = pod["spec"].get("nodeName")
        try:
            if node_name is None and any(_fits(pod, node) for node in ours.values()):
                _schedule(kube, pod)
            elif node_name in ours and MIRROR not in pod["metadata"].get("annotations", {}):
                _run(kube, pod, kubelet_runs=_is_ready(ours[node_name]))
        except KubeError as error:  # One Pod's trouble must not stop the others.
            print(error)


def _schedule(kube: Kube, pod: Object) -> None:
    """It reads afresh, because our copies may lack a cordon or the last binding, and tests count on both."""
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    load = Counter(other["spec"].get("nodeName") for other in kube.items("Pod", namespace))
    if fitting := [node["metadata"]["name"] for node in kube.items("Node", None, GUEST) if _fits(pod, node)]:
        target = {"kind": "Node", "name": min(fitting, key=lambda node: (load[node], node))}
        binding = manifest("v1", "Binding", namespace, name, target=target)
        kube.request("POST", kube.path("Pod", namespace, f"{name}/binding"), binding)


def _fits(pod: Object, node: Object) -> bool:
    """A Pod runs on the Machines of its own namespace. It tolerates no taint."""
    is_tainted = any(taint["effect"] != "PreferNoSchedule" for taint in node["spec"].get("taints", []))
    return (
        node["metadata"]["name"].endswith(f".{pod['metadata']['namespace']}")
        and _is_ready(node)
        and not (is_tainted or node["spec"].get("unschedulable"))
        and pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
    )


def _run(kube: Kube, pod: Object, *, kubelet_runs: bool) -> None:
    """Only a kubelet confirms a graceful deletion, so a Pod on a Node that is down stays Terminating."""
    metadata = pod["metadata"]
    namespace, name = metadata["namespace"], metadata["name"]
    if kubelet_runs and metadata.get("deletionGracePeriodSeconds"):
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
        kube.request("DELETE", kube.path("Pod", namespace, name), options)
    elif kubelet_runs != _is_ready(pod) and pod["status"]["phase"] in ("Pending", "Running"):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(kubelet_runs)}]}
        kube.patch("Pod", namespace, f"{name}/status", {"status": status})


def _is_ready(obj: Object) -> bool:
    return condition(obj, "Ready").get("status") == "True"
