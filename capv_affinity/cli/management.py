"""Reads a management cluster once, with kubectl's settings. capv-affinity does not have to be installed there."""

import argparse

from capv_affinity.api.objects import Objects
from capv_affinity.cli.exits import UnusableError
from capv_affinity.kube.client import Client, KubeError, NotServedError
from capv_affinity.kube.context import namespace_of_context
from capv_affinity.providers.capv.live import list_objects

TRY_NODES = "Without Cluster API and CAPV, give --nodes to audit, explain, check, run or release"


def open_cluster(options: argparse.Namespace, *, everywhere: bool) -> tuple[Client, str, Objects]:
    """Return the client, the namespace and its objects. An empty namespace means all namespaces."""
    try:
        client = Client(options.context)
        namespace = "" if everywhere else options.namespace or namespace_of_context(options.context)
        return client, namespace, list_objects(client, namespace)
    except NotServedError as error:
        raise UnusableError(f"{error} {TRY_NODES}") from None
    except KubeError as error:
        raise UnusableError(str(error)) from None


def blind_spots(objects: Objects) -> list[str]:
    kinds = ", ".join(sorted(kind.name for kind in objects.unknown))
    return [f"you cannot read these kinds, so declarations or failure domains may be missed: {kinds}"] if kinds else []
