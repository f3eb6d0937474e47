"""A replica is ready once it can list the required kinds. It stays ready, as its webhook is needed in an outage."""

import threading
from collections.abc import Mapping

import structlog

from capv_affinity.api.names import Kind
from capv_affinity.kube.client import Client, KubeError

log = structlog.get_logger()

_RETRY = 2.0


class Readiness:
    def __init__(self, client: Client, kinds: Mapping[Kind, str], stop: threading.Event) -> None:
        """`kinds` has the namespace in which each kind is listed, or "" for all."""
        self._client, self._kinds, self._stop = client, kinds, stop
        self._trouble: str | None = "starting"

    def start(self) -> None:
        threading.Thread(target=self._run, name="readiness", daemon=True).start()

    def trouble(self) -> str | None:
        return "stopping" if self._stop.is_set() else self._trouble

    def _run(self) -> None:
        unread = list(self._kinds)
        while unread and not self._stop.is_set():
            try:
                self._client.probe(unread[0], self._kinds[unread[0]])
                del unread[0]
            except KubeError as error:
                before, self._trouble = self._trouble, f"cannot list {unread[0].name} objects: {error}"
                if self._trouble != before:
                    log.warning("not ready", error=self._trouble)
                self._stop.wait(_RETRY)
        self._trouble = None
