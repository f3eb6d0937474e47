"""Runs actions in bounded thread pools and reports each result. No job in a pool retries or waits for another job."""

import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue

import structlog

from capv_affinity.controller import metrics
from capv_affinity.controller.fence import DeposedError
from capv_affinity.controller.log_fields import fields_of
from capv_affinity.controller.node_calls import NodeCalls
from capv_affinity.controller.poller import Poller
from capv_affinity.controller.vcenters import VCenters
from capv_affinity.controller.workers import Workers
from capv_affinity.controller.writer import ConflictError, UnconfirmedError, Writer
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.model.actions import Action, EditRules, Move, NodeCall, ShutDown, VCenterAction, Verb, Write
from capv_affinity.model.nodes import NodeReport
from capv_affinity.model.provider import Provider
from capv_affinity.reconcile.attempts import Cause, Error
from capv_affinity.vsphere.errors import BusyError, PrivilegeError, RefusedError, StaleError, VCenterError
from capv_affinity.vsphere.moves import cold_move, live_move
from capv_affinity.vsphere.rules import edit_rules
from capv_affinity.vsphere.shutdown import shut_down_guest

log = structlog.get_logger()

CONFIRM_PERIOD = 1.0


def error_of(action: Action, exception: BaseException) -> Error:
    if isinstance(exception, ConflictError | StaleError):
        return Error(str(exception), Cause.CONFLICT)
    # A missing privilege counts against the host: it may be granted elsewhere, and the VM's current host needs none.
    is_refusal = isinstance(exception, RefusedError | PrivilegeError) and not isinstance(exception, BusyError)
    return Error(str(exception), Cause.HOST if is_refusal and isinstance(action, Move) else Cause.OTHER)


