"""Reads the vCenters and their logins from the one Secret that the installer names.

A login is the keys `server`, `username`, `password` and, optionally, `thumbprint`. For several vCenters, each login's
keys get a prefix, as in `east.server`. Without a `server` key the prefix itself is the server, which is OpenShift's
form. A key cannot hold a colon, so a port or an IPv6 address needs the `server` key.

No message quotes a value, because a password may have been put under the wrong key.
"""

import base64
import binascii
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from capv_affinity.api.model import nearest
from capv_affinity.api.objects import Json, Ref, Unknown
from capv_affinity.kube.client import Client
from capv_affinity.model.sessions import Access
from capv_affinity.terminal.words import some_of
from capv_affinity.vsphere.connection import Endpoint, address_of

_FIELDS = ("server", "username", "password", "thumbprint")
_FORMS = "server, username and password, or SERVER.username and SERVER.password"

Logins = dict[str, Endpoint | Unknown]
"""Each vCenter's login, or what is wrong with it, by the name that `server_name` gives."""


class CredentialsError(Exception):
    """The Secret does not say which vCenters there are."""


@dataclass(frozen=True)
class Trust:
    """The operator's settings for certificates."""

    insecure: bool = False
    ca_bundle: str = ""
    servers: Mapping[str, str] = field(default_factory=dict)
    """If there are any, the only servers to use, each with its thumbprint or "". They can give a port and a thumbprint
    to a login in a Secret that another operator owns."""


def server_name(server: str) -> str:
    """Return one spelling for all the ways to write a server, or "" if it is no address."""
    return (address_of(server) or "").removesuffix(":443")


def read_logins(client: Client, ref: Ref, trust: Trust, warn: Callable[[str], None] | None = None) -> Logins:
    """Raises CredentialsError, or KubeError if the Secret cannot be read. `warn` is told of keys that are ignored."""
    secret = client.get(ref)
    if secret is None:
        raise CredentialsError(f"{ref} does not exist")
    if warn and (keys := _unknown_keys(secret)):
        warn(f"{ref} has keys that are unknown, and not used: {some_of(keys, 6)}")
    try:
        return logins_in(secret, trust)
    except CredentialsError as error:
        raise CredentialsError(f"{ref}: {error}") from None


def endpoint_for(client: Client, access: Access, *, secret: Ref, trust: Trust) -> Endpoint | Unknown:
    """Return the current login for a vCenter, or why there is none. Raises KubeError if the Secret cannot be read."""
    try:
        logins = read_logins(client, secret, trust)
    except CredentialsError as error:
        return Unknown(str(error))
    return logins.get(server_name(access.server), Unknown(f"{secret} has no login for {access.server}"))


def logins_in(secret: Json, trust: Trust) -> Logins:
    """An incomplete login affects only its own vCenter. A login whose server is unknown raises CredentialsError."""
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, encoded in sorted((secret.get("data") or {}).items()):
        if (name := key.rpartition(".")[2]) in _FIELDS:
            entries[key.removesuffix(name)][name] = _text(encoded, is_password=name == "password")
    typos = _typos(secret, entries)
    if not entries:
        raise CredentialsError(f"it needs the keys {_FORMS}")

    logins: Logins = {}
    prefixes: dict[str, str] = {}
    for prefix, entry in entries.items():
        if typo := typos.get(f"{prefix}server"):
            raise CredentialsError(typo)
        typo = next((typos[prefix + name] for name in _FIELDS if prefix + name in typos), None)
        for server, thumbprint in _servers(prefix, entry, trust).items():
            if (other := prefixes.setdefault(server, prefix)) != prefix:
                raise CredentialsError(f"the keys {other}username and {prefix}username are for the same vCenter")
            if problem := typo or _problem(prefix, entry):
                logins[server] = Unknown(f"{Ref.to(secret)}: {problem}")
            else:
                pin = thumbprint or entry.get("thumbprint", "")
                login = entry["username"], entry["password"]
                logins[server] = Endpoint(server, *login, pin, trust.insecure, trust.ca_bundle)
    for server in map(server_name, trust.servers):
        logins.setdefault(server, Unknown(f"{Ref.to(secret)} has no login for {server}, which --shared-vcenter names"))
    return dict(sorted(logins.items()))


def _unknown_keys(secret: Json) -> list[str]:
    return [key for key in secret.get("data") or {} if key.rpartition(".")[2] not in _FIELDS]


def _typos(secret: Json, entries: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Return a message for each missing key that an unknown key resembles. A lost thumbprint would weaken the check."""
    typos = {}
    for key in _unknown_keys(secret):
        name = key.rpartition(".")[2]
        prefix = key.removesuffix(name)
        if meant := nearest(name, set(_FIELDS).difference(entries.get(prefix, _FIELDS)), cutoff=0.8):
            typos[prefix + meant] = f"the key {key} is unknown; did you mean {prefix}{meant}?"
    return typos


def _servers(prefix: str, entry: Mapping[str, str], trust: Trust) -> dict[str, str]:
    """Return the servers that one login is for, each with the operator's thumbprint or ""."""
    named = {server_name(each): thumbprint for each, thumbprint in trust.servers.items()}
    if not prefix and "server" not in entry:
        if not named:
            raise CredentialsError("the key server is missing; add it, or name the vCenter with --shared-vcenter")
        return named
    written = entry.get("server", prefix.removesuffix("."))
    server = server_name(written) if re.fullmatch(r"[-\w.:/\[\]]+", written, re.ASCII) else ""
    if not server:
        raise CredentialsError(f"the key {prefix}server must hold a host, a host:port or an https URL without a login")
    if not named:
        return {server: ""}
    if "server" in entry:
        return {server: named[server]} if server in named else {}
    return {each: thumbprint for each, thumbprint in named.items() if each.partition(":")[0] == server}


def _problem(prefix: str, entry: Mapping[str, str]) -> str | None:
    for name in ("username", "password"):
        if not entry.get(name):
            return f"the key {prefix}{name} " + ("is empty, or not UTF-8 text" if name in entry else "is missing")
        if re.search(r"[\x00-\x1f]", entry[name]):
            return f"the key {prefix}{name} holds several lines, or a control character"
    thumbprint = entry.get("thumbprint", "")
    if thumbprint and not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", thumbprint.replace(":", "")):
        return f"the key {prefix}thumbprint holds neither a SHA-1 nor a SHA-256 thumbprint"
    return None


def _text(encoded: str | None, *, is_password: bool) -> str:
    """Drop the line break that `echo` and editors add. A password may begin or end with a space, so that stays."""
    try:
        text = base64.b64decode(encoded or "").decode("utf-8-sig")
    except (binascii.Error, UnicodeDecodeError):
        return ""
    return text.rstrip("\r\n") if is_password else text.strip()
