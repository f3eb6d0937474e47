"""One login at one vCenter, shared by all threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from typing import Any, TypeVar
from xml.parsers.expat import ExpatError

from pyVmomi import SoapStubAdapter, vim, vmodl
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from capv_affinity.vsphere.connection import Endpoint, connect
from capv_affinity.vsphere.errors import LoginError, TransportError, from_fault, from_transport
from capv_affinity.vsphere.tags import TagReader

T = TypeVar("T")

TIMEOUT = 30.0
_API_VERSION = "vim.version.v7_0"
"""Later servers answer in this version too, so there is no need to probe."""


class Session:
    def __init__(self, endpoint: Endpoint, timeout: float = TIMEOUT) -> None:
        self.endpoint = endpoint
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._stub = SoapStubAdapter(version=_API_VERSION, poolSize=12, connectionPoolTimeout=20)
        self._stub.scheme = lambda **_: connect(endpoint, timeout)
        self._logins = 0
        self._refusal: LoginError | None = None
        self.tags = TagReader(endpoint, timeout)
        self.content: Any = None

    def object(self, kind: Any, id: str) -> Any:
        return kind(id, self._stub)

    def read(self, request: Callable[[], T]) -> T:
        """Run a request that is safe to repeat."""
        retrying = Retrying(
            retry=retry_if_exception_type(TransportError),
            stop=stop_after_attempt(2),
            wait=wait_fixed(0.2),
            reraise=True,
        )
        return retrying(lambda: self.call(request))

    def call(self, request: Callable[[], T]) -> T:
        """Run a request once; or again after a new login, since one that met an ended session did nothing."""
        with _translated():
            logins = self._log_in(after=0)
            try:
                return request()
            except vim.fault.NotAuthenticated:
                self._log_in(after=logins)
                return request()

    def forgive(self) -> None:
        """Allow another try with credentials that were refused."""
        self._refusal = None

    def close(self) -> None:
        self.closing.set()
        # The lock waits for a login that is under way. The session expires by itself if vCenter cannot be told.
        with self._lock, suppress(Exception):
            if self._logins:
                self.content.sessionManager.Logout()
        self._stub.DropConnections()
        self.tags.close()

    def _log_in(self, after: int) -> int:
        with self._lock:
            if self.closing.is_set():
                raise TransportError("the session is closed")
            if self._refusal:
                raise LoginError(*self._refusal.args)
            if self._logins == after:  # or else another thread has just done it
                self._stub.cookie = ""  # a second login to a live session is refused as if the password were wrong
                self.content = self.object(vim.ServiceInstance, "ServiceInstance").RetrieveContent()
                try:
                    self.content.sessionManager.Login(self.endpoint.username, self.endpoint.password)
                except vim.fault.InvalidLogin:
                    self._refusal = LoginError(f"the password of {self.endpoint.username} was refused")
                    raise self._refusal from None
                self._logins += 1
            return self._logins


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except vmodl.MethodFault as fault:
        raise from_fault(fault) from None
    except (OSError, HTTPException, ExpatError) as error:
        raise from_transport(error) from None
