"""What Cluster API and CAPV do on a patch night: conditions, health checks, rollouts, power-ons and deletions."""

from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of, dig, is_deleting, uid_of
from capv_affinity.api.times import timestamp
from capv_affinity.providers.capv import capv_names
from tests import builders
from tests.simulation.capv import FINALIZER, Capv
from tests.simulation.patch_night.fleet import GPU, Machine

UNHEALTHY_TIMEOUT = 300


def ref(kind, name):
    return Ref(kind, "default", name)


class PausableCapv(Capv):
    def _reconcile_vm(self, name, vsphere_vm):
        """CAPV does nothing for a paused VSphereVM, and does not even delete it."""
        if names.PAUSED not in annotations_of(vsphere_vm):
            super()._reconcile_vm(name, vsphere_vm)

    def _clone(self, name, vsphere_vm):
        super()._clone(name, vsphere_vm)
        if name in self.vcenter.vms and vsphere_vm["spec"].get("pciDevices"):
            self.vcenter.vms[name] = replace(self.vcenter.vms[name], pci_devices=(GPU,))


class ClusterApi:
    def __init__(self, sim):
        self.sim, self.api = sim, sim.api
        self.capv = PausableCapv(sim.rng, sim.api, sim.vcenter, sim.on_boot)
        self.has_readiness_gates = sim.rng.random() < 0.5
        """Whether a Machine's Ready includes its member of etcd, as it does under a KubeadmControlPlane."""
        self.carriers, self._owners = {}, {}
        self._made = 0
        self._tried = {}
        """By Machine, what CAPV saw when it last found nothing to do."""

    # Creating the fleet

    def add_pool(self, pool):
        kind = ("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane")
        kind = kind if pool.is_control_plane else (builders.CAPI, "MachineSet")
        spec = {"replicas": pool.replicas, "rollout": {"strategy": {"rollingUpdate": {"maxSurge": pool.max_surge}}}}
        declares = pool.declaration if pool.carrier == "owner" else None
        carrier = self._owners[pool] = self.api.create(builders.obj(*kind, pool.name, spec, declares=declares))
        if pool.carrier == "policy":
            carrier = self.api.create(builders.policy(pool.name, pool.declaration, pool=pool.name))
        self.carriers[pool] = Ref.to(carrier)
        if pool.has_health_check:
            spec = {"clusterName": pool.cluster, "selector": {"matchLabels": {"pool": pool.name}}}
            self.api.create(builders.obj(builders.CAPI, "MachineHealthCheck", pool.name, spec))

    def add_machine(self, pool, host=None):
        """With a host, the Machine has been running there since before the controller was installed."""
        self._made += 1
        machine = Machine(name := f"{pool.name}-{self._made}", pool, pool.revision)
        self.sim.machines[name] = machine
        pool.machines.append(machine)
        labels = {"pool": pool.name} | ({names.CONTROL_PLANE: ""} if pool.is_control_plane else {})
        spec = {"pciDevices": [{"vendorId": GPU[0], "deviceId": GPU[1]}]} if pool.has_gpu else {}
        objects = builders.machine(name, cluster=pool.cluster, owner=self._owners[pool], labels=labels, **spec)
        for obj in objects:
            obj["metadata"] |= FINALIZER["metadata"]
        if host:
            self._add_running(machine, host, *objects)
        else:
            for obj in objects:
                self.api.create(obj)

    def _add_running(self, machine, host, obj, vsphere_machine):
        name, pool, uuid = machine.name, machine.pool, f"bios-{machine.name}"
        machine.boots, machine.is_running, machine.is_healthy, machine.is_member = 1, True, True, pool.is_control_plane
        self.sim.workloads[pool.cluster].join(machine, is_ready=True)
        machine.conditions = self._conditions(machine)
        vsphere_machine["spec"]["providerID"] = obj["spec"]["providerID"] = f"vsphere://{uuid}"
        self.api.restore(obj | {"status": self._status(machine, obj, self.sim.now - 86_400)})
        owner = self.api.restore(vsphere_machine)
        spec = owner["spec"] | {"server": builders.SERVER, "biosUUID": uuid}
        vsphere_vm = builders.obj(builders.CAPV, "VSphereVM", name, spec, labels=obj["metadata"]["labels"], owner=owner)
        vsphere_vm["metadata"] |= FINALIZER["metadata"]
        self.sim.vcenter.vms[name] = builders.vm(
            name,
            host,
            instance_uuid=uid_of(self.api.restore(vsphere_vm)),
            bios_uuid=uuid,
            cpus=2,
            memory_mib=2048,
            datastores=frozenset({f"local-{host}" if pool.moves_disks else "shared"}),
            networks=frozenset({"lan"}),
            pci_devices=(GPU,) if pool.has_gpu else (),
        )

    def delete(self, machine):
        machine.is_deleting = True
        self.api.delete(ref(names.MACHINE, machine.name))

    # The controllers

    def advance(self):
        for machine in list(self.sim.machines.values()):
            obj = self.api.get(ref(names.MACHINE, machine.name))
            if obj is None:
                self._forget(machine)
                continue
            self._report(machine, obj)
            if machine.pool.has_health_check and not machine.is_deleting:
                self._check_health(machine, annotations_of(obj))
            self._provide(machine)
        for pool in self.sim.pools:
            deed = self._control_plane(pool) if pool.is_control_plane else self._deployment(pool)
            if deed and self.sim.after(("owner", deed), 0, 2, 10):
                self.add_machine(pool) if deed is pool else self.delete(deed)

    def _forget(self, machine):
        del self.sim.machines[machine.name]
        machine.pool.machines.remove(machine)
        self.sim.workloads[machine.pool.cluster].remove(machine)
        self.api.collect_garbage()

    def _conditions(self, machine):
        node = self.sim.workloads[machine.pool.cluster].nodes.get(machine.name)
        is_gated = self.has_readiness_gates and machine.pool.is_control_plane and not machine.is_healthy
        is_ready = bool(node and node.is_ready) and not (is_gated or machine.is_condemned or machine.is_deleting)
        conditions = {"Ready": is_ready, "UpToDate": machine.revision == machine.pool.revision}
        return conditions | ({"HealthCheckSucceeded": False} if machine.is_condemned else {})

    def _report(self, machine, obj):
        wanted = self._conditions(machine)
        if wanted != machine.conditions and self.sim.after(("conditions", machine.name), 0, 2, 10, 30):
            machine.conditions = wanted
            self.api.patch(Ref.to(obj), {"status": self._status(machine, obj, self.sim.now)})

    def _status(self, machine, obj, now):
        """Cluster API keeps the conditions that it does not own."""
        before = {each["type"]: each for each in dig(obj, "status", "conditions") or ()}
        conditions = [each for kind, each in before.items() if "/" in kind]
        for kind, holds in machine.conditions.items():
            new = {"type": kind, "status": str(holds), "reason": kind if holds else f"Not{kind}"}
            is_same = new.items() <= before.get(kind, {}).items()
            conditions.append(before[kind] if is_same else new | {"lastTransitionTime": timestamp(now)})
        has_node = machine.name in self.sim.workloads[machine.pool.cluster].nodes
        return {"conditions": conditions} | ({"nodeRef": {"name": machine.name}} if has_node else {})

    def _check_health(self, machine, annotations):
        """The timeout runs from the Node's last transition, also while the Machine is skipped."""
        workload = self.sim.workloads[machine.pool.cluster]
        node, after = workload.nodes.get(machine.name), self.sim.after
        if names.SKIP_REMEDIATION in annotations or not workload.is_up:
            return
        is_marked, is_unready = names.REMEDIATE in annotations, node is not None and not node.is_ready
        if machine.is_condemned:
            if not is_marked and not is_unready and after(("recovered", machine.name), 0, 2):
                machine.is_condemned = False
        elif is_marked:
            machine.is_condemned = after(("marked", machine.name), 0, 2, 10)
        elif is_unready and after(("unhealthy", machine.name), node.since + UNHEALTHY_TIMEOUT - self.sim.now):
            self.sim.judge.found_unhealthy(machine)
            machine.is_condemned = True

    def _provide(self, machine):
        """CAPV tries again after a failure. Here it waits until something has changed, which comes to the same."""
        name, vsphere = machine.name, self.sim.vcenter
        vm, vsphere_vm = vsphere.vms.get(name), self.api.get(ref(capv_names.VSPHERE_VM, name))
        if not machine.is_deleting and vm and vm.powered_on and dig(vsphere_vm, "spec", "biosUUID"):
            return
        if machine.is_deleting and not is_deleting(self.api.get(ref(capv_names.VSPHERE_MACHINE, name))):
            if not self.sim.workloads[machine.pool.cluster].drain_for_deletion(machine):
                return
            machine.is_member = False
        if self._tried.get(name) != self._sight(name) and self.sim.after(("CAPV", name), 0, 2, 2, 30):
            while self._tried.get(name) != self._sight(name) and self.api.get(ref(names.MACHINE, name)):
                self._tried[name] = self._sight(name)
                self.capv.reconcile(name)
            if name not in vsphere.vms:
                machine.is_running = machine.is_healthy = machine.is_stopping = False

    def _sight(self, name):
        kinds = names.MACHINE, capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM, capv_names.ADDRESS_CLAIM
        return [self.api.get(ref(kind, name)) for kind in kinds], self.sim.vcenter.contents()

    def _control_plane(self, pool):
        """Return the Machine that KubeadmControlPlane deletes next, or the pool if it adds one."""
        machines = pool.machines
        if any(machine.is_deleting for machine in machines) or not self.sim.workloads[pool.cluster].is_up:
            return None
        if condemned := next((machine for machine in machines if machine.is_condemned), None):
            others = [machine for machine in machines if machine is not condemned]
            keeps_quorum = 2 * sum(machine.is_healthy for machine in others) > len(others)
            return condemned if keeps_quorum and all(machine.is_member for machine in others) else None
        outdated = [machine for machine in machines if machine.revision != pool.revision]
        if len(machines) < pool.replicas + (pool.max_surge if outdated else 0):
            deed = pool
        elif outdated or len(machines) > pool.replicas:
            deed = (outdated or machines)[0]
        else:
            return None
        passes_preflight = all(machine.is_healthy for machine in machines if machine is not deed)
        return deed if passes_preflight else None

    def _deployment(self, pool):
        """The same for a MachineDeployment. It removes an outdated Machine that is not Ready at any time."""
        staying = [machine for machine in pool.machines if not machine.is_deleting]
        outdated = [machine for machine in staying if machine.revision != pool.revision]
        ready = [machine for machine in staying if machine.conditions.get("Ready")]
        doomed = [machine for machine in staying if machine.is_condemned]
        doomed += [machine for machine in outdated if machine not in ready]
        if len(ready) > pool.replicas - (not pool.max_surge):
            doomed += outdated or staying[pool.replicas :]
        if doomed:
            return doomed[0]
        room = pool.replicas + (pool.max_surge if outdated else 0)
        return pool if len(staying) - len(outdated) < pool.replicas and len(pool.machines) < room else None
