"""The guests' side in vCenter: a VM that is on reports an address."""

import ipaddress
import re
import uuid
from contextlib import suppress

from pyVmomi import vim, vmodl

from sandboxlib.vcenter import VCenter

# Set aside for benchmarks, and routed nowhere. CAPV would disregard a loopback address.
ADDRESSES = ipaddress.ip_network("198.18.0.0/15")


def boot(vcenter: VCenter) -> dict[str, str | None]:
    """Give each running VM an address. Returns each VM's boot ID, or None if it does not run, by provider ID."""
    paths = "config.uuid", "runtime.powerState", "runtime.connectionState", "runtime.bootTime", "guest.ipAddress"
    boot_ids = {}
    for vm, values in vcenter.read(vim.VirtualMachine, *paths).items():
        # vCenter goes on showing a VM as powered on after its host has died.
        on = values.get("runtime.powerState") == "poweredOn" and values.get("runtime.connectionState") == "connected"
        provider_id = f"vsphere://{values.get('config.uuid')}"
        boot_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{provider_id}/{values.get('runtime.bootTime')}")
        boot_ids[provider_id] = str(boot_id) if on else None
        if on and not values.get("guest.ipAddress"):
            address = ADDRESSES[int(re.sub(r"\D", "", vm._moId)) % ADDRESSES.num_addresses]
            option = vim.option.OptionValue(key="SET.guest.ipAddress", value=str(address))
            with suppress(vmodl.fault.ManagedObjectNotFound):
                vm.ReconfigVM_Task(vim.vm.ConfigSpec(extraConfig=[option]))
    return boot_ids
