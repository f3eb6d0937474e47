"""Reads, cordons and uncordons a Node. Our cordon carries an annotation, so that we never lift somebody else's."""

from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import quote

from capv_affinity.api import names
from capv_affinity.api.objects import Json, annotations_of, condition_of, dig
from capv_affinity.kube.client import KubeError
from capv_affinity.kube.workload.connection import Connection, StatusError, excerpt
from capv_affinity.model.actions import precondition
from capv_affinity.model.nodes import NodeReport

_ATTEMPTS = 3
"""The kubelet writes to its Node too, so a conditional patch may need another try."""


async def read_node(connection: Connection, name: str) -> Json | None:
    try:
        node = await connection.request("GET", _path(name))
    except StatusError as error:
        if error.status == HTTPStatus.NOT_FOUND and dig(error.body, "details", "name") == name:
            return None
        raise
    if node.get("kind") != "Node":
        raise KubeError("the workload cluster answered with an object that is not a Node")
    return node


async def cordon(connection: Connection, name: str) -> Json | None:
    return await _set_cordon(connection, name, True, lambda node: not dig(node, "spec", "unschedulable"))


async def uncordon(connection: Connection, name: str) -> Json | None:
    return await _set_cordon(connection, name, None, lambda node: names.CORDONED in annotations_of(node))


def report_of(node: Json | None) -> NodeReport:
    if node is None:
        return NodeReport()
    return NodeReport(
        exists=True,
        is_ready=condition_of(node, "Ready").get("status") == "True",
        boot_id=excerpt(dig(node, "status", "nodeInfo", "bootID"), 64),
        has_our_cordon=names.CORDONED in annotations_of(node),
    )


async def _set_cordon(
    connection: Connection, name: str, value: bool | None, is_needed: Callable[[Json], bool]
) -> Json | None:
    for _ in range(_ATTEMPTS):
        node = await read_node(connection, name)
        if node is None or not is_needed(node):
            return node
        metadata = precondition(node) | {"annotations": {names.CORDONED: "true" if value else None}}
        try:
            return await connection.request(
                "PATCH", _path(name), {"metadata": metadata, "spec": {"unschedulable": value}}
            )
        except StatusError as error:
            if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                raise
    raise KubeError("the Node keeps changing while it is patched")


def _path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"