class Executor:
    def __init__(
        self,
        client: Client,
        provider: Provider,
        writer: Writer,
        vcenters: VCenters,
        node_calls: NodeCalls,
        on_end: Callable[[Action, Error | None, NodeReport | None], None],
    ) -> None:
        self._client, self._writer, self._vcenters, self._on_end = client, writer, vcenters, on_end
        self._provider, self._node_calls = provider, node_calls
        self._writers = Workers("write", total=32, per_key=8)
        # A compute cluster's configuration has no version to detect conflicts, so all sessions edit it one at a time.
        self._rule_writers = Workers("rules", total=64, per_key=1)
        # Each Cluster has its own threads here. With a limit on the total, enough dead Clusters would delay the rest.
        self._node_callers = Workers("node", total=sys.maxsize, per_key=4)
        self._reports: dict[Hashable, NodeReport] = {}
        """The result of each NodeCall, from the end of its job until `_finish` passes it on."""
        self._under_way: set[Future[None]] = set()
        self._unconfirmed: SimpleQueue[tuple[Write, KubeError]] = SimpleQueue()
        self._closing = threading.Event()
        threading.Thread(target=self._confirm_writes, name="confirm", daemon=True).start()

    def submit(self, action: Action) -> None:
        poller = self._vcenters.pollers.get(action.session) if isinstance(action, VCenterAction) else None
        if isinstance(action, Write):
            self._start(action, self._writers, (action.ref.namespace, action.cluster), partial(self._write, action))
        elif isinstance(action, NodeCall):
            cluster = action.node.namespace, action.node.cluster
            self._start(action, self._node_callers, cluster, partial(self._call_node, action))
        elif poller and isinstance(action, ShutDown):
            cluster = action.vm_object.namespace, action.cluster
            self._start(action, poller.movers, cluster, partial(self._shut_down, poller, action))
        elif isinstance(action, ShutDown):
            self._on_end(action, Error("the vCenter session has been closed", Cause.CONFLICT), None)
        elif poller and isinstance(action, Move):
            cluster = action.vm_object.namespace, action.cluster
            self._start(action, poller.movers, cluster, partial(self._move, poller, action))
        elif poller and isinstance(action, EditRules):
            compute_cluster = poller.address, action.compute_cluster
            self._start(action, self._rule_writers, compute_cluster, partial(self._edit_rules, poller, action))
        else:  # a Reread needs no work, because `on_end` already requests a new reading of vCenter
            self._on_end(action, None, None)

    def close(self, grace: float) -> bool:
        """Cancel the queued actions. Return whether the running actions all ended within `grace` seconds."""
        self._closing.set()
        running = [future for future in self._under_way.copy() if not future.cancel()]
        return not wait(running, grace).not_done

    def _start(self, action: Action, workers: Workers, key: Hashable, work: Callable[[], None]) -> None:
        future = workers.submit(key, work)
        self._under_way.add(future)
        future.add_done_callback(partial(self._finish, action))

    def _finish(self, action: Action, future: Future[None]) -> None:
        self._under_way.discard(future)
        exception = DeposedError() if future.cancelled() else future.exception()
        if isinstance(exception, UnconfirmedError) and isinstance(action, Write):
            self._unconfirmed.put((action, exception.cause))
            return
        error = None if exception is None or isinstance(exception, DeposedError) else error_of(action, exception)
        result = (
            "done" if exception is None else "failed" if error and error.cause is not Cause.CONFLICT else "overtaken"
        )
        metrics.ACTIONS.labels(type(action).__name__, result).inc()
        if result == "failed" and not isinstance(exception, KubeError | VCenterError):
            log.error("unexpected failure of an action", **fields_of(action), exc_info=exception)
        if isinstance(exception, DeposedError) and isinstance(action, NodeCall | ShutDown):
            error = Error("it was not sent", Cause.CONFLICT)  # without an error, it would be remembered as answered
        self._on_end(action, error, self._reports.pop(action.key, None))

    def _confirm_writes(self) -> None:
        """Read the object of each unanswered write. The write may have happened, so it stays in flight until then."""
        while not self._closing.wait(CONFIRM_PERIOD):
            for _ in range(self._unconfirmed.qsize()):
                write, cause = self._unconfirmed.get()
                key = write.ref.namespace, write.cluster
                self._start(write, self._writers, key, partial(self._writer.confirm_failed, write, cause))

    def _write(self, write: Write) -> None:
        self._writer.write(write)
        (log.debug if write.verb is Verb.PATCH_STATUS else log.info)(write.why, object=str(write.ref))

    def _move(self, poller: Poller, move: Move) -> None:
        if not move.live:
            vm_object = self._client.get(move.vm_object)
            if not (self._provider.boot_is_held(vm_object) or self._provider.is_paused_for_shutdown(vm_object)):
                raise StaleError("the VM is no longer held")
        relocate = live_move if move.live else cold_move
        relocate(poller.session, move.vm, move.source, move.host, move.pool, move.datastore)
        log.info("moved a VM", object=str(move.vm_object), vm=move.vm, source=move.source, host=move.host)

    def _shut_down(self, poller: Poller, action: ShutDown) -> None:
        if not self._provider.is_paused_for_shutdown(self._client.get(action.vm_object)):
            raise StaleError("the VM is no longer paused, so it would be powered on again")
        shut_down_guest(poller.session, action.vm, action.host)
        log.info("asked a guest to shut down", object=str(action.vm_object), vm=action.vm, host=action.host)

    def _call_node(self, action: NodeCall) -> None:
        self._reports[action.key] = self._node_calls.run(action)

    def _edit_rules(self, poller: Poller, edit: EditRules) -> None:
        edit_rules(poller.session, edit.compute_cluster, edit.changes, edit.hosts)
        for change in edit.changes:
            verb = "removed" if change.new is None else "added" if change.old is None else "edited"
            vms = sorted(change.new.vms) if change.new else []
            log.info(f"{verb} a rule", rule=change.name, compute_cluster=edit.compute_cluster, vms=vms)
