"""A bench for the Node provider: a cluster without Cluster API, and one or two vCenters."""

import hashlib
import math
from dataclasses import replace
from uuid import UUID

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, Unknown, condition_of, dig
from capv_affinity.inventory.model import Drs
from capv_affinity.model.actions import Move, Write
from capv_affinity.model.sessions import Access, Reading
from capv_affinity.model.snapshot import Options
from capv_affinity.providers.nodes import node_names
from capv_affinity.providers.nodes.provider import NodeProvider
from capv_affinity.reconcile.reconciler import Reconciler
from tests.builders import SERVER, compute_cluster, hosts, obj, vm
from tests.unit.bench import Bench, Site

HOME = "capv-affinity-system"
SECOND = "second.test"
REPAIR_LOG = Ref(node_names.CONFIG_MAP, HOME, node_names.REPAIR_LOG)
METAL = "4c4c4544-0042-3510-8052-b4c04f4d3732"


def uuid_of(name):
    return str(UUID("42" + hashlib.sha256(name.encode()).hexdigest()[:30]))


def swapped(uuid):
    return str(UUID(bytes=UUID(uuid).bytes_le))


def role(*roles, value=""):
    return {f"node-role.kubernetes.io/{each}": value for each in roles}


def node(name, *, provider_id=None, system_uuid=None, labels=None, annotations=None, ready=True, declares=None):
    """By default, only its systemUUID leads to the VM of the same name."""
    labels = {"kubernetes.io/hostname": name[:63]} | (labels or {})
    spec = {"providerID": provider_id} if provider_id else {}
    made = obj("v1", "Node", name, spec, namespace="", labels=labels, declares=declares)
    made["metadata"]["annotations"] |= annotations or {}
    info = {"systemUUID": uuid_of(name) if system_uuid is None else system_uuid}
    return made | {"status": {"nodeInfo": info, "conditions": [{"type": "Ready", "status": str(ready)}]}}


def global_policy(name, declares, labels=None):
    spec = {"machineSelector": {"matchLabels": labels or {}}} | declares
    return obj(names.API_VERSION, "GlobalPlacementPolicy", name, spec, namespace="")


def installed():
    """What every cluster has, and what the chart adds."""
    namespaces = [obj("v1", "Namespace", name, namespace="") for name in ("kube-system", HOME)]
    return [*namespaces, obj("v1", "ConfigMap", REPAIR_LOG.name, namespace=HOME)]


def provider_for(*servers, **settings):
    return NodeProvider(HOME, lambda: [Access(server, "", None, HOME) for server in servers], **settings)


class NodeCluster(Bench):
    """`running` has the host of each Node's VM. `vcenter` is the first vCenter, with h1 to h3 by default."""

    def __init__(self, declares=None, *, site=3, drs="manual", second=False, pool_label="", **running):
        super().__init__(hosts(site) if isinstance(site, int) else site, [compute_cluster("c1", drs=Drs(drs))])
        self.sites = {SERVER: self.vcenter}
        if second:
            self.sites[SECOND] = Site(hosts(3, prefix="s"), [compute_cluster("c1", drs=Drs(drs))], ())
        self.provider = provider_for(*self.sites, pool_label=pool_label)
        self.restart()
        self.add(installed())
        for name, host in running.items():
            self.boot(name, host)
            self.add(node(name))
        if declares:
            self.declare(declares)

    def restart(self, **options):
        self.reconciler = Reconciler(self.provider, Options(**options))

    def boot(self, name, host, **fields):
        site = next(site for site in self.sites.values() if host in site.hosts)
        usual = {"bios_uuid": uuid_of(name), "cpus": 2, "memory_mib": 4096, "datastores": frozenset({"shared"})}
        site.vms[name] = vm(name, host, **usual | {"networks": frozenset({"lan"})} | fields)

    def join(self, name, host, **fields):
        self.boot(name, host)
        self.add(node(name, **fields))
        self.settle()

    def rename_vm(self, id, name):
        self.vcenter.vms[id] = replace(self.vcenter.vms[id], path=f"/dc/vm/{name}")

    def declare(self, declares, labels=None, name="policy"):
        if self.get(names.GLOBAL_POLICY, name):
            old = dict.fromkeys(self.get(names.GLOBAL_POLICY, name)["spec"])
            self.patch(names.GLOBAL_POLICY, name, {"spec": old | global_policy(name, declares, labels)["spec"]})
        else:
            self.add(global_policy(name, declares, labels))
        self.settle()

    def get(self, kind, name):
        return self.api.get(_ref(kind, name))

    def patch(self, kind, name, changes):
        self.api.patch(_ref(kind, name), changes)

    def delete(self, kind, name):
        self.api.delete(_ref(kind, name))

    def wait(self, seconds):
        self.now += seconds
        self.settle()

    def keep_readings(self):
        """Let vCenter stand still, so that the cluster comes to rest and steps skip it."""
        self._read = {server: self._read(server) for server in self.sites}.get
        self.settle()
        assert (self.decide(), self.looked_at) == ([], set())

    def verdict(self, name):
        """The host of a Placement, and the reason of its Compliant condition."""
        return self.status(name).get("host"), self.condition(name, "Compliant")[1]

    def validity(self, name="policy"):
        condition = condition_of(self.get(names.GLOBAL_POLICY, name), "Valid")
        return condition["status"], condition["message"]

    def policy_warnings(self, name="policy"):
        return dig(self.get(names.GLOBAL_POLICY, name), "status", "warnings") or []

    def migrations(self):
        return [(action.vm, action.host) for action in self.actions if isinstance(action, Move)]

    def _read(self, server):
        if self.sites[server].is_up:
            return Reading(self.sites[server].read(), math.nextafter(self.now, math.inf), self.now)
        return Unknown(f"vCenter {server}: no answer")

    def _carry_out(self, action):
        if not isinstance(action, Write):
            self.vcenter = self.sites[action.session.server]
        super()._carry_out(action)
        self.vcenter = self.sites[SERVER]

    def _state(self):
        return super()._state(), [(dict(site.vms), dict(site.clusters)) for site in self.sites.values()]


def _ref(kind, name):
    return Ref(kind, "" if kind in (names.NODE, names.GLOBAL_POLICY, names.NAMESPACE) else HOME, name)
