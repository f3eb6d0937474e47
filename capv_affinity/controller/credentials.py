"""CAPV's own credentials."""

import base64
import binascii

from capv_affinity.api.objects import Unknown, dig
from capv_affinity.kube.client import Client
from capv_affinity.reconcile.world import Access
from capv_affinity.vsphere.connection import Endpoint


def endpoint_for(client: Client, access: Access, *, insecure: bool) -> Endpoint | Unknown:
    secret = client.get(access.secret)
    if secret is None:
        return Unknown(f"{access.secret} does not exist")
    try:
        username, password = (
            base64.b64decode(dig(secret, "data", key) or "").decode() for key in ("username", "password")
        )
    except (binascii.Error, UnicodeDecodeError):
        username = password = ""
    if not username or not password:
        return Unknown(f"{access.secret} needs the keys username and password, as UTF-8 text")
    return Endpoint(access.server, username, password, access.thumbprint, insecure)
