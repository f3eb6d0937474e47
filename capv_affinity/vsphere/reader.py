"""Reads a whole vCenter into an Inventory, in a few paged requests however large it is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from pyVmomi import vim

from capv_affinity.inventory import model
from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.vsphere.collector import Row, collect, collect_everything
from capv_affinity.vsphere.errors import VCenterError
from capv_affinity.vsphere.rules import host_groups, read_rules
from capv_affinity.vsphere.session import Session
from capv_affinity.vsphere.tags import Tags
from capv_affinity.vsphere.tasks import FINISHED

_TREE = ("name", "parent")
_TAGGED = (vim.Datacenter, vim.ComputeResource, vim.HostSystem)
_WANTED = {
    vim.Folder: _TREE,
    vim.Datacenter: _TREE,
    vim.ComputeResource: (*_TREE, "configurationEx"),  # vCenter 8 refuses paths below configurationEx
    vim.ResourcePool: (*_TREE, "owner"),
    vim.Datastore: (*_TREE, "summary.freeSpace", "summary.accessible", "summary.maintenanceMode"),
    vim.Network: _TREE,
    vim.dvs.DistributedVirtualPortgroup: ("config.logicalSwitchUuid", "config.segmentId"),
    vim.HostSystem: (
        *_TREE,
        "recentTask",
        "runtime.connectionState",
        "runtime.powerState",
        "runtime.inMaintenanceMode",
        "summary.hardware",
        "datastore",
        "network",
        "config.pciPassthruInfo",
        "config.sharedPassthruGpuTypes",
    ),
    vim.VirtualMachine: (
        *_TREE,
        "recentTask",
        "runtime.host",
        "runtime.powerState",
        "config.uuid",
        "config.instanceUuid",
        "config.hardware.numCPU",
        "config.hardware.memoryMB",
        "config.cpuAllocation.reservation",
        "config.memoryAllocation.reservation",
        "summary.storage.committed",
        "summary.storage.uncommitted",
        "datastore",
    ),
}


def read_inventory(session: Session, tags: bool = False) -> model.Inventory:
    """Tags that cannot be read fail only those who need them, so that is noted in the Inventory and not raised."""
    # Tasks are read first. One that had finished by then has left its mark on what is read next; any other has not.
    tasks = collect_everything(session, {vim.Task: ("info.state", "info.descriptionId")}, then="recentTask")
    rows = collect_everything(session, _WANTED)
    attached, tag_error = {}, ""
    if tags:
        try:
            attached = session.tags.read(
                {row.id: row.object._wsdlName for row in rows if isinstance(row.object, _TAGGED)}
            )
        except VCenterError as error:
            tag_error = str(error)
    inventory = _Assembly(rows, tasks, _pci_devices(session, rows), attached).inventory()
    if not inventory.datacenters:
        raise VCenterError(f"{session.endpoint.username} can see no datacenter")
    return replace(inventory, has_tags=tags and not tag_error, tag_error=tag_error)


def _pci_devices(session: Session, rows: list[Row]) -> dict[str, tuple[tuple[int, int], ...]]:
    """A host's list of devices is long, so it is read only where some are set up for passthrough."""
    active = {
        row.object: addresses
        for row in rows
        if (addresses := {info.id for info in row.values.get("config.pciPassthruInfo", ()) if info.passthruActive})
    }
    return {
        id: tuple(
            (d.vendorId, d.deviceId) for d in row.values.get("hardware.pciDevice", ()) if d.id in active[row.object]
        )
        for id, row in collect(session, active, {vim.HostSystem: ("hardware.pciDevice",)}).items()
    }


def _drs_overrides(configuration: Any) -> dict[str, Drs]:
    if configuration.drsConfig.enableVmBehaviorOverrides is False:
        return {}
    return {
        str(override.key._moId): Drs.DISABLED if override.enabled is False else Drs(override.behavior)
        for override in configuration.drsVmConfig
        if override.enabled is False or override.behavior
    }


