"""The guests' side in vCenter: a VM that is on reports an address."""

import ipaddress
import re
from contextlib import suppress

from pyVmomi import vim, vmodl

from sandboxlib.vcenter import VCenter

# Set aside for benchmarks, and routed nowhere. CAPV would disregard a loopback address.
ADDRESSES = ipaddress.ip_network("198.18.0.0/15")


def boot(vcenter: VCenter) -> dict[str, bool]:
    """Give each running VM an address. Returns whether each VM is on, by provider ID."""
    vms = vcenter.read(vim.VirtualMachine, "config.uuid", "runtime.powerState", "guest.ipAddress")
    power = {}
    for vm, values in vms.items():
        on = power[f"vsphere://{values.get('config.uuid')}"] = values.get("runtime.powerState") == "poweredOn"
        if on and not values.get("guest.ipAddress"):
            address = ADDRESSES[int(re.sub(r"\D", "", vm._moId)) % ADDRESSES.num_addresses]
            option = vim.option.OptionValue(key="SET.guest.ipAddress", value=str(address))
            with suppress(vmodl.fault.ManagedObjectNotFound):
                vm.ReconfigVM_Task(vim.vm.ConfigSpec(extraConfig=[option]))
    return power
