"""HTTPS to a vCenter, with the certificate checked on every connection.

pyVmomi's own handling will not do: it looks at a thumbprint only after CA verification has failed, then turns
verification off for later connections, and `SmartConnect` verifies nothing on loopback.
"""

import hashlib
import ssl
from dataclasses import dataclass, field
from http.client import HTTPSConnection
from urllib.parse import urlsplit

from capv_affinity.vsphere.errors import VCenterError

_DIGESTS = {40: hashlib.sha1, 64: hashlib.sha256}


@dataclass(frozen=True)
class Endpoint:
    server: str
    """A host, host:port or URL, as CAPV takes it."""
    username: str
    password: str = field(repr=False)
    thumbprint: str = ""
    insecure: bool = False
    """Accept any certificate. A thumbprint is checked all the same."""

    @property
    def address(self) -> tuple[str, int]:
        try:
            url = urlsplit(self.server if "://" in self.server else f"https://{self.server}")
            if url.scheme == "https" and url.hostname and " " not in url.hostname:
                url.hostname.encode("idna")  # as the socket will, which refuses an empty or overlong label
                return url.hostname, url.port or 443
        except ValueError:
            pass
        raise VCenterError("the server must be a host, a host:port or an https URL")


def connect(endpoint: Endpoint, timeout: float) -> HTTPSConnection:
    pin = endpoint.thumbprint.replace(":", "").strip().lower()
    if endpoint.thumbprint and len(pin) not in _DIGESTS:
        raise VCenterError(f"the thumbprint {endpoint.thumbprint[:100]!r} is neither SHA-1 nor SHA-256")
    if pin or endpoint.insecure:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    else:
        context = ssl.create_default_context()
    return _PinnedConnection(*endpoint.address, timeout, context, pin)


class _PinnedConnection(HTTPSConnection):
    """http.client reopens a closed connection by itself, so `connect` is the one place that sees them all."""

    def __init__(self, host: str, port: int, timeout: float, context: ssl.SSLContext, pin: str) -> None:
        super().__init__(host, port, timeout=timeout, context=context)
        self._pin = pin

    def connect(self) -> None:
        super().connect()
        if self._pin:
            digest = _DIGESTS[len(self._pin)](self.sock.getpeercert(binary_form=True) or b"").digest()
            if digest.hex() != self._pin:
                self.close()
                raise VCenterError(f"its certificate has the thumbprint {digest.hex(':').upper()}, not the one given")
