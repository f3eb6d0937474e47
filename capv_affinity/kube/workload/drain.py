"""Drains a Node in rounds. A round asks once for each eviction, and reports what is left. No Pod is ever deleted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import quote

from capv_affinity.api.objects import Json, condition_of, dig
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.workload.connection import Connection, StatusError, excerpt
from capv_affinity.kube.workload.nodes import cordon, report_of
from capv_affinity.kube.workload.pods import DRAIN_LABEL, Pod, Treatment, read_pod
from capv_affinity.kube.workload.volumes import attached_volumes
from capv_affinity.model.nodes import NodeReport

RETURN_PERIOD = 60.0
"""Seconds between the evictions of a Pod that keeps coming back. The scheduler may yet choose another Node."""
MAX_PODS = 5000
_NAMED = 3


class Drain:
    """One Node's drain. It remembers only which Pods came back, so a new Drain can take over at any time."""

    def __init__(self, node: str, own_pod: tuple[str, str] | None = None) -> None:
        """`own_pod` is the namespace and name of the Pod that we run in."""
        self._node, self._own_pod = node, own_pod
        self._first_pods: frozenset[str] | None = None
        self._returns: Counter[str] = Counter()
        """For each owner, how many of its Pods we have evicted that arrived after the cordon."""
        self._evicted_at: dict[str, float] = {}

    async def run_round(self, connection: Connection, now: float) -> NodeReport:
        node = await cordon(connection, self._node)
        if node is None:
            return NodeReport()
        pods = await self._read_pods(connection)
        leaving = [pod for pod in pods if pod.treatment in (Treatment.EVICT, Treatment.WAIT)]
        # Without a kubelet, a terminating Pod never disappears and a volume never detaches.
        is_unreachable = condition_of(node, "Ready").get("status") == "Unknown"
        if is_unreachable:
            leaving = [pod for pod in leaving if pod.stops_by is None or now < pod.stops_by]
        # Our own Pod goes last, because the drain pauses until another replica leads.
        leaving = [pod for pod in leaving if (pod.namespace, pod.name) != self._own_pod] or leaving

        report = report_of(node)
        if leaving:
            refusals, waits = await self._evict_all(connection, leaving, now)
            return report._replace(waits_for="; ".join(refusals + waits), is_refused=bool(refusals))
        kept = {claim for pod in pods if pod.treatment is Treatment.SKIP for claim in pod.claims}
        if not is_unreachable and (volumes := await attached_volumes(connection, node, kept)):
            return report._replace(waits_for=f"{_some('volume', volumes)} to detach")
        return report

    async def _read_pods(self, connection: Connection) -> list[Pod]:
        pods = []
        async for pod in connection.items("/api/v1/pods", fieldSelector=f"spec.nodeName={self._node}"):
            pods.append(read_pod(pod))
            if len(pods) > MAX_PODS:
                raise KubeError(f"the Node has more than {MAX_PODS} Pods")
        if self._first_pods is None:
            self._first_pods = frozenset(pod.uid for pod in pods)
        if len(self._returns) > MAX_PODS:
            self._returns, self._evicted_at = Counter(), {}
        return pods

    async def _evict_all(self, connection: Connection, pods: list[Pod], now: float) -> tuple[list[str], list[str]]:
        """Return what blocks the drain, and what only takes time, in words."""
        refused: dict[str, list[Pod]] = defaultdict(list)
        stopping, completing, returning = [], [], set()
        for pod in pods:
            if pod.treatment is Treatment.WAIT:
                completing.append(pod)
                continue
            is_new = pod.uid not in (self._first_pods or ())
            is_terminating = pod.stops_by is not None
            # The first new Pod does not count as a return: the scheduler may have bound it just before the cordon.
            keeps_returning = is_new and self._returns[pod.owner] > (1 if is_terminating else 0)
            is_due = not keeps_returning or now >= self._evicted_at[pod.owner] + RETURN_PERIOD
            if is_due and not is_terminating:
                if why := await _evict(connection, pod):
                    refused[why].append(pod)
                    continue
                if is_new:
                    self._returns[pod.owner] += 1
                    self._evicted_at[pod.owner] = now
            if keeps_returning:
                returning.add(pod.owner)
            else:
                stopping.append(pod)

        refusals = [f"{_some('Pod', refused[why])}, whose eviction {why}" for why in sorted(refused)[:_NAMED]]
        if returning:
            refusals.append(
                f"the Pods of {_listed(returning)}, which come back to the cordoned Node after each eviction "
                f"(remove their toleration or nodeName, or label them {DRAIN_LABEL}=skip)"
            )
        waits = [f"{_some('Pod', completing)} to complete ({DRAIN_LABEL}=wait-completed)"] if completing else []
        if stopping:
            waits.append(f"{_some('Pod', stopping)} to stop")
        return refusals, waits


async def _evict(connection: Connection, pod: Pod) -> str | None:
    """Ask for a Pod's eviction. Return how it was refused, if it was."""
    path = f"/api/v1/namespaces/{quote(pod.namespace, safe='')}/pods/{quote(pod.name, safe='')}/eviction"
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.namespace, "name": pod.name},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    try:
        await connection.request("POST", path, eviction)
    except StatusError as error:
        if budget := _budget_in(error.body):
            return f"the PodDisruptionBudget {excerpt(f'{pod.namespace}/{budget}')} refuses"
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # otherwise the Pod is gone or replaced
            return f"is refused ({error.cause})"
    return None


def _budget_in(status: Json) -> str | None:
    """Return only the budget's name. The rest of the message has counts, which change from round to round."""
    for cause in dig(status, "details", "causes") or ():
        if found := re.match(r"The disruption budget (\S+)", cause.get("message", "")):
            return found[1]
    return None


def _some(noun: str, things: Iterable[object]) -> str:
    texts = {excerpt(str(thing)) for thing in things}
    return f"the {noun}{'s' if len(texts) > 1 else ''} {_listed(texts)}"


def _listed(texts: set[str]) -> str:
    return ", ".join(sorted(texts)[:_NAMED]) + (" and others" if len(texts) > _NAMED else "")
