"""One test's Nodes, its datacenter in each vCenter, and its installation of the chart."""

import os
import secrets
import subprocess
from contextlib import closing, suppress
from functools import partial

import urllib3
from pyVmomi import vim

from sandboxlib import nodes
from sandboxlib.chart import NAMESPACE
from sandboxlib.kube import KubeError, condition
from sandboxlib.objects import manifest
from sandboxlib.vcenter import VCenter
from sandboxlib.waiting import TimedOutError, wait_for
from tests.plan.support import run

MASTERS = frozenset(("master-0", "master-1", "master-2"))
STACKED = dict.fromkeys(sorted(MASTERS), "h1")
SPREAD = {"master-0": "h1", "master-1": "h2", "master-2": "h3"}
CONTROL_PLANE = {"matchExpressions": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}
APART = {"vmAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "vmware.io/hostname"}]}}
_QUICK = ["--repair-cooldown=0.1", "--resync-period=0.3", "--evacuation-settle-time=0.1"]


class Site:
    """A datacenter with one compute cluster of hosts h1, h2 and so on, which alternate between two racks."""

    def __init__(self, vcsim, name, hosts, drs):
        self.vcsim, self.name, self.admin = vcsim, name, vcsim.admin(name)
        self.user = f"{vcsim.username}-{name}"
        self._cluster = {"name": "c1", "datacenter": name, "drs": drs, "ha": True}
        self._apply([{"name": f"h{n}", "tags": {"rack": f"r{n % 2}"}} for n in range(1, hosts + 1)])

    def _apply(self, hosts):
        self.vcsim.apply({"computeClusters": [self._cluster | {"hosts": hosts}]})

    def boot(self, running):
        """Start a VM on each given host, and return the BIOS UUIDs of all VMs."""
        on = {host: [vm for vm in running if running[vm] == host] for host in running.values()}
        self._apply([{"name": h, "vms": [{"name": vm, "cpus": 4, "memory": "64Gi"} for vm in on[h]]} for h in on])
        return nodes.bios_uuids(self.vcsim, self.name)

    def ask(self, question, *arguments):
        with closing(VCenter(self.vcsim, self.name)) as vcenter:
            return getattr(vcenter, question)(*arguments)

    def keep_apart(self, rules):
        """Add an anti-affinity rule of each name, as somebody else would."""
        with closing(VCenter(self.vcsim, self.name)) as vcenter:
            vms = {fields["name"]: vm for vm, fields in vcenter.read(vim.VirtualMachine, "name").items()}
            (compute_cluster,) = vcenter.read(vim.ClusterComputeResource, "name")
            for name, members in rules.items():
                rule = vim.cluster.AntiAffinityRuleSpec(name=name, enabled=True, vm=[vms[vm] for vm in members])
                spec = vim.cluster.ConfigSpecEx(rulesSpec=[vim.cluster.RuleSpec(operation="add", info=rule)])
                task = compute_cluster.ReconfigureComputeResource_Task(spec, True)
                wait_for("the rule", lambda task=task: task.info.state == "success")

    def hosts(self):
        return {vm: host.name for vm, host in self.ask("vms").items()}

    def apart(self):
        """The members of each anti-affinity rule that is in force."""
        return [rule.vms for rule in self.ask("rules") if rule.enabled and rule.kind == "antiAffinity"]

    def keys(self, prefix=""):
        return nodes.login_keys(self.vcsim, prefix) | {f"{prefix}username": self.user}

    @property
    def flags(self):
        keys = self.keys()
        return [f"--{name}={keys[name]}" for name in keys]


class Cluster:
    def __init__(self, sandbox, vcenters):
        self.sandbox, self.kube, self._vcenters = sandbox, sandbox.kube, vcenters
        self.sites, self._secrets, self._values = [], [], {}
        self._controller = sandbox.processes["controller"]
        self.kube.apply(manifest("v1", "Namespace", None, NAMESPACE))

    def add_site(self, *, hosts=3, drs="manual"):
        """Each site is in another vCenter."""
        self.sites.append(Site(self._vcenters[len(self.sites)], f"dc-{secrets.token_hex(4)}", hosts, drs))
        return self.sites[-1]

    def join(self, site, running, distribution="openshift"):
        uuids = site.boot(running)
        for name in running:
            nodes.register(self.kube, nodes.node(distribution, name, uuids[name], is_master="master" in name))

    def store(self, keys, name=nodes.SECRET, namespace=NAMESPACE):
        self._secrets.append((namespace, name))
        secret = manifest("v1", "Secret", namespace, name, stringData=keys)
        exists = self.kube.get("Secret", namespace, name)
        self.kube.request("PUT" if exists else "POST", self.kube.path("Secret", namespace, exists and name), secret)

    def declare(self, spec, selector=CONTROL_PLANE, name="policy"):
        spec = {"machineSelector": selector} | spec
        self.kube.apply(manifest("capv-affinity.io/v1alpha1", "GlobalPlacementPolicy", None, name, spec=spec))

    def label(self, node, **labels):
        self.kube.patch("Node", None, node, {"metadata": {"labels": labels}})

    def command(self, name, *arguments):
        """Run a command with `--nodes` and the first site's login."""
        return run(name, "--nodes", *self.sites[0].flags, *arguments)

    def install(self, *, ready=True, **values):
        """Apply the chart, and run the controller with its arguments and its service account."""
        self._values = values | {"nodes": {"enabled": True} | values.get("nodes", {}), "extraArgs": _QUICK}
        self.sandbox.folder.log("controller").unlink(missing_ok=True)
        self._controller.spawn(*nodes.controller(self.sandbox.folder, self.kube, self._values))
        if ready:
            self.until("readiness", lambda: self.get("health", "readyz").status == 200)

    def stop(self):
        self._controller.stop()

    def uninstall(self):
        """As Helm does: delete the release's objects, and then run the hook. Return the hook's process."""
        self.stop()
        self._delete(nodes.rendered(self._values))
        hook = nodes.rendered(self._values, hook=True)
        command, env = nodes.stand_in(self.sandbox.folder, self.kube, hook)
        self._await_rights(hook, "capv-affinity-uninstall")
        try:
            return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=120)
        finally:
            self._delete(hook)

    def _await_rights(self, objects, account):
        """The apiserver takes a moment to act on a role. Unlike a Job, the test does not try again."""
        for role in (obj for obj in objects if "rules" in obj):
            rule, namespace = role["rules"][0], role["metadata"].get("namespace", "")
            fields = {"group": "apiGroups", "resource": "resources", "verb": "verbs", "name": "resourceNames"}
            asked = {name: rule[field][0] for name, field in fields.items() if field in rule}
            self.until("a role", partial(self.may, account, namespace=namespace, **asked))

    def may(self, account="capv-affinity", **attributes):
        spec = {"user": f"system:serviceaccount:{NAMESPACE}:{account}", "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.kube.request("POST", path, {"spec": spec})["status"]["allowed"]

    def get(self, port, path):
        address = self.sandbox.folder.settings.address(f"controller-{port}")
        return urllib3.request("GET", f"http://{address}/{path}", retries=False, timeout=30)

    @property
    def log(self):
        return self.sandbox.folder.log("controller").read_text()

    def until(self, what, probe):
        try:
            return wait_for(what, probe, tolerate=(urllib3.exceptions.HTTPError,), timeout=90)
        except TimedOutError as error:
            raise AssertionError(f"{error}: {self.verdicts()}. {self._controller.tail()}") from None

    def verdicts(self):
        """The reason of each Placement's Compliant condition."""
        placements = self.kube.items("Placement", NAMESPACE)
        return {each["metadata"]["name"]: condition(each, "Compliant").get("reason") for each in placements}

    def marks(self):
        """The labels and annotations of ours on each Node that has any."""
        found = {}
        for node in self.kube.items("Node"):
            pairs = node["metadata"].get("labels", {}) | node["metadata"].get("annotations", {})
            if ours := {name: value for name, value in pairs.items() if "capv-affinity" in name}:
                found[node["metadata"]["name"]] = ours
        return found

    def _delete(self, objects):
        for obj in objects:
            path = self.kube.path(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"])
            # No garbage collector runs, and a Job would wait for one by default.
            self.kube.request("DELETE", path, {"propagationPolicy": "Background"})

    def remove(self):
        self._controller.stop(grace=0)
        for namespace, name in self._secrets:
            self.kube.delete("Secret", namespace, name)
        for kind in ("Node", "ConfigMap", "Lease", "Placement", "GlobalPlacementPolicy"):
            with suppress(KubeError):  # Our CRDs may be absent.
                self.kube.request("DELETE", self.kube.path(kind, NAMESPACE))
        for site in self.sites:
            site.admin.remove()
