"""Carries out NodeCalls, and keeps each Node's drain from one call to the next."""

import socket
import threading
from collections.abc import Callable

import structlog

from capv_affinity.controller.clock import now
from capv_affinity.controller.fence import Fence
from capv_affinity.kube.context import own_namespace
from capv_affinity.kube.workload.connection import Connection, call
from capv_affinity.kube.workload.drain import Drain
from capv_affinity.kube.workload.kubeconfig import Kubeconfig
from capv_affinity.kube.workload.nodes import read_node, report_of, uncordon
from capv_affinity.model.actions import NodeCall
from capv_affinity.model.nodes import NodeRef, NodeReport, NodeTask

log = structlog.get_logger()

FORGOTTEN_AFTER = 180.0
"""Seconds without a round after which a drain counts as over."""


class NodeCalls:
    def __init__(self, find_kubeconfig: Callable[[str, str], Kubeconfig], fence: Fence) -> None:
        self._find_kubeconfig, self._fence = find_kubeconfig, fence
        self._own_pod = own_namespace(), socket.gethostname()  # a Pod's host name is its name
        self._lock = threading.Lock()
        self._drains: dict[NodeRef, tuple[Drain, float]] = {}

    def run(self, action: NodeCall) -> NodeReport:
        """Raises KubeError or DeposedError."""
        node, drain = action.node, self._drain_for(action)

        async def work(connection: Connection) -> NodeReport:
            if drain:
                return await drain.run_round(connection, now())
            task = uncordon if action.task is NodeTask.UNCORDON else read_node
            return report_of(await task(connection, node.name))

        self._fence.check()
        report = call(self._find_kubeconfig(node.namespace, node.cluster), work, self._fence.check)
        log.debug(action.purpose, namespace=node.namespace, cluster=node.cluster, **report._asdict())
        return report

    def _drain_for(self, action: NodeCall) -> Drain | None:
        node = action.node
        with self._lock:
            self._drains = {ref: kept for ref, kept in self._drains.items() if now() < kept[1] + FORGOTTEN_AFTER}
            if action.task is NodeTask.UNCORDON:
                self._drains.pop(node, None)
            if action.task is not NodeTask.DRAIN:
                return None
            if node in self._drains:
                drain, _ = self._drains[node]
            else:
                drain = Drain(node.name, self._own_pod)
                log.info("draining a Node", namespace=node.namespace, cluster=node.cluster, node=node.name)
            self._drains[node] = drain, now()
            return drain
