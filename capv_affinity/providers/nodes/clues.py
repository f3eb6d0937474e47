"""What a Node says about its VM, and the VMs of one vCenter that fit."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from capv_affinity.api.objects import Json, dig, name_of
from capv_affinity.inventory.model import Inventory, Vm

_VSPHERE = "vsphere"
_ANY_PLATFORM = frozenset(("", "k3s", "rke2", "talos"))
"""The schemes of the provider IDs that distributions write on any platform."""
_OTHER_CLOUDS = frozenset(
    ("aws", "azure", "digitalocean", "gce", "harvester", "hcloud", "ibm", "kubevirt", "nutanix", "openstack", "proxmox")
)
_VMWARE_UUIDS = ("42", "564d")
"""How the BIOS UUIDs begin that vCenter and ESXi generate."""
_UUID = re.compile("[0-9a-f]{32}")


class Clue(NamedTuple):
    field: str
    value: str

    def __str__(self) -> str:
        return f"{self.field} {self.value[:253]}"


class Clues(NamedTuple):
    name: str
    provider_id: str
    system_uuid: str

    @classmethod
    def of(cls, node: Json) -> "Clues":
        uuid = dig(node, "status", "nodeInfo", "systemUUID")
        return cls(name_of(node), dig(node, "spec", "providerID") or "", uuid or "")

    @property
    def scheme(self) -> str:
        return self.provider_id.partition(":")[0].lower()

    @property
    def names_another_cloud(self) -> bool:
        return self.scheme in _OTHER_CLOUDS

    @property
    def says_vsphere(self) -> bool:
        """Whether the Node is a vSphere VM by its own account, even if no vCenter shows that VM."""
        return self.scheme == _VSPHERE or any(uuid.startswith(_VMWARE_UUIDS) for uuid in _spellings(self.system_uuid))

    def in_order(self) -> Iterator[Clue]:
        """Yield the clues to try. If the Node knows its VM's UUID, a VM that only has its name is another VM."""
        if self.scheme == _VSPHERE:
            yield Clue("providerID", self.provider_id)
        if self.system_uuid:
            yield Clue("systemUUID", self.system_uuid)
        if self.scheme in _ANY_PLATFORM and not self.says_vsphere:
            yield Clue("name", self.name)


class VmIndex:
    def __init__(self, inventory: Inventory) -> None:
        self._vms = inventory.vms

    def matching(self, clue: Clue) -> list[Vm]:
        if clue.field == "name":
            return self._named(clue.value.lower())
        return [vm for uuid in _spellings(clue.value.rpartition("/")[2]) for vm in self._by_uuid.get(uuid, ())]

    def _named(self, name: str) -> list[Vm]:
        """A short name fits the same name in any domain, but names in two different domains do not fit each other."""
        short = _short(name)
        vms = self._by_short_name.get(short, ())
        return [vm for vm in vms if name == short or vm.name.lower() in (name, short)]

    @cached_property
    def _by_uuid(self) -> dict[str, list[Vm]]:
        index = defaultdict(list)
        for vm in self._vms.values():
            index[_digits(vm.bios_uuid)].append(vm)
        return index

    @cached_property
    def _by_short_name(self) -> dict[str, list[Vm]]:
        index = defaultdict(list)
        for vm in self._vms.values():
            index[_short(vm.name.lower())].append(vm)
        return index


@lru_cache(maxsize=8)  # Steps outnumber the readings of each vCenter.
def index_of(inventory: Inventory) -> VmIndex:
    return VmIndex(inventory)


def _short(name: str) -> str:
    is_address = name.replace(".", "").isdigit()
    return name if is_address else name.partition(".")[0]


def _digits(uuid: str) -> str:
    return uuid.strip().lower().replace("-", "")


def _spellings(uuid: str) -> list[str]:
    """Return a UUID's digits in both byte orders, since some guests swap its first three fields. Nonsense has none."""
    digits = _digits(uuid)
    if not _UUID.fullmatch(digits) or len(set(digits)) == 1:  # Firmware without a UUID reports all zeros or all ones.
        return []
    raw = bytes.fromhex(digits)
    return sorted({digits, (raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:]).hex()})
