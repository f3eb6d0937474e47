"""Reads a tenant's kubeconfig. Only an https server and embedded credentials are accepted.

No message quotes a value from the file, since any of them may be a secret.
"""

import base64
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from capv_affinity.api.documents import DocumentError, load_documents
from capv_affinity.api.objects import Json, dig

MAX_SIZE = 256 * 1024

_FILE = "it names a file, and only embedded data is accepted"
_IMPERSONATION = "impersonation is not supported"
_PASSWORD = "Kubernetes no longer accepts passwords"
_REFUSED = {
    "cluster": {"certificate-authority": _FILE, "proxy-url": "a proxy is not supported"},
    "user": {
        "exec": "it would run a program",
        "auth-provider": "it would run a plugin",
        "tokenFile": _FILE,
        "client-certificate": _FILE,
        "client-key": _FILE,
        "as": _IMPERSONATION,
        "as-uid": _IMPERSONATION,
        "as-groups": _IMPERSONATION,
        "as-user-extra": _IMPERSONATION,
        "username": _PASSWORD,
        "password": _PASSWORD,
    },
}
_HOST_NAME = r"[A-Za-z0-9_.-]{1,253}"
_SERVER = re.compile(rf"https://({_HOST_NAME}|\[[0-9A-Fa-f:.]{{2,45}}\])(:[0-9]{{1,5}})?(/[\w.~%:/-]{{0,500}})?", re.A)


class KubeconfigError(ValueError):
    pass


@dataclass(frozen=True)
class Kubeconfig:
    server: str = field(repr=False)
    """The URL, which may end in a path, as Rancher's does."""
    tls: ssl.SSLContext
    server_name: str = ""
    token: str = field(default="", repr=False)

    @property
    def address(self) -> str:
        return urlsplit(self.server).netloc


def read_kubeconfig(data: bytes) -> Kubeconfig:
    """Return the server and credentials of the current context. Raises KubeconfigError."""
    document = _parse(data)
    if not document.get("current-context"):
        raise KubeconfigError("it has no current-context")
    context = _entry(document, "context", document["current-context"])
    cluster, user = (_entry(document, kind, context.get(kind)) for kind in ("cluster", "user"))
    for kind, entry in (("cluster", cluster), ("user", user)):
        for key, why in _REFUSED[kind].items():
            if entry.get(key) not in (None, ""):
                raise KubeconfigError(f"its {kind} sets {key}, which is refused because {why}")

    server, server_name, token = _text(cluster, "server"), _text(cluster, "tls-server-name"), _text(user, "token")
    if not _SERVER.fullmatch(server):
        raise KubeconfigError("its server must be an https URL without a user name or a query")
    if server_name and not re.fullmatch(_HOST_NAME, server_name):
        raise KubeconfigError("its tls-server-name is not a host name")
    if not (token.isascii() and token.isprintable()):
        raise KubeconfigError("its token holds a line break or another character that no token has")
    tls = _trust(cluster)
    certificate, key_data = _decoded(user, "client-certificate-data"), _decoded(user, "client-key-data")
    if certificate or key_data:
        _load_identity(tls, certificate, key_data)
    elif not token:
        raise KubeconfigError("its user needs a token, or client-certificate-data and client-key-data")
    return Kubeconfig(server.rstrip("/"), tls, server_name, token)


def _parse(data: bytes) -> Json:
    if len(data) > MAX_SIZE:
        raise KubeconfigError(f"it is larger than {MAX_SIZE // 1024} KiB")
    try:
        document = next(load_documents(data.decode("utf-8-sig")), None)
    except UnicodeDecodeError:
        raise KubeconfigError("it is not UTF-8 text") from None
    except DocumentError as error:
        raise KubeconfigError(f"it is not valid YAML at line {error.line}") from None
    if not isinstance(document, dict):
        raise KubeconfigError("it is not a YAML mapping")
    return document


def _entry(document: Json, kind: str, name: object) -> Json:
    entries = document.get(f"{kind}s")
    found = [dig(entry, kind) for entry in entries if dig(entry, "name") == name] if isinstance(entries, list) else []
    if len(found) != 1 or not isinstance(found[0], dict):
        raise KubeconfigError(f"its {kind}s must have exactly one entry for the current context")
    return found[0]


def _text(entry: Json, key: str) -> str:
    value = entry.get(key)
    if not isinstance(value, str | None):
        raise KubeconfigError(f"its {key} is not text")
    return (value or "").strip()


def _decoded(entry: Json, key: str) -> bytes:
    text = "".join(_text(entry, key).split())
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise KubeconfigError(f"its {key} is not base64") from None


def _trust(cluster: Json) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go takes any certificate of a bundle as an anchor
    if authorities := _decoded(cluster, "certificate-authority-data"):
        try:
            tls.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise KubeconfigError("its certificate-authority-data holds no certificate in PEM form") from None
    elif (
        str(cluster.get("insecure-skip-tls-verify")).lower() == "true"
    ):  # only the tenant's own credentials are at risk
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    else:
        tls.load_default_certs()
    return tls


def _load_identity(tls: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    try:
        with _as_path(certificate) as certificate_path, _as_path(key) as key_path:
            tls.load_cert_chain(certificate_path, key_path, password="")  # without one, OpenSSL would prompt for it
    except OSError:  # not only SSLError: after any failure, Python reports that OpenSSL could not seek in the pipe
        raise KubeconfigError(
            "its client-certificate-data and client-key-data are not a certificate and its unencrypted key in PEM form"
        ) from None


@contextmanager
def _as_path(data: bytes) -> Iterator[str]:
    """Yield the path of a pipe that holds `data`. Python loads a key only from a path, and it must not reach a disk."""
    reader, writer = os.pipe()
    try:
        with os.fdopen(writer, "wb", buffering=0) as pipe:
            os.set_blocking(writer, False)
            if pipe.write(data) != len(data):
                raise KubeconfigError("its client-certificate-data or client-key-data is too large")
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
