"""The thread that decides: gather the world, step, hand the actions out, sleep until something changes."""

import threading
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from capv_affinity.api import names
from capv_affinity.api.objects import Json, dig
from capv_affinity.controller.clock import now
from capv_affinity.controller.executor import Executor
from capv_affinity.controller.vcenters import VCenters
from capv_affinity.controller.writer import Writer
from capv_affinity.kube.cache import Cache
from capv_affinity.kube.client import Client
from capv_affinity.reconcile.actions import Action, Write
from capv_affinity.reconcile.arrivals import Arrivals
from capv_affinity.reconcile.attempts import Attempts
from capv_affinity.reconcile.step import step
from capv_affinity.reconcile.world import KINDS, Options, World

_SHORTEST_REST = 0.02


@dataclass(frozen=True)
class Settings:
    resync_period: float
    insecure: bool
    options: Options = field(default_factory=Options)


class Controller:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.synced = threading.Event()
        """Set once every kind has been read."""
        self._stop = threading.Event()
        self._changed = threading.Event()
        self._ended: SimpleQueue[tuple[Action, float, str | None]] = SimpleQueue()
        self._attempts = Attempts()
        self._arrivals = Arrivals()
        self._options = settings.options
        self._cache = Cache(client, self._on_object, self._stop)
        self._vcenters = VCenters(client, settings.resync_period, settings.insecure, self._changed.set)
        self._executor = Executor(client, Writer(client, self._cache, self._stop), self._vcenters, self._on_end)

    def run(self) -> None:
        try:
            while not self._stop.is_set():
                self._changed.clear()
                began = now()
                wake_at = self._step()
                # Changes come in bursts. Resting as long as we worked leaves the interpreter to the other threads.
                self._stop.wait(max(_SHORTEST_REST, now() - began))
                self._changed.wait(None if wake_at is None else max(0, wake_at - now()))
        finally:
            self._stop.set()
            self._executor.close()
            self._vcenters.close()

    def stop(self) -> None:
        self._stop.set()
        self._changed.set()

    def _step(self) -> float | None:
        # Endings are taken before the caches are, so an action is either in flight or shows in the world.
        while True:
            try:
                self._attempts.end(*self._ended.get_nowait())
            except Empty:
                break
        readings = self._vcenters.readings()
        in_flight = self._attempts.in_flight(readings, now())
        objects = self._cache.objects()
        windows = self._arrivals.windows(objects, now())
        world = World(objects, self._vcenters.sessions, readings, self._attempts.failures, windows, self._options)
        outcome = step(world, in_flight, now())

        for action in outcome.actions:
            self._attempts.start(action)
            self._executor.submit(action)
        self._cache.watch(outcome.kinds)
        if outcome.accesses is not None:
            self._vcenters.want(outcome.accesses, outcome.tagged)
        if all(kind in world.objects.known for kind in KINDS):
            self.synced.set()
        return outcome.wake_at

    def _on_object(self, kind: names.Kind, obj: Json | None) -> None:
        if kind == names.VSPHERE_VM and obj:  # CAPV has cloned, booted or destroyed something
            self._vcenters.read_soon(dig(obj, "spec", "server"))
        self._changed.set()

    def _on_end(self, action: Action, error: str | None) -> None:
        self._ended.put((action, now(), error))
        if not isinstance(action, Write):
            self._vcenters.read_soon(action.session.server)
        self._changed.set()
