"""Turns the options of `--nodes` into a provider, and into the logins of its vCenters."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, Unknown
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.options import DEFAULT_CLUSTER_NAME, DEFAULT_SECRET
from capv_affinity.cli.trust import shared_from
from capv_affinity.cli.vcenter import NamedServer, named_servers, sole_server
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.context import own_namespace
from capv_affinity.model.sessions import Access
from capv_affinity.providers.nodes.credentials import CredentialsError, Logins, Trust, read_logins, server_name
from capv_affinity.providers.nodes.provider import NodeProvider
from capv_affinity.vsphere.connection import Endpoint


def home_of(options: argparse.Namespace) -> str:
    """Return the namespace that capv-affinity is installed in, or would be."""
    account = getattr(options, "service_account", None)
    return str(options.namespace or (account[0] if account else own_namespace()))


def secret_of(options: argparse.Namespace) -> Ref:
    namespace, _, name = (options.vcenter_secret or DEFAULT_SECRET).rpartition("/")
    return Ref(names.SECRET, namespace or home_of(options), name)


def trust_of(options: argparse.Namespace) -> Trust:
    return Trust(
        options.insecure_skip_vcenter_verification, options.vcenter_ca_file or "", shared_from(options).servers
    )


def provider_of(options: argparse.Namespace, logins: Callable[[], Sequence[Access] | Unknown]) -> NodeProvider:
    cluster = options.cluster_name or DEFAULT_CLUSTER_NAME
    return NodeProvider(home_of(options), logins, pool_label=options.pool_label or "", cluster=cluster)


def logins_of(client: Client, options: argparse.Namespace) -> Logins:
    """Return the user's own logins, unless they name a Secret or have no logins."""
    if options.vcenter_secret or not named_servers(options, os.environ):
        return logins_in_secret(client, options, os.environ)
    return own_logins(options)


def logins_in_secret(client: Client, options: argparse.Namespace, environment: Mapping[str, str]) -> Logins:
    """Return the Secret's logins, with the certificate settings of the flags and of `environment`."""
    try:
        logins = read_logins(client, secret_of(options), trust_of(options))
    except (CredentialsError, KubeError) as error:
        if options.vcenter_secret:
            raise UnusableError(f"--vcenter-secret: {error}") from None
        advice = "use --server, GOVC_URL or VSPHERE_SERVER with your credentials, or --vcenter-secret"
        raise UnusableError(f"no vCenter is given: {advice} ({error})") from None
    for flag in ("username", "password"):
        if getattr(options, flag):
            raise UnusableError(f"--{flag} needs --server, and cannot be used with --vcenter-secret")
    users = named_servers(options, environment)
    if options.server and server_name(users[0].server) not in logins:
        raise UnusableError(f"--server: {secret_of(options)} has no login for {users[0].server}")
    if not users and (thumbprint := options.thumbprint or environment.get("VSPHERE_TLS_THUMBPRINT")):
        if len(logins) > 1:
            raise UnusableError(
                "there are several vCenters, so give each thumbprint as --shared-vcenter SERVER=THUMBPRINT"
            )
        users = [NamedServer(server, thumbprint=thumbprint) for server in logins]
    for user in users:
        if isinstance(login := logins.get(server_name(user.server)), Endpoint):
            logins[login.server] = _with_certificate_settings(login, user)
    return logins


def own_logins(options: argparse.Namespace) -> Logins:
    """Return a login for each server that the user names. `--server` takes the place of those in the environment, and
    each `--shared-vcenter` gets the credentials of the first server."""
    first = sole_server(options, os.environ)
    others = [] if options.server else named_servers(options, os.environ)[1:]
    named = {_name(each): Endpoint(*each) for each in (first, *others) if each.username and each.password}
    trust = trust_of(options)
    for server, thumbprint in trust.servers.items():
        shared = Endpoint(server, first.username, first.password, "", trust.insecure, trust.ca_bundle)
        login = named.get(server_name(server), shared)
        named[server_name(server)] = replace(login, thumbprint=thumbprint or login.thumbprint)
    return {**named}


def _name(user: NamedServer) -> str:
    if name := server_name(user.server):
        return name
    raise UnusableError(f"vCenter {user.server}: the server must be a host, a host:port or an https URL")


def _with_certificate_settings(login: Endpoint, user: NamedServer) -> Endpoint:
    thumbprint, ca_bundle = user.thumbprint or login.thumbprint, login.ca_bundle or user.ca_bundle
    return replace(login, thumbprint=thumbprint, ca_bundle=ca_bundle, insecure=login.insecure or user.insecure)
