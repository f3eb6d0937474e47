"""Carries actions out on bounded pools, and says how each ended."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

import structlog

from capv_affinity.api import holds
from capv_affinity.controller import metrics
from capv_affinity.controller.fence import DeposedError
from capv_affinity.controller.poller import Poller
from capv_affinity.controller.vcenters import VCenters
from capv_affinity.controller.writer import Writer
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.reconcile.actions import Action, EditRules, Move, Verb, Write
from capv_affinity.vsphere.errors import StaleError, VCenterError
from capv_affinity.vsphere.moves import cold_move, live_move
from capv_affinity.vsphere.rules import edit_rules

log = structlog.get_logger()

CONCURRENT_WRITES = 8


class Executor:
    def __init__(
        self, client: Client, writer: Writer, vcenters: VCenters, on_end: Callable[[Action, str | None], None]
    ) -> None:
        self._client, self._writer, self._vcenters, self._on_end = client, writer, vcenters, on_end
        self._writes = ThreadPoolExecutor(CONCURRENT_WRITES, "write")
        self._rule_locks: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)
        self._under_way: set[Future[None]] = set()

    def submit(self, action: Action) -> None:
        future: Future[None] | None = None
        if isinstance(action, Write):
            future = self._writes.submit(self._write, action)
        elif poller := self._vcenters.pollers.get(action.session):
            with suppress(RuntimeError):  # the session has just been closed
                if isinstance(action, Move):
                    future = poller.movers.submit(self._move, poller, action)
                elif isinstance(action, EditRules):
                    lock = self._rule_locks[poller.address, action.compute_cluster]
                    future = poller.rule_writers.submit(self._edit_rules, poller, action, lock)
        if future:
            self._under_way.add(future)
            future.add_done_callback(partial(self._finish, action))
        else:  # all that a Reread asks for is the reading that follows every action
            self._on_end(action, None)

    def close(self, grace: float) -> bool:
        """Begin nothing more. True if all that had begun has ended within `grace` seconds."""
        running = [future for future in self._under_way.copy() if not future.cancel()]
        self._writes.shutdown(wait=False)
        return not wait(running, grace).not_done

    def _finish(self, action: Action, future: Future[None]) -> None:
        self._under_way.discard(future)
        error = StaleError() if future.cancelled() else future.exception()
        result = "done" if error is None else "overtaken" if isinstance(error, StaleError | DeposedError) else "failed"
        metrics.ACTIONS.labels(type(action).__name__, result).inc()
        if result != "failed":
            self._on_end(action, None)
            return
        message = f"cannot {_purpose(action)}: {error}"
        expected = isinstance(error, KubeError | VCenterError)
        log.warning("action failed", action=str(action.key), error=message, exc_info=None if expected else error)
        self._on_end(action, message)

    def _write(self, write: Write) -> None:
        if not self._writer.write(write):
            raise StaleError("the object has changed")
        (log.debug if write.verb is Verb.PATCH_STATUS else log.info)(write.why, object=str(write.ref))

    def _move(self, poller: Poller, move: Move) -> None:
        if not move.live and not holds.boot_is_held(self._client.get(move.vsphere_vm)):
            raise StaleError("the VM is no longer held")
        relocate = live_move if move.live else cold_move
        relocate(poller.session, move.vm, move.source, move.host, move.pool, move.datastore)
        log.info("moved a VM", object=str(move.vsphere_vm), vm=move.vm, source=move.source, host=move.host)

    def _edit_rules(self, poller: Poller, edit: EditRules, lock: threading.Lock) -> None:
        with lock:
            edit_rules(poller.session, edit.compute_cluster, edit.changes, edit.hosts)
        for change in edit.changes:
            verb = "removed" if change.new is None else "added" if change.old is None else "edited"
            vms = sorted(change.new.vms) if change.new else []
            log.info(f"{verb} a rule", rule=change.name, compute_cluster=edit.compute_cluster, vms=vms)


def _purpose(action: Action) -> str:
    if isinstance(action, Write):
        return f"write {action.ref}"
    return "move the VM" if isinstance(action, Move) else "write the DRS rules"
