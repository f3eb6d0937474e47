"""What is true in vCenter, read without the product's code: for the guests, the demo and the tests."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pyVmomi import vim, vmodl

from sandboxlib import SandboxError
from sandboxlib.vcsim import Vcsim


@dataclass(frozen=True)
class Host:
    compute_cluster: str
    name: str


@dataclass(frozen=True)
class Rule:
    compute_cluster: str
    name: str
    kind: str
    enabled: bool
    mandatory: bool
    vms: frozenset[str]
    hosts: frozenset[str] = frozenset()
    """Of a VM-host rule: where its VMs belong."""


class VCenter:
    """One session, which sees one datacenter or all of them."""

    def __init__(self, vcsim: Vcsim, datacenter: str | None = None) -> None:
        self.content = vcsim.connect().RetrieveContent()
        self.root = self.content.searchIndex.FindByInventoryPath(datacenter) if datacenter else self.content.rootFolder
        if self.root is None:
            raise SandboxError(f"vCenter has no datacenter {datacenter}")
        self._known_hosts: dict[Any, Host] = {}

    def close(self) -> None:
        self.content.sessionManager.Logout()

    def read(self, kind: Any, *paths: str) -> dict[Any, dict[str, Any]]:
        """These properties of every object of a kind. A failed read raises, and never looks like an empty one."""
        collector = vmodl.query.PropertyCollector
        view = self.content.viewManager.CreateContainerView(self.root, [kind], True)
        try:
            into_view = collector.TraversalSpec(type=vim.view.ContainerView, path="view")
            spec = collector.FilterSpec(
                objectSet=[collector.ObjectSpec(obj=view, skip=True, selectSet=[into_view])],
                propSet=[collector.PropertySpec(type=kind, pathSet=list(paths))],
            )
            found = self.content.propertyCollector.RetrieveContents([spec])
        finally:
            view.Destroy()
        if missing := [each for obj in found for each in obj.missingSet]:
            raise SandboxError(f"vCenter withheld {missing[0].path}: {type(missing[0].fault).__name__}")
        return {obj.obj: {each.name: each.val for each in obj.propSet} for obj in found}

    def vms(self) -> dict[str, Host]:
        """Where each VM is now, on or off. Templates are left out."""
        vms = self.read(vim.VirtualMachine, "name", "config.template", "runtime.host").values()
        hosts = self._hosts(vm["runtime.host"] for vm in vms)
        return {vm["name"]: hosts[vm["runtime.host"]] for vm in vms if not vm.get("config.template")}

    def destroy(self, name: str) -> None:
        """Delete a VM that is off, as an administrator would."""
        if error := self._named(vim.VirtualMachine, name).Destroy_Task().info.error:
            raise SandboxError(f"vCenter did not delete {name}: {error.msg}")

    def unregister(self, name: str) -> None:
        """Power a VM off and remove it from the inventory."""
        vm = self._named(vim.VirtualMachine, name)
        vm.PowerOffVM_Task()
        vm.UnregisterVM()

    def id_of_host(self, name: str) -> str:
        return str(self._named(vim.HostSystem, name)._moId)

    def first_boots(self) -> dict[str, Host]:
        """Where each VM powered on for the first time, destroyed ones included."""
        events = self._events("VmPoweredOnEvent", "DrsVmPoweredOnEvent")
        hosts = self._hosts(event.host.host for event in events)
        return {event.vm.name: hosts[event.host.host] for event in reversed(events)}

    def boot_times(self) -> dict[str, float]:
        """When each VM powered on for the first time."""
        events = self._events("VmPoweredOnEvent", "DrsVmPoweredOnEvent")
        return {event.vm.name: event.createdTime.timestamp() for event in reversed(events)}

    def asked_to_shut_down(self) -> set[str]:
        """The VMs whose guests have accepted a request to shut down."""
        return {event.vm.name for event in self._events("VmGuestShutdownEvent")}

    def datastores(self) -> dict[str, set[str]]:
        """Where each VM has its disks, the parents of a linked clone's included."""
        found: dict[str, set[str]] = {}
        for vm in self.read(vim.VirtualMachine, "name", "config.template", "config.hardware.device").values():
            disks = [each for each in vm["config.hardware.device"] if isinstance(each, vim.vm.device.VirtualDisk)]
            for backing in () if vm.get("config.template") else (disk.backing for disk in disks):
                while backing:
                    found.setdefault(vm["name"], set()).add(backing.fileName[1:].partition("]")[0])
                    backing = backing.parent
        return found

    def rules(self) -> list[Rule]:
        clusters = self.read(vim.ClusterComputeResource, "name", "configurationEx").values()
        names = {obj: values["name"] for obj, values in self.read(vim.ManagedEntity, "name").items()}
        return [
            _rule(cluster["name"], rule, cluster["configurationEx"].group, names)
            for cluster in sorted(clusters, key=lambda cluster: cluster["name"])
            for rule in cluster["configurationEx"].rule
        ]

    def groups(self) -> set[str]:
        """The names of all VM groups and host groups."""
        clusters = self.read(vim.ClusterComputeResource, "configurationEx").values()
        return {group.name for cluster in clusters for group in cluster["configurationEx"].group}

    def drs(self) -> dict[str, bool]:
        """Whether DRS is on, for each compute cluster."""
        clusters = self.read(vim.ClusterComputeResource, "name", "configurationEx").values()
        return {cluster["name"]: bool(cluster["configurationEx"].drsConfig.enabled) for cluster in clusters}

    def _named(self, kind: Any, name: str) -> Any:
        (found,) = (each for each, fields in self.read(kind, "name").items() if fields["name"] == name)
        return found

    def _events(self, *kinds: str) -> list[Any]:
        spec = vim.event.EventFilterSpec(
            entity=vim.event.EventFilterSpec.ByEntity(entity=self.root, recursion="all"), eventTypeId=list(kinds)
        )
        return sorted(self.content.eventManager.QueryEvents(spec), key=lambda event: event.key)

    def _hosts(self, needed: Iterable[Any]) -> dict[Any, Host]:
        """Hosts keep their names and places, so they are read again only when one is new."""
        if set(needed) - self._known_hosts.keys():
            hosts = self.read(vim.HostSystem, "name", "parent")
            parents = self.read(vim.ComputeResource, "name")
            self._known_hosts = {ref: Host(parents[h["parent"]]["name"], h["name"]) for ref, h in hosts.items()}
        return self._known_hosts


def _rule(compute_cluster: str, rule: Any, groups: list[Any], names: dict[Any, str]) -> Rule:
    vms, hosts = getattr(rule, "vm", []), []
    if isinstance(rule, vim.cluster.VmHostRuleInfo):
        vms = [vm for group in groups if group.name == rule.vmGroupName for vm in group.vm]
        hosts = [host for group in groups if group.name == rule.affineHostGroupName for host in group.host]
    return Rule(
        compute_cluster=compute_cluster,
        name=rule.name,
        kind=_RULE_KINDS.get(type(rule), type(rule).__name__),
        enabled=bool(rule.enabled),
        mandatory=bool(rule.mandatory),
        vms=frozenset(names.get(vm, str(vm)) for vm in vms),
        hosts=frozenset(names[host] for host in hosts),
    )


_RULE_KINDS = {
    vim.cluster.AntiAffinityRuleSpec: "antiAffinity",
    vim.cluster.AffinityRuleSpec: "affinity",
    vim.cluster.VmHostRuleInfo: "vmHost",
}
