"""A client for the strict vCenter's control API. docs/strict-vcenter.md describes the simulator itself."""

import hashlib
import http.client
import json
import ssl
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from pyVmomi import SoapStubAdapter, vim

from sandboxlib.admin import Admin

TIMEOUT = 120


class ControlError(Exception):
    """The simulator refused a control request."""


@dataclass(frozen=True)
class Calls:
    """Calls since the simulator started, and the SOAP sessions that are open now.

    Requests to the REST API count as the methods `RestLogin`, `RestLogout`, `RestSession` and `RestTagging`.
    """

    methods: Counter[str]
    logins: int
    refused_logins: int
    logouts: int
    sessions: int

    @property
    def writes(self) -> int:
        """Guest shutdowns, and calls that start a task other than a check: all that can change the inventory."""
        tasks = sum(n for name, n in self.methods.items() if name.endswith("_Task") and not name.startswith("Check"))
        return tasks + self.methods["ShutdownGuest"]


class Vcsim:
    """The simulator at `https://user:password@host:port/sdk`."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if not (parts.scheme == "https" and parts.hostname and parts.port and parts.username and parts.password):
            raise ValueError("a simulator's URL has the form https://user:password@host:port/sdk")
        self.url = url
        self.host, self.port = parts.hostname, parts.port
        self.server = f"{self.host}:{self.port}"
        self.username, self.password = unquote(parts.username), unquote(parts.password)
        # The certificate is self-signed, and this client is where tests learn its thumbprint.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname = False
        self._tls.verify_mode = ssl.CERT_NONE

    @property
    def certificate(self) -> str:
        """In PEM. It is its own CA."""
        return ssl.get_server_certificate((self.host, self.port), timeout=TIMEOUT)

    @property
    def thumbprint(self) -> str:
        """SHA-256, as hexadecimal with colons."""
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.certificate)).digest().hex(":").upper()

    def connect(self, username: str | None = None) -> Any:
        """Log in, and return the pyvmomi ServiceInstance. Any name that begins with `self.username` will do."""
        stub = SoapStubAdapter(
            self.host, self.port, version="vim.version.v8_0_3_0", sslContext=self._tls, httpConnectionTimeout=TIMEOUT
        )
        instance = vim.ServiceInstance("ServiceInstance", stub)
        instance.RetrieveContent().sessionManager.Login(username or self.username, self.password)
        return instance

    def ready(self) -> bool:
        """Whether the first inventory has been built."""
        try:
            return bool(self._request("GET", "ready")["ready"])
        except (OSError, http.client.HTTPException):
            return False

    def apply(self, inventory: Mapping[str, Any]) -> None:
        """Create the missing objects of an Inventory, and update any given state, drs, tags, hostGroups and free.

        It never removes an object or resizes a host.
        """
        self._request("POST", "inventory", body=inventory)

    def calls(self, user: str = "") -> Calls:
        """One user's calls, or everyone's."""
        found = self._request("GET", "calls", user=user)
        return Calls(
            Counter(found["methods"]), found["logins"], found["refusedLogins"], found["logouts"], found["sessions"]
        )

    def inject(
        self,
        method: str,
        *,
        fault: str = "",
        task_fault: str = "",
        delay: float = 0,
        hold: float = 0,
        user: str = "",
        host: str = "",
        times: int = 0,
    ) -> None:
        """Trouble a method, such as `RelocateVM_Task` or `*`, for the next `times` calls or else until cleared.

        `fault` fails the call and `task_fault` its task, each with the vSphere fault of that name. `delay` is the
        seconds before the call is served, and `hold` the seconds for which its task runs before it takes effect.
        The id of a `host` limits it to moves to that host, and to power-ons there. A request to the REST API,
        under one of the names in `Calls`, fails with the status 503.
        """
        trouble = {"fault": fault, "taskFault": task_fault, "delay": delay, "hold": hold, "host": host}
        self._request("POST", "faults", body={"method": method, "user": user, "times": times, **trouble})

    def clear_faults(self) -> None:
        """Forget all injected faults, and let delayed calls and held tasks go on at once."""
        self._request("DELETE", "faults")

    def expire_sessions(self, user: str = "") -> None:
        """End one user's SOAP and REST sessions, or everyone's."""
        self._request("POST", "expire-sessions", user=user)

    def withhold(self, user: str, privileges: Iterable[str], on: Iterable[str] = ()) -> None:
        """Make these the privileges that a user lacks, `on` the objects with these ids or else on all.

        An empty list gives all of them back.
        """
        self._request("POST", "privileges", body={"user": user, "withheld": list(privileges), "on": list(on)})

    def find(self, lookups: Iterable[tuple[str, str, str]]) -> list[str | None]:
        """The id that govmomi's finder gives for each datacenter, field of CAPV's and name, or None for an error."""
        asked = [{"datacenter": datacenter, "field": field, "name": name} for datacenter, field, name in lookups]
        return [found["id"] or None for found in self._request("POST", "find", body={"lookups": asked})]

    def admin(self, datacenter: str = "dc1") -> Admin:
        return Admin(lambda action, order: self._request("POST", action, body={"datacenter": datacenter, **order}))

    def _request(self, verb: str, endpoint: str, *, body: Mapping[str, Any] | None = None, user: str = "") -> Any:
        connection = http.client.HTTPSConnection(self.host, self.port, timeout=TIMEOUT, context=self._tls)
        try:
            connection.request(verb, f"/control/{endpoint}?{urlencode({'user': user})}", json.dumps(body or {}))
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status != http.HTTPStatus.OK:
            raise ControlError(f"{verb} /control/{endpoint}: {response.status} {text.strip()}")
        return json.loads(text)
