"""Evaluates a fleet as the controller would, and gathers the result in a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from capv_affinity.api.findings import Code, Finding, in_order
from capv_affinity.inventory.finder import finder_for
from capv_affinity.inventory.model import Host, Inventory, Vm
from capv_affinity.inventory.paths import NotFoundError
from capv_affinity.model.holds import Stage
from capv_affinity.model.location import Location
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import SessionId
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.placement.evaluation import Evaluation, evaluate
from capv_affinity.placement.scheduling import Schedule, schedule
from capv_affinity.placement.warnings import pool_name, warnings_for
from capv_affinity.plan.autoscaling import autoscaling_findings
from capv_affinity.plan.clone_space import full_datastores
from capv_affinity.plan.down_members import down_members
from capv_affinity.plan.drain import once_applied, plan_drain
from capv_affinity.plan.existing_vms import ExistingVms, locate
from capv_affinity.plan.fleet import Fleet
from capv_affinity.plan.likely_hosts import decided, unplaced_quorums, with_likely_hosts
from capv_affinity.plan.likely_mistakes import likely_mistakes
from capv_affinity.plan.report import Report, Row, RuleRow
from capv_affinity.policy.disruption import Repair
from capv_affinity.rules.model import Change
from capv_affinity.rules.naming import is_split

_REPAIRS = {Repair.MIGRATE: "move running VMs", Repair.REPLACE: "have Machines replaced"}


def make_plan(
    fleet: Fleet, inventory: Inventory, now: float, draining: Sequence[Host] = (), existing: ExistingVms | None = None
) -> Report:
    """`existing` is for a caller that has already matched the Machines with their VMs."""
    states, about_vms = existing or locate(fleet, inventory, now)
    evaluation = with_likely_hosts(evaluate(Snapshot(SessionId(""), inventory, fleet.zones, now, states)))
    result, rows = evaluation.schedule, [_row(state, evaluation) for state in states]
    machines = [row.machine for row in rows]
    about_input = {*fleet.findings, *about_vms, *(problem.as_finding() for problem in fleet.problems)}
    about_input |= {*_loose_ends(fleet, inventory, states), *full_datastores(inventory, states, result)}
    about_input |= {*unplaced_quorums(rows), *autoscaling_findings(fleet, evaluation)}
    about_input |= {*_observed(fleet, inventory, states, result), *_repairs(states, result), *_paused(states)}
    about_input |= set(_rebalancing(evaluation))
    rules = sorted(_rules(_once_cloned(evaluation)), key=lambda row: (row.rule.name, row.compute_cluster.path))
    about_input |= {*likely_mistakes(fleet.machines, inventory), *_splits(rules), *evaluation.maintenance_warnings()}
    risks = (warning.finding for warning in warnings_for(inventory, machines, result))
    report = Report(
        evaluation,
        rows=sorted(rows, key=lambda row: (row.machine.name, row.machine.key)),
        rules=rules,
        findings=in_order((*about_input, *risks, *down_members(evaluation))),
        input_warnings=sorted({finding.message for finding in about_input}),
    )
    if not draining:
        return report
    drain = plan_drain(report.inventory_with_rules(), fleet.zones, once_applied(states, result), draining)
    overloads = (finding for load in drain.load for finding in load.passed)
    return replace(report, drain=drain, findings=in_order((*report.findings, *overloads)))


def _row(state: MachineState, evaluation: Evaluation) -> Row:
    machine, key, result = state.machine, state.machine.key, evaluation.schedule
    host, obstacle = evaluation.host_of(state), evaluation.obstacle_of(state)
    change = _change(state)
    if host is None:
        is_gone = obstacle is None or (machine.is_deleting and not state.is_released)
        reason = obstacle.message if obstacle and not is_gone else "is being deleted, and has no VM"
        return Row(machine, change, vm=state.vm.id if state.vm and state.is_released else None, reason=reason)
    decision = result.decisions.get(key)
    wrong = [obstacle.message] if obstacle else result.violations.get(key, ())
    return Row(
        machine,
        change,
        host=host,
        vm=state.vm.id if state.vm and not decision else None,
        datastore=decision.datastore.name if decision and decision.datastore else None,
        failure_domain=(decision.target.location if decision else machine.location).failure_domain or None,
        reason="; ".join(wrong) or None,
        given_up=tuple(result.given_up.get(key, ())),
        shares_with=result.shares.get(key, ""),
    )


def _change(state: MachineState) -> str:
    if state.machine.is_deleting:
        return "remove"
    if not state.is_released:
        return "add"
    return "replace" if state.machine.is_outdated else "keep"


def _once_cloned(evaluation: Evaluation) -> Evaluation:
    """Return the evaluation as it will be when each new VM is on its host, which is when rules are written.

    A VM that does not exist yet uses its Machine's key as its id. A predicted host is never used in a rule.
    """
    result = evaluation.schedule

    def cloned(state: MachineState) -> MachineState:
        key, vm = state.machine.key, state.vm
        if key not in result.decisions or not (vm or state.machine.is_managed):
            return state
        host = result.hosts[key]
        vm = replace(vm, host=host) if vm else Vm(id=key, path=key, host=host, powered_on=False)
        return replace(state, vm=vm, stage=Stage.HELD, host=host)

    states = list(map(cloned, evaluation.snapshot.states))
    arrived = {
        key: decision._replace(datastore=None) for key, decision in result.decisions.items() if decision.datastore
    }
    result = replace(result, decisions=result.decisions | arrived)
    return replace(evaluation, snapshot=replace(evaluation.snapshot, states=states), schedule=result)


def _rules(evaluation: Evaluation) -> Iterator[RuleRow]:
    """Yield a row for each of our rules that the plan would add, edit, keep or remove."""
    inventory, by_vm = evaluation.inventory, {state.vm.id: state for state in evaluation.snapshot.states if state.vm}
    changes: dict[str, list[Change]] = defaultdict(list)
    for edit in evaluation.rule_edits.edits:
        changes[edit.compute_cluster] += edit.changes
    for id, cluster in inventory.compute_clusters.items():
        ours = (rule for rule in cluster.rules if rule.has_our_prefix and not rule.vms.isdisjoint(by_vm))
        rules = {rule.name: (rule, "keep") for rule in ours}
        for old, new in changes[id]:
            if rule := new or old:
                rules[rule.name] = rule, "edit" if old and new else "add" if new else "remove"
        for rule, change in rules.values():
            vm_names = [by_vm[vm].machine.name for vm in rule.vms if vm in by_vm]
            vm_names += [inventory.vms[vm].name for vm in rule.vms if vm not in by_vm and vm in inventory.vms]
            hosts = [inventory.hosts[host].name for host in rule.hosts if host in inventory.hosts]
            yield RuleRow(cluster, rule, sorted(vm_names), sorted(hosts), change)


def _splits(rules: list[RuleRow]) -> Iterator[Finding]:
    for row in rules:
        if is_split(row.rule) and row.change != "remove":
            yield Finding.about(
                f"compute cluster {row.compute_cluster.name}",
                Code.STRICTER_THAN_DECLARED,
                "a vmAntiAffinity would take too many VM-VM rules, "
                "so the hosts are split between its two sides, which is stricter than declared",
            )


def _observed(fleet: Fleet, inventory: Inventory, states: list[MachineState], result: Schedule) -> Iterator[Finding]:
    """Yield a warning for each violation that `mode: Observe` would not prevent, and would report later."""
    new = [state for state in states if not state.is_released]
    watched = [
        m.machine for m in new if m.machine.effective_policy.reported is not m.machine.effective_policy.constraints
    ]
    if not watched:
        return
    placed = [state for state in states if state.is_released]
    placed += decided(new, result)
    violations = schedule(inventory, fleet.zones, placed, ()).violations
    for machine in watched:
        for violation in violations.get(machine.key, ()):
            text = f"mode: Observe places nothing, so expect a report that a host {violation}"
            yield Finding.about(pool_name(machine), Code.VIOLATION_EXPECTED, text)


def _paused(states: list[MachineState]) -> Iterator[Finding]:
    paused = {state.machine.identity.own_cluster for state in states if state.machine.is_managed and state.paused}
    for each in paused:
        name = f"Cluster {each.namespace}/{each.cluster}"
        yield Finding(Code.CLUSTER_PAUSED, f"{name} is paused, so no VM is placed and no rule changes for now", name)


def _repairs(states: list[MachineState], result: Schedule) -> Iterator[Finding]:
    for machine in (state.machine for state in states if state.is_released):
        if machine.key in result.violations and (
            deed := _REPAIRS.get(repair := machine.effective_policy.disruption.repair)
        ):
            yield Finding.about(
                pool_name(machine),
                Code.REPAIR_EXPECTED,
                f"repair: {repair.value} will {deed} that violate an enforced term, "
                "one at a time, while their peers are healthy and a valid host exists",
            )


def _rebalancing(evaluation: Evaluation) -> Iterator[Finding]:
    for state in evaluation.snapshot.states if evaluation.remediations else ():
        machine, remediation = state.machine, evaluation.remediations.get(state.machine.key)
        if remediation and remediation.will_rebalance:
            way = machine.effective_policy.disruption.rebalance
            text = f"rebalance: {way.value} will {_REPAIRS[way]} to restore spreads and preferences, "
            text += "one at a time, while their peers are healthy"
            yield Finding.about(pool_name(machine), Code.REBALANCE_EXPECTED, text)


def _loose_ends(fleet: Fleet, inventory: Inventory, states: list[MachineState]) -> Iterator[Finding]:
    if not fleet.machines:
        yield Finding(Code.EMPTY_INPUT, "the input has no vSphere Machines, and no object that creates them")
    if len(servers := sorted({location.server for location in fleet.locations} - {""})) > 1:
        text = f"the Machines name several vCenters ({', '.join(servers)}), and are all planned on this one inventory"
        yield Finding(Code.SEVERAL_VCENTERS, text)
    pools: dict[Location, set[str]] = {}
    new = (state.machine for state in states if not state.is_released)
    for machine in (machine for machine in new if not machine.obstacle and not machine.is_deleting):
        # Skip a Machine whose failure domain is still to be chosen, because each failure domain has its own pool.
        if machine.key not in fleet.without_template and machine.location in machine.reach.choices:
            pools.setdefault(machine.location, set()).add(pool_name(machine))
    for location, users in pools.items():
        try:
            several = len(finder_for(inventory, location.datacenter).pools(location.pool))
        except NotFoundError:
            continue
        for name in users if several > 1 else ():
            yield Finding.about(
                name,
                Code.AMBIGUOUS_RESOURCE_POOL,
                f"resourcePool is {location.pool or 'unset'}, which fits {several} compute clusters. "
                "This plan uses them all, but CAPV would refuse it; name one pool",
            )
