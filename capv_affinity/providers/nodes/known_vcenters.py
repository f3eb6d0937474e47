"""Keeps the list of vCenters current by rereading the Secret. A watch would need the right to list Secrets."""

import threading
from collections.abc import Callable, Sequence

import structlog

from capv_affinity.api.objects import Ref, Unknown
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.model.sessions import Access
from capv_affinity.providers.nodes.credentials import CredentialsError, Trust, read_logins

log = structlog.get_logger()

_RETRY = 2.0


class KnownVCenters:
    def __init__(self, client: Client, secret: Ref, trust: Trust) -> None:
        self._client, self._secret, self._trust = client, secret, trust
        self._accesses: Sequence[Access] | Unknown = Unknown(f"{secret} has not been read yet", pending=True)
        self._problems: set[str] = set()

    def accesses(self) -> Sequence[Access] | Unknown:
        return self._accesses

    def trouble(self) -> str | None:
        """Return why no vCenter is known. Once some are, they stay known while the Secret is missing or broken."""
        accesses = self._accesses
        return accesses.reason if isinstance(accesses, Unknown) else None

    def follow(self, period: float, on_change: Callable[[], None], stop: threading.Event) -> None:
        def run() -> None:
            while not stop.is_set():
                before = self._accesses
                self._read()
                if self._accesses != before:
                    on_change()
                stop.wait(min(period, _RETRY) if self.trouble() else period)

        threading.Thread(target=run, name="vcenter-list", daemon=True).start()

    def _read(self) -> None:
        warnings = set[str]()
        try:
            logins = read_logins(self._client, self._secret, self._trust, warnings.add)
        except (CredentialsError, KubeError) as error:
            problems = {str(error)}
            if self.trouble():
                self._accesses = Unknown(str(error))
        else:
            problems = {login.reason for login in logins.values() if isinstance(login, Unknown)}
            self._accesses = [Access(server, "", self._secret, "", str(self._secret)) for server in logins]
        for problem in sorted(problems - self._problems):
            log.warning("cannot use the vCenter credentials", error=problem)
        for warning in sorted(warnings - self._problems):
            log.warning("ignoring part of the vCenter credentials", error=warning)
        self._problems = problems | warnings
