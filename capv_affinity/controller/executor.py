"""Carries actions out on bounded pools, and says how each ended."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from capv_affinity.api import holds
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

    def submit(self, action: Action) -> None:
        future: Future[None] | None = None
        if isinstance(action, Write):
            future = self._writes.submit(self._write, action)
        elif poller := self._vcenters.pollers.get(action.session):
            with suppress(RuntimeError):  # the session has just been closed
                if isinstance(action, Move):
                    future = poller.movers.submit(self._move, poller, action)
                elif isinstance(action, EditRules):
                    lock = self._rule_locks[action.session.server, action.compute_cluster]
                    future = poller.rule_writers.submit(self._edit_rules, poller, action, lock)
        if future:
            future.add_done_callback(partial(self._finish, action))
        else:  # all that a Reread asks for is the reading that follows every action
            self._on_end(action, None)

    def close(self) -> None:
        self._writes.shutdown(wait=False, cancel_futures=True)

    def _finish(self, action: Action, future: Future[None]) -> None:
        error = None if future.cancelled() else future.exception()
        if error is None or isinstance(error, StaleError):
            self._on_end(action, None)
            return
        message = f"cannot {_purpose(action)}: {error}"
        expected = isinstance(error, KubeError | VCenterError)
        log.warning("action failed", action=str(action.key), error=message, exc_info=None if expected else error)
        self._on_end(action, message)

    def _write(self, write: Write) -> None:
        if self._writer.write(write):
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
