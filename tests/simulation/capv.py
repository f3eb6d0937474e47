"""A model of what Cluster API and CAPV do for one Machine, a single write at a time."""

from capv_affinity.api import names
from capv_affinity.api.objects import Ref, annotations_of, dig, is_deleting, labels_of, uid_of
from capv_affinity.providers.capv import capv_names, holds
from capv_affinity.providers.capv.hardware import read_hardware
from tests import builders

FINALIZER = {"metadata": {"finalizers": ["held-by-its-controller"]}}
NO_FINALIZER = {"metadata": {"finalizers": []}}


class Capv:
    def __init__(self, rng, api, vcenter, on_boot):
        self.rng, self.api, self.vcenter, self.on_boot = rng, api, vcenter, on_boot

    def reconcile(self, name):
        refs = [
            Ref(kind, "default", name) for kind in (names.MACHINE, capv_names.VSPHERE_MACHINE, capv_names.VSPHERE_VM)
        ]
        machine, vsphere_machine, vsphere_vm = map(self.api.get, refs)
        if is_deleting(machine) and vsphere_machine is None:
            self.api.patch(refs[0], NO_FINALIZER)
        elif is_deleting(machine) and not is_deleting(vsphere_machine):
            self.api.delete(refs[1])
        elif vsphere_vm and (is_deleting(vsphere_vm) or not is_deleting(vsphere_machine)):
            self._reconcile_vm(name, vsphere_vm)
        elif vsphere_machine is None or names.PAUSED in annotations_of(vsphere_machine):
            pass
        elif is_deleting(vsphere_machine):
            self.api.delete(refs[2]) if vsphere_vm else self.api.patch(refs[1], NO_FINALIZER)
        else:
            self._create_vm(name, machine, vsphere_machine)

    def _create_vm(self, name, machine, vsphere_machine):
        spec = vsphere_machine["spec"] | {"server": builders.SERVER}
        zone = self.api.get(Ref(capv_names.DEPLOYMENT_ZONE, "", dig(machine, "spec", "failureDomain")))
        if zone and self.rng.random() < 0.7:  # or else its cache has not seen the failure domain yet
            spec |= zone["spec"]["placementConstraint"]
        vm = builders.obj(builders.CAPV, "VSphereVM", name, spec, labels=labels_of(machine), owner=vsphere_machine)
        vm["metadata"] |= FINALIZER["metadata"]
        self.api.create(vm)

    def _reconcile_vm(self, name, vsphere_vm):
        ref, vcenter = Ref.to(vsphere_vm), self.vcenter
        claim = Ref(capv_names.ADDRESS_CLAIM, "default", name)
        pools = next(iter(dig(vsphere_vm, "spec", "network", "devices")), {}).get("addressesFromPools")
        if not vcenter.is_up or names.PAUSED in annotations_of(vsphere_vm):
            return
        if is_deleting(vsphere_vm):
            vcenter.destroy(name) if name in vcenter.vms else self.api.patch(ref, NO_FINALIZER)
        elif pools and self.api.get(claim) is None:
            spec = {"poolRef": pools[0]}
            obj = builders.obj("ipam.cluster.x-k8s.io/v1beta2", "IPAddressClaim", name, spec, owner=vsphere_vm)
            obj["metadata"]["finalizers"] = [holds.CLAIM_FINALIZER]
            self.api.create(obj)
        elif name not in vcenter.vms:
            self._clone(name, vsphere_vm)
        elif pools:
            # Like CAPV, this writes the VSphereMachine's devices back over the VSphereVM's.
            waiting = {"type": "VirtualMachineProvisioned", "reason": "WaitingForIPAddress"}
            devices = {"network": {"devices": holds.devices_without_hold(vsphere_vm)}}
            self.api.patch(ref, {"spec": devices, "status": {"conditions": [waiting]}})
        elif not vcenter.vms[name].powered_on:
            if vcenter.power_on(name):
                self.on_boot(name)
            else:
                failed = {"type": "VirtualMachineProvisioned", "reason": "TaskFailed", "message": "it cannot start"}
                self.api.patch(ref, {"status": {"conditions": [failed]}})
        else:
            self.api.patch(ref, {"spec": {"biosUUID": vcenter.vms[name].bios_uuid}})

    def _clone(self, name, vsphere_vm):
        """CAPV does not replace a VM that has booted."""
        spec, hardware = vsphere_vm["spec"], read_hardware(vsphere_vm["spec"])._asdict()
        cluster = spec["resourcePool"].partition("/")[0]
        if spec.get("biosUUID") or (cluster in self.vcenter.clusters and not self.vcenter.finds(cluster)):
            return
        if dig(vsphere_vm, "status", "conditions"):
            self.api.patch(Ref.to(vsphere_vm), {"status": {"conditions": None}})
        size = {field: hardware[field] for field in ("cpus", "memory_mib", "reserved_mhz", "reserved_mib")}
        size |= {
            "datastores": frozenset(filter(None, [spec.get("datastore")])),
            "hardware_version": hardware["version"],
        }
        self.vcenter.clone(name, uid_of(vsphere_vm), cluster, **size)
