"""The test's apiserver as a workload cluster, and servers that stand in for a broken one."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from capv_affinity.api import names
from capv_affinity.controller.fence import Fence
from capv_affinity.controller.node_calls import NodeCalls
from capv_affinity.model.actions import NodeCall
from capv_affinity.model.nodes import NodeRef, NodeTask
from capv_affinity.providers.capv.kubeconfigs import kubeconfig_for
from sandboxlib.objects import manifest


class Workload:
    """A Cluster with one Node, which has the name of the test's namespace."""

    def __init__(self, servers, client, namespace):
        self.kube, self.folder, self.namespace, self.is_leader = servers.kube, servers.folder, namespace, True
        self.calls = NodeCalls(partial(kubeconfig_for, client), Fence(lambda: self.is_leader))
        self.store_kubeconfig()
        self.kube.apply(manifest("v1", "ServiceAccount", namespace, "default"))
        self.kube.apply(manifest("v1", "Node", None, namespace))
        self.set_status("Node", namespace, conditions=[{"type": "Ready", "status": "True"}], nodeInfo={"bootID": "b1"})

    def store_kubeconfig(self, name="prod", user=None, **cluster):
        config = json.loads(self.folder.kubeconfig.read_text())
        config["clusters"][0]["cluster"] |= cluster
        config["users"][0]["user"] = user or config["users"][0]["user"]
        data = {"value": base64.b64encode(json.dumps(config).encode()).decode()}
        labels = {"labels": {names.CLUSTER_NAME: name}}
        self.kube.apply(manifest("v1", "Secret", self.namespace, f"{name}-kubeconfig", metadata=labels, data=data))

    def action(self, task, cluster="prod", node=None):
        return NodeCall(NodeRef(self.namespace, cluster, node or self.namespace), task)

    def run(self, task, **where):
        return self.calls.run(self.action(task, **where))

    def drain(self):
        return self.run(NodeTask.DRAIN)

    def cordon(self):
        """Return whether the Node is cordoned, and whether it has our annotation."""
        node = self.kube.get("Node", None, self.namespace)
        return node["spec"].get("unschedulable", False), names.CORDONED in node["metadata"].get("annotations", {})

    def set_status(self, kind, name, **status):
        namespace = None if kind in ("Node", "VolumeAttachment") else self.namespace
        path = f"{self.kube.path(kind, namespace, name)}/status"
        self.kube.request("PATCH", path, {"status": status}, "application/merge-patch+json")

    def add_pod(self, name, owner="ReplicaSet", phase="Running", metadata=None, **spec):
        owners = [{"apiVersion": "apps/v1", "kind": owner, "name": "web", "uid": "1", "controller": True}]
        spec = {"nodeName": self.namespace, "containers": [{"name": "c", "image": "none"}]} | spec
        metadata = {"ownerReferences": owners} | (metadata or {})
        self.kube.apply(manifest("v1", "Pod", self.namespace, name, metadata=metadata, spec=spec))
        self.set_status("Pod", name, phase=phase, conditions=[{"type": "Ready", "status": "True"}])

    def terminating(self):
        pods = self.kube.items("Pod", self.namespace)
        return {pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]}

    def stop_pods(self):
        """Remove the terminating Pods, as the kubelet would."""
        for name in self.terminating():
            self.kube.request("DELETE", self.kube.path("Pod", self.namespace, name), {"gracePeriodSeconds": 0})


@contextmanager
def server(folder, answer):
    """Yield the URL of a server with the apiserver's certificate. `answer(handler)` writes each response."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                answer(self)

        def send(self, status, body, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder.pki / "tls.crt", folder.pki / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
