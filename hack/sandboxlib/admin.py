"""What an administrator, DRS or a failure does to one datacenter of the strict vCenter. Objects go by their names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Migration:
    vm: str
    source: str
    target: str
    running: bool
    by: str
    """A user's name, `drs`, `ha` or `force`."""


@dataclass(frozen=True)
class Write:
    """A call that asked for a task or for a guest's shutdown, whether or not it was refused."""

    method: str
    object: str
    by: str


@dataclass(frozen=True)
class PowerChange:
    """A VM that went on or off."""

    vm: str
    host: str
    change: Literal["powerOn", "guestShutdown", "powerOff"]
    """`powerOff` is a hard one."""
    by: str


class Admin:
    def __init__(self, send: Callable[[str, Mapping[str, Any]], Any]) -> None:
        self._send = send

    def enter_maintenance(self, host: str) -> None:
        """Returns at once. The task runs until the host is empty, which only fully automated DRS sees to."""
        self._send("enter-maintenance", {"host": host})

    def cancel_maintenance(self, host: str) -> None:
        self._send("cancel-maintenance", {"host": host})

    def exit_maintenance(self, host: str) -> None:
        self._send("exit-maintenance", {"host": host})

    def host_state(self, host: str) -> str:
        """`connected`, `enteringMaintenance`, `maintenance`, `standby`, `disconnected` or `notResponding`."""
        return str(self._send("host-state", {"host": host}))

    def fail_host(self, host: str, *, restart: bool = True) -> None:
        """HA restarts its VMs if the compute cluster has `ha: true`. Without `restart`, that waits for `run_ha`."""
        self._send("fail-host", {"host": host, "restart": restart})

    def run_ha(self, compute_cluster: str) -> None:
        """Let HA restart the VMs of all the failed hosts."""
        self._send("run-ha", {"computeCluster": compute_cluster})

    def recover_host(self, host: str) -> None:
        """The VMs that were left on it come back powered off."""
        self._send("recover-host", {"host": host})

    def force(self, vm: str, host: str) -> None:
        """Put a VM on a host, whatever the rules say."""
        self._send("force", {"vm": vm, "host": host})

    def move_host(self, host: str, compute_cluster: str) -> None:
        """Put a host in another compute cluster, with its VMs. They join the root pool, and leave their rules."""
        self._send("move-host", {"host": host, "computeCluster": compute_cluster})

    def rename_cluster(self, compute_cluster: str, new_name: str) -> None:
        self._send("rename-cluster", {"computeCluster": compute_cluster, "newName": new_name})

    def rename_port_group(self, network: str, new_name: str) -> None:
        """Rename a distributed port group. Its VMs stay attached."""
        self._send("rename-network", {"network": network, "newName": new_name})

    def attach_volume(self, vm: str, datastore: str, *, in_tree: bool = False) -> None:
        """Attach a disk of 1 GiB, as the vSphere CSI driver or the older in-tree driver does."""
        self._send("attach-volume", {"vm": vm, "datastore": datastore, "inTree": in_tree})

    def set_guest(self, vm: str, guest: Literal["normal", "neverStops", "withoutTools"]) -> None:
        """`neverStops` accepts ShutdownGuest, and runs until it is `normal` again. `withoutTools` refuses the call."""
        self._send("set-guest", {"vm": vm, "guest": guest})

    def drop_mandatory(self, compute_cluster: str) -> None:
        """From now on, its VM-VM rules read back without the field `mandatory`."""
        self._send("drop-mandatory", {"computeCluster": compute_cluster})

    def set_drs(self, compute_cluster: str, mode: str) -> None:
        self._send("set-drs", {"computeCluster": compute_cluster, "drs": mode})

    def override_drs(self, vm: str, mode: str | None) -> None:
        """None removes the override."""
        self._send("override-drs", {"vm": vm, "drs": mode})

    def run_drs(self, compute_cluster: str) -> None:
        """One round in which DRS corrects broken rules. It runs none by itself."""
        self._send("run-drs", {"computeCluster": compute_cluster})

    def retag(self, host: str, tags: Mapping[str, str]) -> None:
        """Replace a host's tags, by category."""
        self._send("retag", {"host": host, "tags": tags})

    def migrations(self, by: str | None = None) -> list[Migration]:
        """Moves, cold and live, oldest first."""
        return [Migration(**entry) for entry in self._journal("migrations", by)]

    def writes(self, by: str | None = None) -> list[Write]:
        """Oldest first. What this class does is not among them."""
        return [Write(**entry) for entry in self._journal("writes", by)]

    def power_changes(self, by: str | None = None) -> list[PowerChange]:
        """Oldest first. A host's failure and HA's restarts are not among them."""
        return [PowerChange(**entry) for entry in self._journal("power", by)]

    def remove(self) -> None:
        """Take the datacenter away, with all that is in it."""
        self._send("remove-datacenter", {})

    def _journal(self, part: str, by: str | None) -> list[dict[str, Any]]:
        entries = (entry for entry in self._send("journal", {})[part] if by in (None, entry["by"]))
        return [{key: value for key, value in entry.items() if key != "datacenter"} for entry in entries]
