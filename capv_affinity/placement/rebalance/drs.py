"""Keeps `rebalance` from competing with an automated DRS.

A fully automated DRS may move any VM that no rule holds, for the sake of load. If we moved such a VM, DRS could move it
back, and so on for ever. So where DRS chooses hosts, a gain counts only if a rule of ours will keep it, or if DRS
cannot reach it. This file has to agree with the rules that `rules.pins` and `rules.soft_rules` write.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capv_affinity.inventory.model import Drs, Inventory, RuleType, Vm
from capv_affinity.model.machine_state import HostLimit, MachineState
from capv_affinity.placement.rule_members import pins_of
from capv_affinity.policy.effective_policy import EffectivePolicy
from capv_affinity.rules.soft_rules import layered_term
from capv_affinity.scheduler.constraints import HostPreference, Preference
from capv_affinity.scheduler.imbalance import Goal
from capv_affinity.scheduler.topology import CLUSTERNAME, DATACENTER, HOSTNAME, Mask, Topology


@dataclass(frozen=True)
class LastingGains:
    """Tells for one kind of VM on which hosts the gain of a move would last."""

    policy: EffectivePolicy
    topology: Topology
    automated: Mask
    """The hosts on which DRS would decide where the VM runs."""
    eligible: Mask

    def __call__(self, goal: Goal) -> Mask:
        return ~self.automated | self._held_by_a_rule(goal) if self.automated else -1

    def _held_by_a_rule(self, goal: Goal) -> Mask:
        wish, enforced = goal.wish, self.policy.enforced
        if isinstance(wish, HostPreference):
            if wish.terms.keys() <= {CLUSTERNAME, DATACENTER}:
                return -1
            heavier = [self.topology.admitted_by(each.terms) for each in enforced.host_preferences if each > wish]
            hosts = -1
            for mask in heavier:  # A VM is tied only to the heaviest preference that its host meets.
                hosts &= ~mask
            return hosts
        if wish.term.key in (CLUSTERNAME, DATACENTER):
            return -1
        if not goal.is_shared_by_its_peers or (isinstance(wish, Preference) and wish.weight > 0):
            return 0  # No rule holds the peers, or no rule exists for such a term.
        if wish.term.key != HOSTNAME:
            return -1
        if wish.term != layered_term(enforced, self.policy.identity):
            return 0
        # The first layer keeps one VM on each host that has any, for as long as it leaves one host spare.
        compute_clusters = self.topology.domains(CLUSTERNAME).within(self.automated)
        empty = (hosts & self.eligible & ~goal.peers.occupied for hosts in compute_clusters)
        return sum(hosts for hosts in empty if hosts.bit_count() > 1)


def optional_rules_of_others(vm: Vm, inventory: Inventory) -> Iterator[HostLimit]:
    """Yield a limit for each "should run on" rule of an administrator. DRS would move the VM back into it."""
    for rule in inventory.compute_cluster_of(vm.host or "").rules_in_force:
        if rule.type is RuleType.VM_HOST and vm.id in rule.vms and not rule.has_our_prefix:
            yield HostLimit(f"would break the DRS rule {rule.name}", rule.hosts)


def why_drs_goes_first(states: Sequence[MachineState], inventory: Inventory) -> str:
    """Return which VM DRS is going to move back into our VM-host rule, or "". We must not fill its place meanwhile."""
    for state in states:
        if (vm := state.vm) and vm.powered_on and vm.host in inventory.hosts:
            home = inventory.compute_cluster_of(vm.host or "")
            if vm.id in home.vms_in_our_rules and home.drs_of(vm.id) is Drs.FULLY_AUTOMATED:
                for pin in pins_of(vm.id, home.rules_in_force):
                    if vm.host not in pin.hosts:
                        return f"DRS has yet to move {state.machine.name} back into the rule {pin.name}"
    return ""
