"""Hosts, guests, DRS and HA as time passes, and the administrator who patches the hosts."""

from dataclasses import replace

from capv_affinity.inventory.model import Drs, HostState
from capv_affinity.vsphere.errors import RefusedError, StaleError, VCenterError
from tests.simulation.vcenter import VCenter


class Vsphere(VCenter):
    def __init__(self, sim, hosts, compute_clusters):
        super().__init__(sim.rng, hosts, compute_clusters)
        self.sim = sim
        self.failed = set()
        """The hosts that have failed. vCenter goes on showing their VMs as powered on."""
        self.frozen = set()
        """The VMs whose guests hang."""
        self.has_ha = self.rng.random() < 0.5
        self.moves_stopped_vms = self.rng.random() < 0.3
        """The option of maintenance mode that has a fully automated DRS take the VMs that are off, too."""
        self._last_read = None, None

    def contents(self):
        return [*self.hosts.values(), *self.vms.values(), *self.clusters.values(), *self.moving, self.is_up]

    def read(self):
        """Return the very same inventory until something changes, and None while vCenter is down."""
        if self._last_read[0] != (contents := self.contents()):
            self._last_read = contents, super().read() if self.is_up else None
        return self._last_read[1]

    @property
    def drs(self):
        return self.clusters["c1"].drs

    def hosts_in(self, state):
        return [id for id, host in self.hosts.items() if host.state is state]

    def can_run(self, host, vm):
        users = (self.vms[other] for other in self.running_on(host) if other != vm.id)
        return super().can_run(host, vm) and not (vm.pci_devices and any(user.pci_devices for user in users))

    def start_move(self, move):
        if move.live and move.vm in self.vms and self.vms[move.vm].pci_devices:
            raise RefusedError("a VM with a passthrough device cannot be migrated")
        if move.source in self.failed:
            raise RefusedError("the host is not responding")
        super().start_move(move)

    def shut_down(self, action):
        """The checks are those of `vsphere.shutdown`. ShutdownGuest returns at once, and needs VMware Tools."""
        if not self.is_up:
            raise VCenterError("no answer")
        vm = self.vms.get(action.vm)
        if vm is None or not vm.powered_on or vm.host != action.host or vm.id in self.moving:
            raise StaleError("the VM has been moved or powered off")
        if self.hosts[vm.host].state is not HostState.ENTERING_MAINTENANCE:
            raise StaleError("the host is no longer entering maintenance")
        machine = self.sim.machines[vm.id]
        if not (machine.has_tools and machine.is_running) or (machine.is_stopping and self.rng.random() < 0.5):
            raise RefusedError("VMware Tools is not running in this virtual machine")
        self.sim.judge.shutdown(machine)
        machine.was_asked_to_stop = True
        if not machine.ignores_shutdown:
            machine.is_stopping = machine.is_down_by_us = True

    def power_off(self, name):
        self.vms[name] = replace(self.vms[name], powered_on=False)
        self._halt(name)

    def freeze(self, name):
        self._halt(name)
        self.frozen.add(name)

    def _halt(self, name):
        self.frozen.discard(name)
        machine = self.sim.machines[name]
        machine.is_running = machine.is_stopping = machine.is_healthy = machine.was_asked_to_stop = False

    def fail(self, host):
        self.failed.add(host)
        self.set_state(host, HostState.DISCONNECTED)
        for name in self.running_on(host):
            self.moving.pop(name, None)
            self._halt(name)

    def advance(self):
        after = self.sim.after
        for name in list(self.moving):
            if after(("move", name), 2, 20, 60):
                self.finish_move(name)
        for name, machine in self.sim.machines.items():
            if machine.is_stopping and after(("stop", name), 2, 10, 10, 30, 200):
                self.power_off(name)
        for name in sorted(self.frozen & self.vms.keys()):
            if after(("watchdog", name), 60, 200, 500):
                self.frozen.remove(name)
                self.sim.on_boot(name)
        if not self.is_up and after("vCenter is back", 30, 200, 700):
            self.is_up = True
        for host in sorted(self.failed):
            self._recover(host)
        for host in self.hosts_in(HostState.ENTERING_MAINTENANCE):
            self._empty(host)

    def _recover(self, host):
        for name in self.running_on(host):
            targets = self.drs_targets(name) if self.has_ha else []
            if targets and self.sim.after(("HA", name), 30, 60):
                self.put(name, self.rng.choice(targets))
                self.sim.on_boot(name)
        if self.sim.after(("repaired", host), 30, 200, 900):
            self.failed.remove(host)
            self.set_state(host, HostState.CONNECTED)
            for name in self.running_on(host):
                self.power_off(name)

    def _empty(self, host):
        here = [vm for vm in self.vms.values() if vm.host == host and vm.id not in self.moving]
        for vm in here if self.drs is Drs.FULLY_AUTOMATED else ():
            can_move = not vm.pci_devices if vm.powered_on else self.moves_stopped_vms
            if can_move and (targets := self.ways_out(vm.id)) and self.sim.after(("DRS", vm.id), 2, 20):
                self.moving[vm.id] = self.rng.choice(targets), vm.datastores
        is_busy = any(self.vms[name].host == host for name in self.moving)
        if not self.running_on(host) and not is_busy and self.sim.after(("entered", host), 0, 2, 10):
            self.set_state(host, HostState.MAINTENANCE)


