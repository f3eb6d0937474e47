"""Works out each Node's role and pool from its labels and annotations. docs/assumptions.md lists their sources."""

import re
from collections.abc import Iterable

from capv_affinity.api.objects import Json, annotations_of, labels_of
from capv_affinity.model.machine import WORKER, Role
from capv_affinity.providers.nodes import node_names

_CONTROL_PLANE_ROLES = frozenset(("control-plane", "controlplane", "master"))
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
"""The characters of a name that Kubernetes generates. They include no vowel, so that they form no word."""
_MACHINE_SUFFIX = re.compile(rf"-{_RANDOM}{{5}}$")
_MACHINE_SET_SUFFIX = re.compile(rf"-{_RANDOM}{{5,16}}$")
"""Older versions of Cluster API end a MachineSet's name with a hash of its template, which is longer."""


class Pools:
    """A Node's quorum depends on whether any Node of its cluster is labelled as a member of etcd."""

    def __init__(self, nodes: Iterable[Json], pool_label: str) -> None:
        members = [roles for roles in map(_roles, nodes) if "etcd" in roles]
        self._labels_etcd = bool(members)
        self._is_stacked = all(roles & _CONTROL_PLANE_ROLES for roles in members)
        self._pool_label = pool_label

    def role_of(self, node: Json) -> Role:
        roles = _roles(node)
        is_control_plane = bool(roles & _CONTROL_PLANE_ROLES)
        if "etcd" in roles:
            return Role(is_control_plane, True, "etcd")
        if is_control_plane:
            return Role(True, False, "" if self._labels_etcd else "controlPlane")
        return WORKER

    def pool_of(self, node: Json) -> str:
        """Return Kind/name. The members of a quorum are one pool whatever made them, unless the pool label says not."""
        if value := labels_of(node).get(self._pool_label):
            return f"Pool/{value}"
        role = self.role_of(node)
        if role.is_etcd and not self._is_stacked:
            return "Role/etcd"
        if role.is_control_plane:
            return "Role/control-plane"
        return _owner(node) or f"Role/{'+'.join(sorted(_roles(node))) or 'worker'}"


def _roles(node: Json) -> set[str]:
    prefix, labels = node_names.ROLE_PREFIX, labels_of(node).items()
    return {name.removeprefix(prefix) for name, value in labels if name.startswith(prefix) and value != "false"}


def _owner(node: Json) -> str:
    """Return the object that made the Node, or "". The Node only names another object, which is named after it."""
    annotations = annotations_of(node)
    machine = annotations.get(node_names.OPENSHIFT_MACHINE, "").rpartition("/")[2]
    if machine != (machine_set := _MACHINE_SUFFIX.sub("", machine)) and machine_set:
        return f"MachineSet/{machine_set}"
    kind, name = annotations.get(node_names.OWNER_KIND), annotations.get(node_names.OWNER_NAME)
    if not kind or not name:
        return ""
    if kind == "MachineSet" and name != (deployment := _MACHINE_SET_SUFFIX.sub("", name)) and deployment:
        return f"MachineDeployment/{deployment}"
    return f"{kind}/{name}"
