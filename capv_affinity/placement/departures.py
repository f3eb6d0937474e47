"""Works out whether DRS can evacuate a host: where the rules let each of its VMs go, or what blocks that VM."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.inventory.model import Host, HostState, Inventory, Rule, RuleType
from capv_affinity.model.location import Reach, Zones
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import HostLimit, MachineState, as_if
from capv_affinity.placement.displacement import as_drs_sees_it, within_its_spreads
from capv_affinity.placement.scheduling import Schedule, schedule
from capv_affinity.policy.disruption import how_to_yield
from capv_affinity.policy.effective_policy import EffectivePolicy
from capv_affinity.scheduler.constraints import Identity

PASSTHROUGH = "the VM has a passthrough PCI device, so it cannot be migrated while it runs"

_NO_TERMS = EffectivePolicy(Identity("", "", "", {}))
"""A policy that has no terms, and whose identity no term matches."""


class Departure(NamedTuple):
    host: Host | None
    """A host that the VM can move to without violating anything. DRS may choose a different one."""
    reason: str = ""
    """The reason why there is no such host."""
    rules: tuple[Rule, ...] = ()
    """Our mandatory rules that keep the VM on its current host."""
    yields: bool = False
    """Whether the VM should be taken out of its rules, so that the host can still be evacuated."""
    unruled: Host | None = None
    """A host that the VM could move to if it had no terms."""
    leaves_failure_domain: bool = False
    """Whether `host` is outside the host group of the VM's failure domain. Only a mandatory rule would prevent that."""

    def why_blocked(self, machine: Machine) -> str:
        """Explain why a VM with no `host` that does not yield is stuck. Placements and `plan --drain` show this."""
        if self.unruled is None:
            cause = self.reason if self.reason == PASSTHROUGH else f"no other host can take the VM ({self.reason})"
            return f"{cause}. Shut it down, or replace the {machine.noun}"
        if machine.do_not_disrupt and machine.effective_policy.disruption.yields:
            return f"no other host is valid ({self.reason}), and the VM does not yield: it has {names.DO_NOT_DISRUPT}"
        advice, target = how_to_yield(machine.declared.layers), self.unruled.name
        if rules := ", ".join(rule.name for rule in self.rules):
            stuck = f"the DRS rule {rules} leaves the VM nowhere to go ({self.reason})"
            return f"{stuck}. Add a host, or declare {advice}, which would let it go to {target}"
        return (
            f"no other host is valid for the VM ({self.reason}). No rule stops a migration to {target}, "
            f"but the VM would violate a term there. Declare {advice} to have it brought back afterwards"
        )


def find_departures(
    inventory: Inventory, zones: Zones, placed: Sequence[MachineState], hosts: Set[str]
) -> dict[str, Departure]:
    """Return a Departure by Machine key for each Machine on `hosts`, except those whose VM is powered off."""
    machines = {state.machine.key: state.machine for state in placed}
    everyone = list(machines.values())
    leaving = {each.machine.key: each for each in placed if each.host in hosts and (each.vm is None or each.is_running)}
    willing = {key for key in leaving if may_yield(machines[key], everyone) and not _refuses_to_yield(machines[key])}
    # No DRS rule enforces a spread exactly. Spreads count here only with Yield, so that the VM is brought back later.
    spreads = {key: within_its_spreads(inventory, zones, placed, leaving[key]) for key in willing}
    immovable = {key: reason for key, state in leaving.items() if (reason := _why_no_migration(inventory, state))}
    closed = {id: replace(inventory.hosts[id], state=HostState.ENTERING_MAINTENANCE) for id in hosts}
    inventory = replace(inventory, hosts={**inventory.hosts, **closed})

    states = as_if(placed, as_drs_sees_it)
    staying = [state for state in states if state.machine.key not in leaving]
    leaving = {state.machine.key: state for state in states if state.machine.key in leaving}
    movable = {key: state for key, state in leaving.items() if key not in immovable}
    pending = [_departing(each, *_host_limits(inventory, each), *spreads.get(key, ())) for key, each in movable.items()]
    result = schedule(inventory, zones, staying, pending)
    if confined := {s.machine.key for s in pending if s.machine.location.host_group} - result.decisions.keys():
        pending = [_without_host_group(state) if state.machine.key in confined else state for state in pending]
        result = schedule(inventory, zones, staying, pending)
    for rule in dict.fromkeys(rule for state in leaving.values() for rule in _mandatory_rules(inventory, state)):
        if rule.type is RuleType.AFFINITY:
            pending, result = _on_one_host(inventory, zones, staying, pending, result, rule)
    reasons = {key: result.obstacles[key].message for key in movable if key not in result.decisions} | immovable
    reasons |= _held_back({key: state.machine for key, state in leaving.items()}, reasons.keys(), willing)
    departures = {
        key: Departure(found.host, leaves_failure_domain=_is_outside_host_group(inventory, machines[key], found.host))
        for key, found in result.decisions.items()
        if key not in reasons
    }
    if not reasons:
        return departures

    # Schedule again, with the movable VMs on their new hosts, and the stuck VMs free of their terms and our rules.
    staying += (replace(leaving[key], host=result.hosts[key]) for key in departures)
    stuck = as_if((_without_host_group(movable[key]) for key in reasons if key in movable), lambda _: _NO_TERMS)
    unruled = schedule(
        inventory, zones, staying, [_departing(state, *_host_limits(inventory, state, ours=False)) for state in stuck]
    )
    for key, reason in reasons.items():
        rules = tuple(rule for rule in _mandatory_rules(inventory, leaving[key]) if rule.has_our_prefix)
        if found := unruled.decisions.get(key):
            partners = (other for other in departures if machines[key].must_share_a_host_with(machines[other]))
            host = next(filter(None, (departures[other].unruled for other in partners)), found.host)
            departures[key] = Departure(None, reason, rules, key in willing, host)
        else:
            departures[key] = Departure(None, immovable.get(key) or unruled.obstacles[key].message, rules)
    return departures


