"""Runs the Kubernetes checks of `check`: the CRDs, the permissions and the webhook."""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path

from capv_affinity.api import crds, names
from capv_affinity.api.names import Kind
from capv_affinity.api.objects import Json, Ref, labels_of
from capv_affinity.cli.commands.check.evacuation import check_shutdown
from capv_affinity.cli.commands.check.results import Result, Status
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.management import TRY_NODES, open_cluster
from capv_affinity.cli.output import complain
from capv_affinity.cli.vcenter import named_servers
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.context import namespace_of_context, own_namespace
from capv_affinity.kube.permissions import Permission, is_allowed
from capv_affinity.providers.capv.health_checks import startup_risks
from capv_affinity.providers.capv.live import INSTALLED_KINDS, needed_permissions, webhook_holds_a_new_machine
from capv_affinity.providers.capv.provider import CAPV
from capv_affinity.providers.capv.reader import read_machines


def connect(options: argparse.Namespace) -> Client | None:
    """Return a client, or None if the user names a vCenter and either has no kubeconfig or does not need one."""
    named = named_servers(options, os.environ)
    given = options.context or any(map(os.environ.get, ("KUBECONFIG", "KUBERNETES_SERVICE_HOST")))
    has_kubeconfig = given or Path("~/.kube/config").expanduser().exists()
    if not has_kubeconfig and options.only != "kubernetes" and named:
        return None
    try:
        client = Client(options.context)
        client.check()
    except KubeError as error:
        if options.only == "vcenter" and named:
            complain(f"using your own credentials, and not CAPV's: {error}")
            return None
        raise UnusableError(str(error)) from None
    return client


def check_kubernetes(client: Client | None, options: argparse.Namespace) -> list[Result]:
    if client is None:
        return [Result("apiserver", Status.WARNING, "not checked: there is no kubeconfig")]
    try:
        absent = {kind for kind in INSTALLED_KINDS if not client.serves(kind)}
        results = [_crds(client, absent), _permissions(client, absent, options)]
        if not options.observe and absent.isdisjoint(CAPV.hold_kinds):
            results.append(_webhook(client, options))
        if not options.observe and absent.isdisjoint((*CAPV.hold_kinds, names.HEALTH_CHECK)):
            results += _declarations(client, options)
    except KubeError as error:
        raise UnusableError(str(error)) from None
    return results


def _crds(client: Client, absent: set[Kind]) -> Result:
    if trouble := crd_trouble(client, absent):
        advice = "" if absent.isdisjoint(CAPV.hold_kinds) else f". {TRY_NODES}"
        return trouble._replace(message=trouble.message + advice)
    version = client.resource(names.MACHINE).api_version.rpartition("/")[2]
    return Result("CRDs", Status.OK, f"ours, CAPV's and Cluster API's ({version}) are served")


def crd_trouble(client: Client, absent: set[Kind]) -> Result | None:
    if absent:
        kinds = tuple(sorted(f"{kind.name}.{kind.group}" for kind in absent))
        return Result("CRDs", Status.FAILED, f"not installed: {', '.join(kinds)}", kinds)
    other = tuple(ours["metadata"]["name"] for ours in crds.definitions() if differs(client, ours))
    if other:
        message = f"{', '.join(other)}: not this release's schema, so the apiserver may drop or refuse fields"
        return Result("CRDs", Status.WARNING, message, other)
    return None


def differs(client: Client, ours: Json) -> bool:
    try:
        installed = client.get(Ref.to(ours))
    except KubeError as error:
        if error.status == HTTPStatus.FORBIDDEN:  # the controller's own account may not read CRDs
            return False
        raise
    return installed is not None and _schemas(installed) != _schemas(ours)


def _schemas(crd: Json) -> list[Json]:
    return [version["schema"] for version in crd["spec"]["versions"]]


def _permissions(client: Client, absent: set[Kind], options: argparse.Namespace) -> Result:
    account = options.service_account
    home = account[0] if account else own_namespace()
    needed = (each for each in needed_permissions(home, observing=options.observe) if each.kind not in absent)
    scoped = (each._replace(namespace=each.namespace or options.namespace or "") for each in needed)
    return check_permissions(client, scoped, account)


def check_permissions(client: Client, needed: Iterable[Permission], account: tuple[str, str] | None) -> Result:
    who = f"the service account {'/'.join(account)}" if account else "this user"
    denied = defaultdict(list)
    for permission in needed:
        if not is_allowed(client, permission, account):
            resource = ".".join(filter(None, (client.resource(permission.kind).plural, permission.kind.group)))
            denied["/".join(filter(None, (resource, permission.subresource)))].append(permission.verb)
    if denied:
        missing = tuple(f"{', '.join(verbs)} {resource}" for resource, verbs in denied.items())
        return Result("permissions", Status.FAILED, f"{who} may not: {'; '.join(missing)}", missing)
    hint = "" if account else "; use --service-account to check another account"
    return Result("permissions", Status.OK, f"{who} has all that the controller needs{hint}")


def _declarations(client: Client, options: argparse.Namespace) -> list[Result]:
    try:
        _, namespace, objects = open_cluster(options, everywhere=options.all_namespaces)
        checks, _ = client.list(names.HEALTH_CHECK, namespace)
    except (KubeError, UnusableError):  # the permissions check already reports what cannot be read
        return []
    machines = read_machines(objects)
    risks = [
        Result("health checks", Status.WARNING, text, (str(ref),)) for ref, text in startup_risks(machines, checks)
    ]
    return [*risks, *check_shutdown(client, machines, options)]


def _webhook(client: Client, options: argparse.Namespace) -> Result:
    namespace = options.namespace or namespace_of_context(options.context)
    try:
        if webhook_holds_a_new_machine(client, namespace, options.watch_filter):
            return Result("webhook", Status.OK, f"it holds a new VSphereMachine in the namespace {namespace}")
        if names.IGNORE in labels_of(client.get(Ref(names.NAMESPACE, "", namespace))):
            return Result("webhook", Status.WARNING, f"not checked: {namespace} has opted out; name another with -n")
    except KubeError as error:
        if error.status is None:
            raise
        if f'.{names.GROUP}"' in str(error) and "webhook" in str(error):
            return Result("webhook", Status.FAILED, f"no Machine can be created in {namespace}: {error}")
        return Result("webhook", Status.WARNING, f"not checked: {error}")
    message = (
        f"a new VSphereMachine in the namespace {namespace} is not held, and would boot anywhere: the webhook is not "
        "installed, only observes, or is limited to other namespaces or another --watch-filter"
    )
    return Result("webhook", Status.FAILED, message)
