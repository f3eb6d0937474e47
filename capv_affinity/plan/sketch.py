"""From an Inventory file to the inventory that the translation works on.

A host that leaves out its datastores reaches any. "Any" is made finite here: all that the file names, and all that the
Machines do. The same goes for networks and resource pools.
"""

from collections.abc import Iterable, Mapping

from capv_affinity.api.inventory import ComputeClusterSpec, HostSpec, InventorySpec, VmSpec
from capv_affinity.inventory import model
from capv_affinity.inventory.model import HostState
from capv_affinity.inventory.paths import ANY, ROOT_POOL, PoolName, last_segment
from capv_affinity.translate.location import Location

STATES = {
    "connected": HostState.CONNECTED,
    "maintenance": HostState.MAINTENANCE,
    "enteringMaintenance": HostState.ENTERING_MAINTENANCE,
    "disconnected": HostState.DISCONNECTED,
    "standby": HostState.STANDBY,
    "unreadable": HostState.UNREADABLE,
}
_AMPLE_MHZ = 10**9


def to_inventory(spec: InventorySpec, locations: Iterable[Location]) -> model.Inventory:
    return _Sketch(spec, set(locations)).inventory


class _Sketch:
    def __init__(self, spec: InventorySpec, locations: set[Location]) -> None:
        hosts = [host for cluster in spec.compute_clusters for host in cluster.hosts]
        free = {last_segment(datastore.name): datastore.free for datastore in spec.datastores}
        self._any_datastore = _all([host.datastores for host in hosts], [at.datastore for at in locations]).union(free)
        self._any_network = _all([host.networks for host in hosts], [name for at in locations for name in at.networks])
        children = {PoolName.of(at.pool).child for at in locations}
        self._any_pool = {child for child in children if child and not set(child) & set("*?[")}
        self._datacenters: dict[str, model.Datacenter] = {}
        self._clusters: dict[str, model.ComputeCluster] = {}
        self._hosts: dict[str, model.Host] = {}
        self._pools: dict[str, model.Pool] = {}
        self._vms: dict[str, model.Vm] = {}
        for cluster in sorted(spec.compute_clusters, key=lambda each: (each.datacenter, each.folder, each.name)):
            self._add(cluster)
        self.inventory = model.Inventory(
            datacenters=self._datacenters,
            compute_clusters=self._clusters,
            hosts=self._hosts,
            pools=self._pools,
            datastores={
                name: model.Datastore(id=name, path=f"/{name}", free_mib=free.get(name))
                for name in sorted(self._any_datastore)
            },
            networks={name: model.Network(id=name, path=f"/{name}") for name in sorted(self._any_network)},
            vms=self._vms,
            naming=model.Naming.SKETCHED,
        )

    def _add(self, spec: ComputeClusterSpec) -> None:
        """Paths serve as ids."""
        datacenter = f"/{spec.datacenter.strip('/') or ANY}"
        tags = {**self._datacenters[datacenter].tags} if datacenter in self._datacenters else {}
        self._datacenters[datacenter] = model.Datacenter(
            id=datacenter, path=datacenter, datacenter=datacenter, tags=tags | spec.datacenter_tags
        )
        path = "/".join(filter(None, (datacenter, "host", spec.folder.strip("/"), _escaped(spec.name))))
        hosts: dict[str, str] = {}
        vms: dict[str, str] = {}
        for host in sorted(spec.hosts, key=lambda host: host.name):
            hosts[host.name] = self._add_host(host, path, datacenter)
            for vm in sorted(host.vms, key=lambda vm: (vm.name, vm.uuid, vm.instance_uuid)):
                id = self._add_vm(vm, hosts[host.name], datacenter)
                vms |= {vm.name: id, vm.uuid: id, vm.instance_uuid: id}
        self._clusters[path] = model.ComputeCluster(
            id=path,
            path=path,
            datacenter=datacenter,
            tags=spec.tags,
            drs=model.Drs(spec.drs),
            host_groups={name: _ids(members, hosts) for name, members in spec.host_groups.items()},
            rules=tuple(
                model.Rule(
                    r.name, model.RuleType(r.type), _ids(r.vms, vms), _ids(r.hosts, hosts), r.mandatory, r.enabled
                )
                for r in spec.rules
            ),
        )
        children = self._any_pool if spec.resource_pools is None else spec.resource_pools
        for segments in sorted([[], *(child.strip("/").split("/") for child in children)]):
            for depth in range(len(segments) + 1):
                pool = "/".join((path, ROOT_POOL, *segments[:depth]))
                self._pools[pool] = model.Pool(id=pool, path=pool, datacenter=datacenter, compute_cluster=path)

    def _add_host(self, spec: HostSpec, compute_cluster: str, datacenter: str) -> str:
        path = f"{compute_cluster}/{_escaped(spec.name)}"
        self._hosts[path] = model.Host(
            id=path,
            path=path,
            datacenter=datacenter,
            compute_cluster=compute_cluster,
            tags=spec.tags,
            state=STATES[spec.state],
            cpus=spec.cpus,
            cpu_mhz=_AMPLE_MHZ if spec.cpu_mhz is None else spec.cpu_mhz,
            memory_mib=spec.memory,
            datastores=self._any_datastore if spec.datastores is None else _last_segments(spec.datastores),
            networks=self._any_network if spec.networks is None else _last_segments(spec.networks),
            pci_devices=tuple((device.vendor_id, device.device_id) for device in spec.pci_devices),
            vgpu_profiles=frozenset(spec.vgpu_profiles),
        )
        return path

    def _add_vm(self, spec: VmSpec, host: str, datacenter: str) -> str:
        id = f"vm-{len(self._vms)}"
        self._vms[id] = model.Vm(
            id=id,
            path=f"{datacenter}/vm/{_escaped(spec.name)}",
            datacenter=datacenter,
            host=host,
            powered_on=spec.powered_on,
            instance_uuid=spec.instance_uuid,
            bios_uuid=spec.uuid,
            cpus=spec.cpus,
            memory_mib=spec.memory,
            reserved_mhz=spec.reserved_mhz,
            reserved_mib=spec.reserved_memory,
            disk_mib=spec.disk,
            datastores=_last_segments(spec.datastores),
        )
        return id


def _all(listed: list[tuple[str, ...] | None], mentioned: list[str]) -> frozenset[str]:
    found = _last_segments(name for names in listed for name in names or ())
    return found | _last_segments(filter(None, mentioned)) if None in listed else found


def _last_segments(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(last_segment, names))


def _ids(names: Iterable[str], ids: Mapping[str, str]) -> frozenset[str]:
    return frozenset(ids[name] for name in names)


def _escaped(name: str) -> str:
    return name.replace("%", "%25").replace("/", "%2f")
