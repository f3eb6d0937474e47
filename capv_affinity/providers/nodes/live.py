"""Reads a live cluster's Nodes for the CLI commands, and lists the permissions that the controller needs there."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus

from capv_affinity.api import names
from capv_affinity.api.names import Kind
from capv_affinity.api.objects import Json, Objects, Ref, Unknown
from capv_affinity.kube.client import Client, KubeError, NotServedError
from capv_affinity.kube.permissions import Permission
from capv_affinity.kube.slim import slim
from capv_affinity.providers.nodes import node_names

OUR_KINDS = (names.POLICY, names.GLOBAL_POLICY, names.PLACEMENT)


def list_objects(client: Client, home: str) -> Objects:
    """List the objects. Only the Nodes are required; the others may be absent or forbidden."""
    found, unknown = client.list(names.NODE, each=slim)[0], {}
    for kind, namespace in ((names.GLOBAL_POLICY, ""), (names.PLACEMENT, home)):
        listed = _list(client, kind, namespace)
        if not isinstance(listed, Unknown):
            found += listed
        elif kind == names.GLOBAL_POLICY:  # A Placement only helps to find a VM again.
            unknown[kind] = listed
    with suppress(KubeError):  # These only name rules and time repairs.
        found += filter(None, [client.get(Ref(names.NAMESPACE, "", node_names.IDENTITY_NAMESPACE))])
        found += filter(None, [client.get(repair_log(home))])
    return Objects(Objects.of(found).known, unknown)


def repair_log(home: str) -> Ref:
    return Ref(node_names.CONFIG_MAP, home, node_names.REPAIR_LOG)


def _list(client: Client, kind: Kind, namespace: str) -> list[Json] | Unknown:
    try:
        return client.list(kind, namespace, slim)[0]
    except NotServedError:
        return []
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return Unknown(str(error))


def needed_permissions(home: str, secret: Ref, *, observing: bool) -> Iterator[Permission]:
    for kind in (names.NODE, names.NAMESPACE, names.POLICY, names.GLOBAL_POLICY):
        yield from (Permission(verb, kind) for verb in ("get", "list", "watch"))
    yield from (Permission("patch", kind, "status") for kind in (names.POLICY, names.GLOBAL_POLICY))
    for verb in ("get", "list", "watch", "create", "patch", "delete"):
        yield Permission(verb, names.PLACEMENT, namespace=home)
    yield Permission("patch", names.PLACEMENT, "status", home)
    yield from (Permission(verb, node_names.CONFIG_MAP, namespace=home) for verb in ("list", "watch"))
    yield Permission("get", names.SECRET, namespace=secret.namespace, name=secret.name)
    yield from (Permission("create", names.EVENT, namespace=namespace) for namespace in sorted({home, "default"}))
    yield Permission("create", names.LEASE, namespace=home)
    yield from (Permission(verb, names.LEASE, namespace=home, name=names.LEASE_NAME) for verb in ("get", "patch"))
    if not observing:
        yield Permission("patch", names.NODE)
        for verb in ("get", "patch"):
            yield Permission(verb, node_names.CONFIG_MAP, namespace=home, name=node_names.REPAIR_LOG)
