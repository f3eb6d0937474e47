"""Resolves the names in CAPV's specs the way CAPV does, which is by govmomi's finder.

A name is a managed object id (`resgroup-8`, `ResourcePool:resgroup-8`), an absolute path, a path relative to the
datacenter's folder for that type (`c1/Resources`), or a bare name that is looked for at any depth. Each segment may
be a glob. It has to match exactly one object.
"""

import posixpath
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from capv_affinity.inventory.model import ComputeCluster, Datacenter, Datastore, Entity, Inventory, Network, Pool, Vm

E = TypeVar("E", bound=Entity)


class NotFoundError(Exception):
    """A name matches no object, or several."""


def finder_for(inventory: Inventory, datacenter: str) -> "Finder":
    return Finder(inventory, datacenter)


class Finder:
    def __init__(self, inventory: Inventory, datacenter: str) -> None:
        self.inventory = inventory
        name = datacenter or "*"
        self.datacenter: Datacenter = _only("datacenter", name, _matching(inventory.datacenters, name, ""))

    def compute_cluster(self, name: str) -> ComputeCluster:
        return _only("compute cluster", name, self._matching(self.inventory.compute_clusters, name, "host"))

    def compute_clusters(self) -> list[ComputeCluster]:
        """All of the datacenter's."""
        return [found for found in self.inventory.compute_clusters.values() if found.datacenter == self.datacenter.id]

    def pools(self, name: str) -> list[Pool]:
        """The pools that a VM may be cloned into. CAPV insists on one."""
        name = name or "*/Resources"
        found = self._matching(self.inventory.pools, name, "host")
        if not found and "/" in name:  # the path of a compute cluster stands for its root pool
            found = self._matching(self.inventory.pools, f"{name}/*", "host")
        return [_only("resource pool", name, found)]

    def datastore(self, name: str) -> Datastore:
        return _only("datastore", name, self._matching(self.inventory.datastores, name, "datastore"))

    def network(self, name: str) -> Network:
        networks = self.inventory.networks
        found = self._matching(networks, name, "network") or [n for n in networks.values() if name in n.aliases]
        return _only("network", name, found)

    def vm(self, folder: str, name: str) -> Vm | None:
        """CAPV's last resort, for a VM that it knows by neither UUID."""
        root = f"{self.datacenter.path}/vm"
        for vm in self.inventory.vms_by_name.get(name, ()):
            parent = Entity(id="", path=posixpath.dirname(vm.path))
            if vm.datacenter == self.datacenter.id and any(
                _matching({"": parent}, folder or root, base) for base in (root, self.datacenter.path)
            ):
                return vm
        return None

    def _matching(self, entities: Mapping[str, E], name: str, folder: str) -> list[E]:
        return _matching(entities, name, f"{self.datacenter.path}/{folder}")


def _matching(entities: Mapping[str, E], name: str, root: str) -> list[E]:
    if "/" not in name:
        if by_id := entities.get(name.rpartition(":")[2]):
            return [by_id]
        below = (entity for entity in entities.values() if entity.path.startswith(f"{root}/"))
        return [entity for entity in below if _glob(entity.path.rpartition("/")[2], name) or entity.name == name]
    path = posixpath.normpath(posixpath.join(root or "/", name))
    patterns = path.split("/")
    return [
        entity
        for entity in entities.values()
        if entity.path.replace("%2f", "/") == path
        or (entity.path.count("/") == path.count("/") and all(map(_glob, entity.path.split("/"), patterns)))
    ]


def _glob(segment: str, pattern: str) -> bool:
    return segment == pattern or fnmatchcase(segment, pattern)


def _only(kind: str, name: str, found: Iterable[E]) -> E:
    match sorted(found, key=lambda entity: entity.path):
        case [entity]:
            return entity
        case []:
            raise NotFoundError(f"{kind} {name!r} was not found")
        case several:
            paths = ", ".join(entity.path for entity in several[:5])
            raise NotFoundError(f"{kind} {name!r} is ambiguous: it matches {paths}{', ...' if several[5:] else ''}")
