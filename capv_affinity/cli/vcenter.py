"""Reads a live vCenter once, with settings from flags, govc's variables or clusterctl's."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

from capv_affinity.cli.exits import UnusableError
from capv_affinity.inventory.model import Inventory, Naming


class Settings(NamedTuple):
    server: str = ""
    username: str = ""
    password: str = ""
    thumbprint: str = ""
    insecure: bool = False

    def __repr__(self) -> str:
        return f"Settings({self.server!r})"


def settings_from(options: argparse.Namespace, environment: Mapping[str, str]) -> Settings:
    """Flags come first. Variables that belong to another server are not used, unless a flag has replaced that one."""

    def variables(*names: str) -> list[str]:
        return [environment.get(name, "") for name in names]

    flags = _source(options.server, options.username, options.password, options.thumbprint)
    govc = _source(*variables("GOVC_URL", "GOVC_USERNAME", "GOVC_PASSWORD"))
    clusterctl = _source(*variables("VSPHERE_SERVER", "VSPHERE_USERNAME", "VSPHERE_PASSWORD", "VSPHERE_TLS_THUMBPRINT"))
    flags = flags._replace(insecure=options.insecure_skip_vcenter_verification)
    govc = govc._replace(insecure=environment.get("GOVC_INSECURE", "").lower() in ("1", "true"))

    server = flags.server or govc.server or clusterctl.server
    if not server:
        raise UnusableError(
            "no vCenter is given: use --server, GOVC_URL or VSPHERE_SERVER; plan also takes --inventory"
        )
    sources = [source for source in (govc, clusterctl) if source.server in ("", server)]
    if not any(
        source.server for source in sources
    ):  # what was said of another server's certificate does not carry over
        sources += [Settings(username=other.username, password=other.password) for other in (govc, clusterctl)]
    settings = Settings(*(next(filter(None, values), values[0]) for values in zip(flags, *sources, strict=True)))
    if not settings.username or not settings.password:
        raise UnusableError(
            f"no credentials for {server}: set GOVC_USERNAME and GOVC_PASSWORD, "
            "or VSPHERE_USERNAME and VSPHERE_PASSWORD"
        )
    return settings


def _source(url: str | None, username: str | None, password: str | None, thumbprint: str | None = "") -> Settings:
    """A URL may hold the credentials, which must not reach an error message."""
    scheme, _, rest = (url or "").partition("://") if "://" in (url or "") else ("https", "", url or "")
    credentials, _, address = rest.rpartition("@")
    user, _, secret = map(unquote, credentials.partition(":"))
    server = address.strip().partition("/")[0].lower().removesuffix(":443")
    server = server if scheme.lower() == "https" else f"{scheme}://{server}"
    return Settings(server, username or user, password or secret, thumbprint or "")


def read_live_inventory(options: argparse.Namespace, *, tags: bool) -> Inventory:
    settings = settings_from(options, os.environ)

    from capv_affinity.vsphere.connection import Endpoint
    from capv_affinity.vsphere.errors import UntrustedError, VCenterError
    from capv_affinity.vsphere.reader import read_inventory
    from capv_affinity.vsphere.session import Session

    session = Session(Endpoint(*settings))
    try:
        inventory = read_inventory(session, tags=tags)
    except UntrustedError as error:
        advice = "give --thumbprint or VSPHERE_TLS_THUMBPRINT, or --insecure-skip-vcenter-verification"
        raise UnusableError(f"vCenter {settings.server}: {error.cause}; {advice}") from None
    except VCenterError as error:
        raise UnusableError(f"vCenter {settings.server}: {error}") from None
    finally:
        session.close()
    if tags and not inventory.has_tags:
        raise UnusableError(f"vCenter {settings.server}: cannot read tags: {inventory.tag_error}")
    return replace(inventory, naming=Naming.PLANNED)
