"""Polls a Machine's Node. Nothing watches a workload cluster, so the step asks again while it waits."""

from collections.abc import Hashable
from dataclasses import dataclass

from capv_affinity.model.actions import Answer, NodeCall
from capv_affinity.model.nodes import NodeRef, NodeReport, NodeTask
from capv_affinity.model.snapshot import Snapshot

POLL = 3.0
"""Seconds between calls."""
FRESH = 30.0
"""We go on from a report only while it is at most this many seconds old."""
NODE_GRACE = 60.0
"""Seconds that a working control plane may take to notice that a kubelet is silent. Kubernetes' default is 50."""


@dataclass(frozen=True)
class NodeCalls:
    snapshot: Snapshot
    node: NodeRef | None
    """This is None while the Machine's status names no Node, as it does for a moment after `clusterctl move`."""

    @property
    def latest(self) -> NodeReport | None:
        return self._answer.report if self._answer else None

    @property
    def failure(self) -> str:
        failure = self.snapshot.failures.get(self._key)
        return failure.message if failure else "" if self.node else "the Machine's status names no Node"

    @property
    def is_monitored(self) -> bool:
        """Whether the cluster has answered for so long that a Ready cannot be left over from before an outage."""
        return self._answer is not None and self._answer.lasted >= NODE_GRACE

    def confirmed_by(self, task: NodeTask) -> NodeReport | None:
        """Return the latest report if it is recent and from `task`, and no call is running that could outdate it."""
        answer = self._answer_to(task)
        is_current = answer and self.snapshot.now < answer.time + FRESH and self._key not in self.snapshot.in_flight
        return self.latest if is_current else None

    def next_call(self, task: NodeTask) -> tuple[NodeCall | None, float | None]:
        """Return the call to make now, or else the time at which it is due."""
        if (answer := self._answer_to(task)) and self.snapshot.now < answer.time + POLL:
            return None, answer.time + POLL
        return NodeCall(self.node, task) if self.node else None, None

    def _answer_to(self, task: NodeTask) -> Answer | None:
        return self._answer if self.node and self._answer and self._answer.action == NodeCall(self.node, task) else None

    @property
    def _answer(self) -> Answer | None:
        return self.snapshot.answers.get(self._key)

    @property
    def _key(self) -> Hashable:
        return NodeCall(self.node, NodeTask.READ).key if self.node else None
