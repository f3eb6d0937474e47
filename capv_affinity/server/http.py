"""The two listeners, on a thread and an event loop of their own."""

import asyncio
import ssl
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import structlog
from aiohttp import web

from capv_affinity.server.admission import HOOKS, Hook, ReadLive, review

log = structlog.get_logger()

MAX_REQUEST_BYTES = 7 * 1024 * 1024
"""The apiserver's own limit is 3 MiB an object, and a review has the old one too."""


class Address(NamedTuple):
    host: str | None
    """None for every interface."""
    port: int


class ListenError(Exception):
    pass


class Server:
    def __init__(self, read: ReadLive, is_ready: Callable[[], bool], hooks: Mapping[str, Hook] = HOOKS) -> None:
        self._read, self._is_ready, self._hooks = read, is_ready, hooks
        self._readers = ThreadPoolExecutor(16, "admit")
        self._loop = asyncio.new_event_loop()
        self._runners: list[web.AppRunner] = []
        threading.Thread(target=self._loop.run_forever, name="http", daemon=True).start()

    def start(self, webhook: Address, cert_dir: Path, health: Address) -> None:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(cert_dir / "tls.crt", cert_dir / "tls.key")
        except OSError as error:
            raise ListenError(f"cannot load tls.crt and tls.key from {cert_dir}: {error.strerror}") from None
        self._listen(webhook, [web.post(path, self._admit) for path in self._hooks], context)
        self._listen(health, [web.get("/healthz", self._alive), web.get("/readyz", self._ready)], None)

    def stop(self) -> None:
        for runner in self._runners:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), self._loop).result()

    def _listen(self, address: Address, routes: list[web.RouteDef], context: ssl.SSLContext | None) -> None:
        async def listen() -> None:
            application = web.Application(client_max_size=MAX_REQUEST_BYTES)
            application.add_routes(routes)
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
            await runner.setup()
            self._runners.append(runner)
            await web.TCPSite(runner, *address, ssl_context=context).start()

        try:
            asyncio.run_coroutine_threadsafe(listen(), self._loop).result()
        except (OSError, UnicodeError) as error:
            cause = (error.strerror or error) if isinstance(error, OSError) else "that is no host name or address"
            raise ListenError(f"cannot listen on {address.host or ''}:{address.port}: {cause}") from None

    async def _admit(self, request: web.Request) -> web.Response:
        try:
            asked = (await request.json())["request"]
            hook = self._hooks[request.path]
            answer = await self._loop.run_in_executor(self._readers, review, hook, asked, self._read)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise web.HTTPBadRequest(text="expected an AdmissionReview") from None
        if not answer["response"]["allowed"]:
            log.info("denied a request", hook=request.path, reason=answer["response"]["status"]["message"])
        return web.json_response(answer)

    async def _alive(self, _: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def _ready(self, _: web.Request) -> web.Response:
        return web.Response(text="ok") if self._is_ready() else web.Response(status=503, text="caches are not synced")
