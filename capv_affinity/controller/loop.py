"""The reconcile loop. It reads the cached objects, runs a step, submits the actions, and waits for a change."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

import structlog

from capv_affinity.api import names
from capv_affinity.api.objects import Json, Objects, Unknown
from capv_affinity.controller import metrics
from capv_affinity.controller.clock import now
from capv_affinity.controller.executor import Executor
from capv_affinity.controller.fence import Fence
from capv_affinity.controller.health import Health
from capv_affinity.controller.log_fields import fields_of
from capv_affinity.controller.node_calls import NodeCalls
from capv_affinity.controller.rate_limiter import RateLimiter
from capv_affinity.controller.vcenters import VCenters
from capv_affinity.controller.writer import Writer
from capv_affinity.kube.cache import Cache
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.scope import EVERYTHING, Scope
from capv_affinity.kube.workload.kubeconfig import Kubeconfig
from capv_affinity.model.actions import Action, VCenterAction
from capv_affinity.model.nodes import NodeReport
from capv_affinity.model.provider import Provider
from capv_affinity.model.sessions import Access
from capv_affinity.model.snapshot import Options
from capv_affinity.reconcile.attempts import Error
from capv_affinity.reconcile.isolation import Errors, Part
from capv_affinity.reconcile.reconciler import Reconciler
from capv_affinity.vsphere.connection import Endpoint

log = structlog.get_logger()

_GRACE = 4.0
"""Seconds to wait at shutdown for running writes to finish."""
_LONGEST_SLEEP = 3600.0


def _no_kubeconfig(client: Client, namespace: str, cluster: str) -> Kubeconfig:
    raise KubeError("this provider has no workload clusters")


@dataclass(frozen=True)
class Settings:
    provider: Provider
    find_endpoint: Callable[[Client, Access], Endpoint | Unknown]
    """Reads the credentials of a login. Raises KubeError."""
    resync_period: float
    options: Options = field(default_factory=Options)
    scope: Scope = EVERYTHING
    narrow: Callable[[Objects], Objects] = field(default=lambda objects: objects)
    """Hides the objects that are out of scope."""
    find_kubeconfig: Callable[[Client, str, str], Kubeconfig] = field(default=_no_kubeconfig)
    """Reads the kubeconfig of a workload cluster, given its namespace and name. Raises KubeError."""


class Controller:
    def __init__(self, client: Client, settings: Settings, is_leader: Callable[[], bool] = lambda: True) -> None:
        self.health = Health()
        self.stopping = threading.Event()
        self._changed = threading.Event()
        self._ended: SimpleQueue[tuple[Action, float, Error | None, NodeReport | None]] = SimpleQueue()
        self._reconciler = Reconciler(settings.provider, settings.options)
        self._errors: dict[Part, str] = {}
        self._rate_limiter = RateLimiter()
        self._provider, self._narrow = settings.provider, settings.narrow
        fence = Fence(is_leader)
        client = client.fenced(fence.check)
        find = partial(settings.find_endpoint, client)
        at_home = dict.fromkeys(settings.provider.home_kinds, settings.provider.home)
        self._cache = Cache(client, self._on_object, self.stopping, settings.scope.namespace, at_home)
        self._vcenters = VCenters(find, fence, settings.resync_period, self._changed.set)
        writer = Writer(client, self._cache, settings.scope, self.stopping)
        node_calls = NodeCalls(partial(settings.find_kubeconfig, client), fence)
        self._executor = Executor(client, settings.provider, writer, self._vcenters, node_calls, self._on_end)

    def run(self) -> bool:
        """Run steps until `stop` is called. Return whether all writes have finished."""
        with metrics.reporting(self._cache.objects, self._vcenters.are_up, lambda: self._reconciler.quorums):
            while not self.stopping.is_set():
                self._take_turn()
        is_quiet = self._executor.close(_GRACE)
        self._vcenters.close()
        return is_quiet

    def wake(self) -> None:
        """Run a step soon, because an input of the provider has changed that no watch shows."""
        self._changed.set()

    def stop(self) -> None:
        self.stopping.set()
        self._changed.set()

    def _take_turn(self) -> None:
        self._changed.clear()
        began = now()
        self.health.step_began()
        try:
            wake_at = self._step()
        except Exception:  # This is a bug, but exiting would also stop the webhook and so block every new Machine.
            metrics.STEP_ERRORS.inc()
            self._reconciler.step_failed()
            delay = self.health.step_failed()
            log.exception("a step failed", retry_in=delay)
            self.stopping.wait(delay)
            return
        self.health.step_ended()
        metrics.STEP_DURATION.observe(now() - began)
        if not self.stopping.wait(self._rate_limiter.rest_after(began, now())):
            self._changed.wait(None if wake_at is None else min(max(0, wake_at - now()), _LONGEST_SLEEP))

    def _step(self) -> float | None:
        reconciler = self._reconciler
        for _ in range(self._ended.qsize()):
            action, ended, error, report = self._ended.get()
            if failure := reconciler.finish(action, ended, error, report):
                log.warning("action failed", **fields_of(action), error=failure.message)
        readings = self._vcenters.readings()
        result = reconciler.step(self._narrow(self._cache.objects()), self._vcenters.sessions, readings, now())

        for action in result.outcome.actions:
            reconciler.start(action)
            self._executor.submit(action)
        self._report(result.errors)
        self._cache.watch(reconciler.kinds)
        self._cache.unwatch(self._cache.stores.keys() - reconciler.kinds)
        self._vcenters.want(reconciler.accesses, reconciler.details)
        return result.outcome.wake_at

    def _report(self, errors: Errors) -> None:
        """Count each Cluster's error at every step, but log it only when it is new."""
        metrics.CLUSTER_ERRORS.inc(len(errors))
        before, self._errors = self._errors, {part: repr(error) for part, error in errors.items()}
        for part, error in errors.items():
            if before.get(part) != self._errors[part]:
                log.error("cannot handle a Cluster", namespace=part.namespace, cluster=part.cluster, exc_info=error)

    def _on_object(self, kind: names.Kind, obj: Json | None) -> None:
        if obj and (server := self._provider.vcenter_changed_by(kind, obj)):
            self._vcenters.read_soon(server)
        self._changed.set()

    def _on_end(self, action: Action, error: Error | None, report: NodeReport | None) -> None:
        self._ended.put((action, now(), error, report))
        if isinstance(action, VCenterAction):
            self._vcenters.read_soon(action.session.server)
        self._changed.set()
