"""What is true in vCenter, read without the product's code: for the guests, the demo and the tests."""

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


class VCenter:
    """One session, which sees one datacenter or all of them."""

    def __init__(self, vcsim: Vcsim, datacenter: str | None = None) -> None:
        self.content = vcsim.connect().RetrieveContent()
        self.root = self.content.searchIndex.FindByInventoryPath(datacenter) if datacenter else self.content.rootFolder
        if self.root is None:
            raise SandboxError(f"vCenter has no datacenter {datacenter}")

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
        hosts = self._hosts()
        return {vm["name"]: hosts[vm["runtime.host"]] for vm in vms if not vm.get("config.template")}

    def first_boots(self) -> dict[str, Host]:
        """Where each VM powered on for the first time, destroyed ones included."""
        spec = vim.event.EventFilterSpec(
            entity=vim.event.EventFilterSpec.ByEntity(entity=self.root, recursion="all"),
            eventTypeId=["VmPoweredOnEvent", "DrsVmPoweredOnEvent"],
        )
        events = sorted(self.content.eventManager.QueryEvents(spec), key=lambda event: event.key, reverse=True)
        hosts = self._hosts()
        return {event.vm.name: hosts[event.host.host] for event in events}

    def rules(self) -> list[Rule]:
        clusters = self.read(vim.ClusterComputeResource, "name", "configurationEx").values()
        names = {vm: values["name"] for vm, values in self.read(vim.VirtualMachine, "name").items()}
        return [
            Rule(
                compute_cluster=cluster["name"],
                name=rule.name,
                kind=_RULE_KINDS.get(type(rule), type(rule).__name__),
                enabled=bool(rule.enabled),
                mandatory=bool(rule.mandatory),
                vms=frozenset(names.get(vm, str(vm)) for vm in getattr(rule, "vm", [])),
            )
            for cluster in sorted(clusters, key=lambda cluster: cluster["name"])
            for rule in cluster["configurationEx"].rule
        ]

    def drs(self) -> dict[str, bool]:
        """Whether DRS is on, for each compute cluster."""
        clusters = self.read(vim.ClusterComputeResource, "name", "configurationEx").values()
        return {cluster["name"]: bool(cluster["configurationEx"].drsConfig.enabled) for cluster in clusters}

    def _hosts(self) -> dict[Any, Host]:
        hosts = self.read(vim.HostSystem, "name", "parent")
        parents = self.read(vim.ComputeResource, "name")
        return {host: Host(parents[values["parent"]]["name"], values["name"]) for host, values in hosts.items()}


_RULE_KINDS = {
    vim.cluster.AntiAffinityRuleSpec: "antiAffinity",
    vim.cluster.AffinityRuleSpec: "affinity",
    vim.cluster.VmHostRuleInfo: "vmHost",
}