class Administrator:
    """Only enters and leaves maintenance mode, and reboots a host in between."""

    def __init__(self, sim):
        self.sim, self.vsphere, rng = sim, sim.vcenter, sim.rng
        hosts = list(self.vsphere.hosts)
        self.at_once, count = rng.choice(
            [(1, 1)] * 11 + [(1, 2), (2, 2), (2, 2), (2, 2), (1, len(hosts)), (9, len(hosts))]
        )
        self.to_patch = rng.sample(hosts, count)
        self.open = {}
        """By host, what comes next: the reboot, its end, or leaving maintenance."""
        self.lost = set()
        """The hosts that do not come back from their reboot."""

    def advance(self):
        if not self.vsphere.is_up:
            return
        for host in list(self.open):
            self._work_on(host)
        ready = [host for host in self.to_patch if self.vsphere.hosts[host].state is HostState.CONNECTED]
        if ready and len(self.open) < self.at_once and self.sim.after("enter", 0, 0, 2, 30):
            self.enter(ready[0])

    def enter(self, host):
        self.to_patch = [other for other in self.to_patch if other != host]
        self.open[host] = "reboot"
        self.vsphere.set_state(host, HostState.ENTERING_MAINTENANCE)
        if len(self.open) > 1:
            self.sim.reached.add("two hosts at once")

    def _work_on(self, host):
        vsphere, after, next_up = self.vsphere, self.sim.after, self.open[host]
        if host in vsphere.failed:  # The task fails with the host, and is started again later.
            del self.open[host]
            self.to_patch.append(host)
        elif vsphere.hosts[host].state is HostState.ENTERING_MAINTENANCE:
            pass
        elif next_up == "reboot" and host not in self.lost and self.sim.rng.random() < 0.6:
            self.open[host] = "leave"
        elif next_up == "reboot":
            vsphere.set_state(host, HostState.DISCONNECTED)
            self.open[host] = "reconnect"
        elif next_up == "reconnect":
            if host not in self.lost and after(("reboot", host), 120, 600):
                vsphere.set_state(host, HostState.MAINTENANCE)
                self.open[host] = "leave"
        elif after(("leave", host), 2, 2, 30, 500):
            self.leave(host)

    def leave(self, host):
        """Leave maintenance mode, or cancel the task that enters it."""
        del self.open[host]
        self.vsphere.set_state(host, HostState.CONNECTED)
        for name in self.vsphere.running_on(host):
            machine = self.sim.machines[name]
            machine.was_asked_to_stop = machine.is_stopping
