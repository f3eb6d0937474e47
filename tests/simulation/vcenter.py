"""A model vCenter with a DRS that uses every freedom that the rules leave it."""

from dataclasses import replace

from capv_affinity.inventory.model import Drs, HostState, RuleType
from capv_affinity.vsphere.errors import StaleError, VCenterError
from tests import builders


class VCenter:
    def __init__(self, rng, hosts, compute_clusters):
        self.rng = rng
        self.hosts = {host.id: host for host in hosts}
        self.clusters = {cluster.id: cluster for cluster in compute_clusters}
        self.vms = {}
        self.moving = {}
        self.is_up = True

    def read(self):
        vms = [replace(vm, busy=True) if vm.id in self.moving else vm for vm in self.vms.values()]
        return builders.inventory(list(self.hosts.values()), self.clusters.values(), vms)

    def cluster_of(self, vm):
        return self.clusters[self.hosts[self.vms[vm].host].compute_cluster]

    def rules(self, cluster):
        return {rule.name: rule for rule in self.clusters[cluster].rules}

    def set_rules(self, cluster, rules):
        self.clusters[cluster] = replace(self.clusters[cluster], rules=tuple(rules))

    def usable(self, cluster):
        return [h.id for h in self.hosts.values() if h.compute_cluster == cluster and h.state is HostState.CONNECTED]

    def rules_allow(self, vm, host):
        cluster = self.cluster_of(vm)
        for rule in cluster.rules if cluster.drs is not Drs.DISABLED else ():
            if rule.enabled and vm in rule.vms:
                others = {self.vms[other].host for other in rule.vms - {vm} if self.vms[other].powered_on}
                allowed = {
                    RuleType.ANTI_AFFINITY: host not in others,
                    RuleType.AFFINITY: others <= {host},
                    RuleType.VM_HOST: host in rule.hosts,
                }
                if not allowed[rule.type]:
                    return False
        return True

    def clone(self, name, uuid, cluster, **size):
        if hosts := self.usable(cluster):
            identity = {"instance_uuid": uuid, "bios_uuid": f"bios-{name}"}
            self.vms[name] = builders.vm(name, self.rng.choice(hosts), powered_on=False, **identity, **size)

    def power_on(self, vm):
        cluster = self.cluster_of(vm)
        hosts = [host for host in self.usable(cluster.id) if self.rules_allow(vm, host)]
        if cluster.drs in (Drs.DISABLED, Drs.MANUAL):
            hosts = [host for host in hosts if host == self.vms[vm].host]
        if hosts and vm not in self.moving:
            self.vms[vm] = replace(self.vms[vm], host=self.rng.choice(hosts), powered_on=True)
        return self.vms[vm].powered_on

    def destroy(self, vm):
        self._leave_rules(vm)
        del self.vms[vm]
        self.moving.pop(vm, None)

    def balance(self):
        """DRS migrates some running VM."""
        movable = [v for v in self.vms if self.vms[v].powered_on and self.cluster_of(v).drs is Drs.FULLY_AUTOMATED]
        if movable := [vm for vm in movable if vm not in self.moving]:
            vm = self.rng.choice(movable)
            if hosts := [host for host in self.usable(self.cluster_of(vm).id) if self.rules_allow(vm, host)]:
                self.vms[vm] = replace(self.vms[vm], host=self.rng.choice(hosts))

    def start_move(self, move):
        """The checks are those of `vsphere.moves`. The task runs on if the controller dies."""
        vm = self.vms.get(move.vm)
        if vm is None or vm.powered_on != move.live or vm.host != move.source or vm.id in self.moving:
            raise StaleError
        if self.hosts[move.host].state is not HostState.CONNECTED:
            raise VCenterError("the host is not usable")
        assert move.pool == f"{self.hosts[move.host].compute_cluster}/Resources"
        self.moving[vm.id] = move.host

    def finish_move(self, vm):
        host = self.moving.pop(vm)
        if not self.vms[vm].powered_on or self.hosts[host].state is HostState.CONNECTED:
            self.put(vm, host)

    def put(self, vm, host):
        if self.hosts[host].compute_cluster != self.cluster_of(vm).id:
            self._leave_rules(vm)
        self.vms[vm] = replace(self.vms[vm], host=host)

    def running_on(self, host):
        return [vm.id for vm in self.vms.values() if vm.host == host and vm.powered_on]

    def set_state(self, host, state):
        self.hosts[host] = replace(self.hosts[host], state=state)

    def edit_rules(self, edit):
        """The checks are those of `vsphere.rules`."""
        rules = self.rules(edit.compute_cluster)
        if any(rules.get(change.name) != change.old for change in edit.changes):
            raise StaleError
        if any(vm not in self.vms or self.vms[vm].host != host for vm, host in edit.hosts.items()):
            raise StaleError
        for change in edit.changes:
            rules.pop(change.name, None)
            if change.new:
                assert not change.new.is_void
                assert len(change.name) <= 80
                assert all(self.cluster_of(vm).id == edit.compute_cluster for vm in change.new.vms)
                rules[change.name] = change.new
        self.set_rules(edit.compute_cluster, rules.values())

    def _leave_rules(self, vm):
        cluster = self.cluster_of(vm)
        self.set_rules(cluster.id, [replace(rule, vms=rule.vms - {vm}) for rule in cluster.rules])