class _Assembly:
    def __init__(
        self, rows: list[Row], tasks: list[Row], pci: dict[str, tuple[tuple[int, int], ...]], tags: dict[str, Tags]
    ) -> None:
        self._rows: dict[str, Row] = {}
        for row in rows:
            self._rows.setdefault(row.id, row).values.update(row.values)
        self._pci, self._tags = pci, tags
        self._finished = {task.id for task in tasks if task.values.get("info.state") in FINISHED}
        self._entering_maintenance = {
            task.id for task in tasks if task.values.get("info.descriptionId") == "HostSystem.enterMaintenanceMode"
        } - self._finished
        self._place = cache(self._locate)

    def inventory(self) -> model.Inventory:
        hosts_of: dict[str, set[str]] = defaultdict(set)
        for row in self._all(vim.HostSystem):
            hosts_of[row.id_at("parent")].add(row.id)
        clusters = {row.id: self._compute_cluster(row, hosts_of[row.id]) for row in self._all(vim.ComputeResource)}
        hosts = {
            row.id: self._host(row, clusters[row.id_at("parent")])
            for row in self._all(vim.HostSystem)
            if row.id_at("parent") in clusters
        }
        return model.Inventory(
            datacenters={row.id: model.Datacenter(**self._entity(row)) for row in self._all(vim.Datacenter)},
            compute_clusters=clusters,
            hosts=hosts,
            pools={
                row.id: model.Pool(**self._entity(row), compute_cluster=row.id_at("owner"))
                for row in self._all(vim.ResourcePool)
                if row.id_at("owner") in clusters
            },
            datastores={row.id: self._datastore(row) for row in self._all(vim.Datastore)},
            networks={row.id: self._network(row) for row in self._all(vim.Network)},
            vms={
                row.id: self._vm(row, hosts)
                for row in self._rows.values()
                if isinstance(row.object, vim.VirtualMachine)
            },
        )

    def _all(self, kind: Any) -> Iterator[Row]:
        """Leaves out what has no way up to a datacenter, which no name could then resolve to."""
        return (row for row in self._rows.values() if isinstance(row.object, kind) and self._place(row.id)[1])

    def _locate(self, id: str) -> tuple[str, str]:
        """The path and the datacenter."""
        row = self._rows.get(id)
        if row is None or not row.id_at("parent"):  # the root folder
            return "", ""
        path, datacenter = self._place(row.id_at("parent"))
        name = row.values.get("name", id).replace("/", "%2f")
        return f"{path}/{name}", id if isinstance(row.object, vim.Datacenter) else datacenter

    def _entity(self, row: Row) -> dict[str, Any]:
        path, datacenter = self._place(row.id)
        fields = {"id": row.id, "path": path or f"/{row.values.get('name', row.id)}", "datacenter": datacenter}
        return fields | ({"tags": self._tags[row.id]} if row.id in self._tags else {})

    def _compute_cluster(self, row: Row, hosts: set[str]) -> model.ComputeCluster:
        if not isinstance(row.object, vim.ClusterComputeResource):
            return model.ComputeCluster(**self._entity(row))
        configuration = row.values.get("configurationEx")
        if configuration is None:
            return model.ComputeCluster(**self._entity(row), readable=False)
        drs = configuration.drsConfig
        return model.ComputeCluster(
            **self._entity(row),
            drs=Drs(drs.defaultVmBehavior or Drs.FULLY_AUTOMATED) if drs.enabled else Drs.DISABLED,
            drs_overrides=_drs_overrides(configuration),
            host_groups=host_groups(configuration),
            rules=tuple(read_rules(configuration, hosts)),
        )

    def _host(self, row: Row, compute_cluster: model.ComputeCluster) -> model.Host:
        hardware = row.values.get("summary.hardware")
        return model.Host(
            **self._entity(row),
            compute_cluster=compute_cluster.id,
            state=self._state(row) if compute_cluster.readable else HostState.UNREADABLE,
            cpus=hardware.numCpuThreads if hardware else 0,
            cpu_mhz=hardware.cpuMhz * hardware.numCpuCores if hardware else 0,
            memory_mib=hardware.memorySize >> 20 if hardware else 0,
            datastores=row.ids("datastore"),
            networks=row.ids("network"),
            pci_devices=self._pci.get(row.id, ()),
            vgpu_profiles=frozenset(row.values.get("config.sharedPassthruGpuTypes", ())),
        )

    def _state(self, host: Row) -> HostState:
        values = host.values
        if values.get("runtime.powerState") == "standBy":
            return HostState.STANDBY
        if values.get("runtime.connectionState") != "connected" or values.get("runtime.powerState") != "poweredOn":
            return HostState.DISCONNECTED
        if values.get("runtime.inMaintenanceMode"):
            return HostState.MAINTENANCE
        if host.ids("recentTask") & self._entering_maintenance:
            return HostState.ENTERING_MAINTENANCE
        return HostState.CONNECTED if host.complete else HostState.UNREADABLE

    def _datastore(self, row: Row) -> model.Datastore:
        values = row.values
        usable = values.get("summary.accessible") and values.get("summary.maintenanceMode", "normal") in ("normal", "")
        return model.Datastore(**self._entity(row), free_mib=values.get("summary.freeSpace", 0) >> 20 if usable else 0)

    def _network(self, row: Row) -> model.Network:
        aliases = (row.values.get(path) for path in _WANTED[vim.dvs.DistributedVirtualPortgroup])
        return model.Network(**self._entity(row), aliases=frozenset(filter(None, aliases)))

    def _vm(self, row: Row, hosts: dict[str, model.Host]) -> model.Vm:
        values, host = row.values, row.id_at("runtime.host")
        return model.Vm(
            **self._entity(row),
            host=host if host in hosts and "runtime.powerState" in values else None,
            powered_on=values.get("runtime.powerState") in ("poweredOn", "suspended"),
            busy=not row.complete or bool(row.ids("recentTask") - self._finished),
            instance_uuid=values.get("config.instanceUuid", ""),
            bios_uuid=values.get("config.uuid", ""),
            cpus=values.get("config.hardware.numCPU", 0),
            memory_mib=values.get("config.hardware.memoryMB", 0),
            reserved_mhz=values.get("config.cpuAllocation.reservation", 0),
            reserved_mib=values.get("config.memoryAllocation.reservation", 0),
            disk_mib=(values.get("summary.storage.committed", 0) + values.get("summary.storage.uncommitted", 0)) >> 20,
            datastores=row.ids("datastore"),
        )
