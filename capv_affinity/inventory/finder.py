"""Resolves the names in CAPV's specs the way CAPV does, which is by govmomi's finder.

A name is a managed object id (`resgroup-8`, `ResourcePool:resgroup-8`), an absolute path, a path relative to the
datacenter's folder for that type (`c1/Resources`), or a bare name that is looked for at any depth. Each segment may
be a glob. It has to match exactly one object.

`plan` is more forgiving, as the inventory's `naming` says.
"""

import posixpath
from collections.abc import Mapping

from capv_affinity.inventory.model import (
    ComputeCluster,
    Datacenter,
    Datastore,
    Entity,
    Folder,
    Inventory,
    Naming,
    Network,
    Pool,
    Vm,
)
from capv_affinity.inventory.paths import ANY, E, NotFoundError, PoolName, glob, last_segment, matching, only

__all__ = ["Finder", "NotFoundError", "finder_for"]


def finder_for(inventory: Inventory, datacenter: str) -> "Finder":
    kinds = {Naming.STRICT: Finder, Naming.PLANNED: _PlanningFinder, Naming.SKETCHED: _SketchFinder}
    return kinds[inventory.naming](inventory, datacenter)


class Finder:
    def __init__(self, inventory: Inventory, datacenter: str) -> None:
        self.inventory = inventory
        self._datacenters = self._datacenters_named(datacenter or ANY)

    @property
    def datacenter(self) -> Datacenter:
        return only("datacenter", ANY, self._datacenters)

    def compute_cluster(self, name: str) -> ComputeCluster:
        return only("compute cluster", name, self._matching(self.inventory.compute_clusters, name, "host"))

    def compute_clusters(self) -> list[ComputeCluster]:
        """All of the datacenter's."""
        ids = {datacenter.id for datacenter in self._datacenters}
        return [found for found in self.inventory.compute_clusters.values() if found.datacenter in ids]

    def pools(self, name: str) -> list[Pool]:
        """The pools that a VM may be cloned into. CAPV insists on one."""
        name = name or "*/Resources"
        found = self._matching(self.inventory.pools, name, "host")
        if not found and "/" in name:  # the path of a compute cluster stands for its root pool
            found = self._matching(self.inventory.pools, f"{name}/*", "host")
        return [only("resource pool", name, found)]

    def datastore(self, name: str) -> Datastore:
        return only("datastore", name, self._matching(self.inventory.datastores, name, "datastore"))

    def network(self, name: str) -> Network:
        networks = self.inventory.networks
        found = self._matching(networks, name, "network") or [n for n in networks.values() if name in n.aliases]
        return only("network", name, found)

    def folder(self, name: str) -> Folder:
        """A folder for VMs; by default the datacenter's own."""
        root = f"{self.datacenter.path}/vm"
        folders = {id: each for id, each in self.inventory.folders.items() if f"{each.path}/".startswith(f"{root}/")}
        found = matching(folders, name or root, root) or matching(folders, name, self.datacenter.path)
        return only("folder", name or root, found)

    def vm(self, folder: str, name: str) -> Vm | None:
        """CAPV's last resort, for a VM that it knows by neither UUID."""
        root = f"{self.datacenter.path}/vm"
        for vm in self.inventory.vms_by_name.get(name, ()):
            parent = Entity(id="", path=posixpath.dirname(vm.path))
            if vm.datacenter == self.datacenter.id and any(
                matching({"": parent}, folder or root, base) for base in (root, self.datacenter.path)
            ):
                return vm
        return None

    def _matching(self, entities: Mapping[str, E], name: str, folder: str) -> list[E]:
        return matching(entities, name, f"{self.datacenter.path}/{folder}")

    def _datacenters_named(self, name: str) -> list[Datacenter]:
        return [only("datacenter", name, matching(self.inventory.datacenters, name, ""))]


class _PlanningFinder(Finder):
    """A pool that is unset stands for every compute cluster, of every datacenter if that is unset too."""

    def pools(self, name: str) -> list[Pool]:
        if name not in ("", "*/Resources"):
            return super().pools(name)
        return self._pools_of(self.compute_clusters(), "") or [only("resource pool", "*/Resources", ())]

    def _pools_of(self, compute_clusters: list[ComputeCluster], child: str) -> list[Pool]:
        ids = {found.id for found in compute_clusters}
        pools = (pool for pool in self.inventory.pools.values() if pool.compute_cluster in ids)
        return [pool for pool in pools if glob(self.inventory.path_below_root(pool), child)]

    def _datacenters_named(self, name: str) -> list[Datacenter]:
        return list(self.inventory.datacenters.values()) if name == ANY else super()._datacenters_named(name)


class _SketchFinder(_PlanningFinder):
    """A file need not know folders or datacenters: names compare by their last segment."""

    def compute_cluster(self, name: str) -> ComputeCluster:
        return only("compute cluster", name, self._owners(PoolName.of(name)))

    def pools(self, name: str) -> list[Pool]:
        wanted = PoolName.of(name)
        found = self._pools_of(self._owners(wanted), wanted.child or "")
        if not found and wanted.child is None:
            children = self._pools_of(self.compute_clusters(), "?*")
            found = [pool for pool in children if glob(pool.name, wanted.owner[-1])]
        return found if found and wanted.is_any_root else [only("resource pool", name or "*/Resources", found)]

    def datastore(self, name: str) -> Datastore:
        return only("datastore", name, _named(self.inventory.datastores, name))

    def network(self, name: str) -> Network:
        return only("network", name, _named(self.inventory.networks, name))

    def vm(self, folder: str, name: str) -> Vm | None:
        ids = {datacenter.id for datacenter in self._datacenters}
        found = [vm for vm in self.inventory.vms_by_name.get(name, ()) if vm.datacenter in ids]
        return found[0] if len(found) == 1 else None

    def _owners(self, wanted: PoolName) -> list[ComputeCluster]:
        found = [
            cluster
            for cluster in self.compute_clusters()
            if (cluster.name == wanted.owner[-1] or glob(last_segment(cluster.path), wanted.owner[-1]))
            and _may_be(self.inventory.datacenters[cluster.datacenter], wanted.datacenter)
        ]
        # Only among several of one name do the folders count.
        return [cluster for cluster in found if cluster.path.endswith("/".join(("/host", *wanted.owner)))] or found

    def _datacenters_named(self, name: str) -> list[Datacenter]:
        found = [each for each in self.inventory.datacenters.values() if _may_be(each, last_segment(name))]
        return found or [only("datacenter", name, ())]


def _may_be(datacenter: Datacenter, name: str) -> bool:
    return datacenter.name == ANY or glob(datacenter.name, name)


def _named(entities: Mapping[str, E], name: str) -> list[E]:
    """In a sketch, the id of a datastore or a network is the last segment of its name."""
    wanted = last_segment(name)
    return [entities[wanted]] if wanted in entities else [each for id, each in entities.items() if glob(id, wanted)]
