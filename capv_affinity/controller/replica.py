"""Runs one replica, which waits as a standby, leads, and then steps down.

A standby keeps no cache, so a new leader starts from lists that it made after the previous leader's last write.
"""

import gc
import signal
import sys
import threading

import structlog

from capv_affinity.controller.loop import Controller, Settings
from capv_affinity.controller.readiness import Readiness
from capv_affinity.kube.client import Client
from capv_affinity.kube.lease import Lease
from capv_affinity.reconcile.inputs import required_kinds

log = structlog.get_logger()


class Replica:
    def __init__(self, client: Client, settings: Settings, lease: Lease | None) -> None:
        self._lease, self._is_deposed = lease, False
        self._controller = Controller(client, settings, lease.is_held if lease else lambda: True)
        self.wake, self.stopping = self._controller.wake, self._controller.stopping
        provider, namespace = settings.provider, settings.scope.namespace
        kinds = {kind: provider.home if kind in provider.home_kinds else namespace for kind in required_kinds(provider)}
        self._readiness = Readiness(client, kinds, self.stopping)
        for number in (signal.SIGTERM, signal.SIGINT):
            # Call `stop` in a new thread. A handler interrupts the main thread, which may hold the lock that it needs.
            signal.signal(number, lambda *_: threading.Thread(target=self._controller.stop).start())

    def why_not_alive(self) -> str | None:
        return self._controller.health.trouble()

    def why_not_ready(self) -> str | None:
        return self._readiness.trouble()

    def run(self) -> bool:
        """Run until a signal arrives or the Lease is lost. Return False if the Lease was lost."""
        self._readiness.start()
        if self._lease is None:
            self._controller.run()
        elif self._lease.acquire(self._controller.stopping, self._on_loss):
            self._lease.resign(hand_over=self._controller.run())
        return not self._is_deposed

    def _on_loss(self) -> None:
        log.error("lost the Lease")
        self._is_deposed = True
        self._controller.stop()


def favour_latency() -> None:
    """Tune Python for the webhook, which waits for the solver to release the GIL after each socket read and write."""
    sys.setswitchinterval(0.0005)
    # A full collection scans the whole cache and stops every thread. We create few cycles, so it can be rare.
    gc.freeze()
    gc.set_threshold(20_000, 10, 100)
