"""Converts a Machine to the input of the DRS rule computation."""

from collections.abc import Iterable

from capv_affinity.inventory.model import Rule, RuleType
from capv_affinity.model.machine import Machine
from capv_affinity.placement.scheduling import Schedule
from capv_affinity.rules.model import RuleMember
from capv_affinity.rules.naming import is_split


def rule_member(
    machine: Machine,
    vm: str,
    host: str,
    running: bool,
    schedule: Schedule,
    *,
    bound_for: str = "",
    home: str = "",
    mark: str = "",
) -> RuleMember:
    decision = schedule.decisions.get(machine.key)
    return RuleMember(
        vm=vm,
        host=host,
        running=running,
        name=machine.name,
        identity=machine.identity,
        constraints=machine.effective_policy.enforced,
        endpoint=machine.cluster.endpoint if machine.cluster else ":",
        eligible=schedule.eligible.get(machine.key, frozenset()),
        has_failure_domain=bool((decision.target.location if decision else machine.location).failure_domain),
        leaving=machine.is_deleting,
        shares_with=schedule.partner_of(machine.key),
        bound_for=bound_for,
        home=home,
        mark=mark,
    )


def pins_of(vm: str, rules: Iterable[Rule]) -> list[Rule]:
    """Return those of our VM-host rules that tie a VM to hosts with certain labels."""
    pins = (rule for rule in rules if rule.type is RuleType.VM_HOST and vm in rule.vms)
    return [rule for rule in pins if rule.has_our_prefix and not is_split(rule)]
