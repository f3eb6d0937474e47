"""One call to a workload cluster: a few requests that share a deadline, and a limit on what they may read.

It uses asyncio because only a cancelled task ends at once whatever the server does, be it silent in the handshake or
sending one byte at a time. Each call has its own event loop, in the caller's thread.
"""

import asyncio
import json
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp

from capv_affinity.api.objects import Json, dig
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.decoding import decode
from capv_affinity.kube.workload.kubeconfig import Kubeconfig

T = TypeVar("T")

DEADLINE = 20.0
"""Seconds for a whole call. A drain that is cut short goes on at its next call."""
PAGE_SIZE = 100
MAX_PAGES = 200
MAX_RESPONSE = 8 * 2**20
MAX_CALL = 64 * 2**20


class StatusError(KubeError):
    """The apiserver refused a request, and sent a Status object that says why."""

    def __init__(self, code: int, body: Json) -> None:
        self.cause = excerpt(body.get("message") or f"HTTP {code}")
        super().__init__(f"the workload cluster answered: {self.cause}", code)
        self.body = body


def excerpt(value: object, most: int = 200) -> str:
    """Return a tenant's text as one short line of printable characters."""
    text = value if isinstance(value, str) else ""
    return "".join(each if each.isprintable() else " " for each in text[:most]) + ("..." if len(text) > most else "")


class Connection:
    def __init__(self, http: aiohttp.ClientSession, kubeconfig: Kubeconfig, before_write: Callable[[], None]) -> None:
        self._http, self._kubeconfig, self._before_write = http, kubeconfig, before_write
        self._allowance = MAX_CALL

    async def items(self, path: str, **query: str) -> AsyncIterator[Json]:
        for _ in range(MAX_PAGES):
            page = await self.request("GET", path, query=query | {"limit": str(PAGE_SIZE)})
            for item in page["items"] or ():
                yield item
            if not (token := dig(page, "metadata", "continue")):
                return
            query["continue"] = token
        raise KubeError(f"the workload cluster's list at {path} has more than {MAX_PAGES} pages")

    async def request(
        self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None
    ) -> Json:
        kubeconfig = self._kubeconfig
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
            "User-Agent": "capv-affinity",
        }
        if kubeconfig.token:
            headers["Authorization"] = f"Bearer {kubeconfig.token}"
        if method != "GET":
            self._before_write()
        async with self._http.request(
            method,
            kubeconfig.server + path,
            params=query,
            data=None if body is None else json.dumps(body),
            headers=headers,
            allow_redirects=False,
            ssl=kubeconfig.tls,
            server_hostname=kubeconfig.server_name or None,
        ) as response:
            answer = await self._read(response)
        is_success = HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES
        if is_success and isinstance(answer, dict):
            return answer
        if response.status >= HTTPStatus.BAD_REQUEST and dig(answer, "kind") == "Status":
            raise StatusError(response.status, answer)
        # The body is not shown. A tenant could otherwise read any server that only we can reach.
        what = "a redirect, which is not followed" if response.status // 100 == 3 else "no Kubernetes object"
        raise KubeError(f"the workload cluster at {kubeconfig.address} answered HTTP {response.status} with {what}")

    async def _read(self, response: aiohttp.ClientResponse) -> Any:
        data = bytearray()
        async for chunk in response.content.iter_any():
            data += chunk
            self._allowance -= len(chunk)
            if len(data) > MAX_RESPONSE or self._allowance < 0:
                raise KubeError(f"the workload cluster at {self._kubeconfig.address} sends too much data")
        try:
            return decode(bytes(data))
        except (ValueError, RecursionError):
            return None


def call(
    kubeconfig: Kubeconfig,
    work: Callable[[Connection], Awaitable[T]],
    before_write: Callable[[], None] = lambda: None,
) -> T:
    """Run `work` within DEADLINE. `before_write` raises to stop a write. Raises KubeError."""

    async def bounded() -> T:
        # The session's defaults take no proxy and no credentials from the environment.
        session = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False)
        async with session as http, asyncio.timeout(DEADLINE):
            return await work(Connection(http, kubeconfig, before_write))

    where = f"the workload cluster at {kubeconfig.address}"
    loop = asyncio.new_event_loop()  # `asyncio.run` would wait for a DNS lookup that hangs
    try:
        return loop.run_until_complete(bounded())
    except TimeoutError:
        raise KubeError(f"{where} did not finish answering within {DEADLINE:g} seconds") from None
    except (aiohttp.ClientError, OSError) as error:
        raise KubeError(f"no answer from {where}: {_cause_of(error)}") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise KubeError(f"{where} sent an object that is not valid") from None
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


def _cause_of(error: Exception) -> str:
    """Describe a failure in our own words. aiohttp's messages quote what the server has sent."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted ({excerpt(getattr(error.certificate_error, 'verify_message', ''))})"
    if isinstance(error, aiohttp.ClientConnectorDNSError | aiohttp.InvalidURL):
        return "its address cannot be resolved"
    if isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return "the connection was closed, or the answer is not HTTP"