def _refuses_to_yield(machine: Machine) -> bool:
    return machine.do_not_disrupt and not machine.yielded_from


def _why_no_migration(inventory: Inventory, state: MachineState) -> str:
    host = inventory.hosts[state.host or ""]
    if not host.state.is_serving:
        return f"{host.name} is {host.state.value}"
    return PASSTHROUGH if state.has_passthrough else ""


def _without_host_group(state: MachineState) -> MachineState:
    reach = state.machine.reach
    if not reach.location.host_group:
        return state
    location = reach.location._replace(host_group="")
    return replace(state, machine=replace(state.machine, reach=Reach(location, (location,))))


def _is_outside_host_group(inventory: Inventory, machine: Machine, host: Host) -> bool:
    group = inventory.compute_cluster_of(host.id).host_groups.get(machine.location.host_group)
    return group is not None and host.id not in group


def _on_one_host(
    inventory: Inventory,
    zones: Zones,
    staying: list[MachineState],
    pending: list[MachineState],
    result: Schedule,
    rule: Rule,
) -> tuple[list[MachineState], Schedule]:
    """Schedule an affinity rule's VMs onto one host. A term accepts any matching peer, but a rule names exact VMs."""
    keys = {state.machine.key for state in pending if _id_in_rules(state) in rule.vms}
    hosts = sorted({result.hosts[key] for key in keys if key in result.hosts})
    limited = pending
    for host in hosts if len(hosts) > 1 else ():
        limit = HostLimit(f"would break the DRS rule {rule.name}", frozenset([host]))
        limited = [replace(e, host_limits=(*e.host_limits, limit)) if e.machine.key in keys else e for e in pending]
        result = schedule(inventory, zones, staying, limited)
        if keys <= result.decisions.keys():
            break
    return limited, result


def _id_in_rules(state: MachineState) -> str:
    return state.vm.id if state.vm else state.machine.key  # Rules name a Machine without a VM by its key.


def _departing(state: MachineState, *host_limits: HostLimit) -> MachineState:
    return replace(state, host=None, host_limits=host_limits, disks_stay=True)


def _held_back(leaving: Mapping[str, Machine], stuck: Iterable[str], willing: Set[str]) -> dict[str, str]:
    """Return the reason, by key, for each VM that cannot leave because it must share a host with a `stuck` VM. Such VMs
    leave or yield together. A VM leaves alone only if it cannot yield and its partner yields out of their rule."""
    reasons, queue = {}, list(stuck)
    for key in queue:
        for other in leaving.values():
            is_held = other.key in willing or key not in willing
            if is_held and other.key not in queue and leaving[key].must_share_a_host_with(other):
                reasons[other.key] = f"it has to stay with {leaving[key].name}, which has no valid host"
                queue.append(other.key)
    return reasons


def _mandatory_rules(inventory: Inventory, state: MachineState) -> list[Rule]:
    compute_cluster = inventory.compute_cluster_of(state.host or "")
    id = _id_in_rules(state)
    return [
        rule for rule in compute_cluster.rules_in_force if rule.may_be_mandatory and not rule.is_void and id in rule.vms
    ]


def _host_limits(inventory: Inventory, state: MachineState, *, ours: bool = True) -> Iterator[HostLimit]:
    home = inventory.compute_cluster_of(state.host or "")
    neighbours = frozenset(host.id for host in inventory.hosts.values() if host.compute_cluster == home.id)
    yield HostLimit(f"outside compute cluster {home.name}", neighbours)
    for rule in _mandatory_rules(inventory, state):
        if rule.type is RuleType.VM_HOST and (ours or not rule.has_our_prefix):
            yield HostLimit(f"would break the DRS rule {rule.name}", rule.hosts)


def may_yield(machine: Machine, all_machines: Sequence[Machine]) -> bool:
    """Return whether a Machine may yield. If it declares nothing, the Machines that must avoid it decide."""
    deciding = (
        [machine] if machine.effective_policy.acts else [other for other in all_machines if other.avoids(machine)]
    )
    return bool(deciding) and all(other.effective_policy.disruption.yields for other in deciding)
