"""Builds the status of each policy from the Machines that it matches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from capv_affinity.api.conditions import Reason, StatusReason
from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import Json, Objects, Ref, condition_of, dig, is_deleting
from capv_affinity.api.policy import PolicyCondition, PolicyStatus
from capv_affinity.api.times import timestamp
from capv_affinity.model.actions import Verb, Write, precondition
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState
from capv_affinity.model.sessions import SessionId
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.placement.free_room import FreeRoom
from capv_affinity.placement.spares import Spares
from capv_affinity.placement.warnings import PoolWarning
from capv_affinity.policy.declarations import has_opted_out
from capv_affinity.policy.policies import SPECS, Policy, PolicyReader
from capv_affinity.reconcile.result import MachineResult
from capv_affinity.reconcile.status import MAX_MESSAGE
from capv_affinity.terminal.words import some_of

MAX_WARNINGS = 20


@dataclass
class PolicyTally:
    """The counts, warnings and hosts of a set of Machines, for each policy that matches them."""

    counts: dict[Ref, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    warnings: dict[Ref, set[str]] = field(default_factory=lambda: defaultdict(set))
    hosts: dict[Ref, set[tuple[SessionId, str]]] = field(default_factory=lambda: defaultdict(set))
    in_doubt: set[Ref] = field(default_factory=set)
    spares: list[tuple[SessionId, Spares, set[Ref]]] = field(default_factory=list)
    """The pools whose warnings depend on the room that is free, each with its policies."""

    def count(self, state: MachineState, result: MachineResult, evaluation: Evaluation | None) -> None:
        machine, obstacle = state.machine, result.obstacle
        for policy in () if machine.is_deleting else machine.declared.policies:
            counts = self.counts[policy]
            counts.update(("matched", "placed" if state.is_released else "pending"))
            counts["violating"] += evaluation is not None and machine.key in evaluation.schedule.violations
            if machine.remark:
                self.warnings[policy].add(machine.remark.message)
            if machine.vm_lookup.problem:
                self.warnings[policy].add(f"{machine.title}: {machine.vm_lookup.problem.message}")
            if evaluation is None or (obstacle and obstacle.reason is Reason.VCENTER_UNAVAILABLE):
                self.in_doubt.add(policy)
            elif host := evaluation.schedule.hosts.get(machine.key):
                self.hosts[policy].add((evaluation.snapshot.session, host))

    def leave_out(self, machines: Iterable[Machine]) -> None:
        by_policy = defaultdict(list)
        for machine in machines:
            for policy in machine.declared.policies:
                by_policy[policy].append(machine.title)
        for policy, titles in by_policy.items():
            self.warnings[policy].add(f"not on vSphere, and left alone: {some_of(titles, 8)}")

    def add_warnings(self, warnings: Iterable[tuple[Ref, str]]) -> None:
        for policy, text in warnings:
            self.warnings[policy].add(text)

    def warn(self, warning: PoolWarning) -> None:
        for policy in {policy for machine in warning.machines for policy in machine.declared.policies}:
            self.warnings[policy].add(warning.finding.message)

    def watch(self, session: SessionId, spares: Spares, pool: Iterable[Machine]) -> None:
        if policies := {policy for machine in pool for policy in machine.declared.policies}:
            self.spares.append((session, spares, policies))


def policy_reports(
    objects: Objects,
    read: PolicyReader,
    tallies: Iterable[PolicyTally],
    crowded: Mapping[tuple[SessionId, str], str],
    rooms: Mapping[SessionId, FreeRoom],
    now: float,
) -> Iterator[Write]:
    """Yield a write for each policy whose status has changed. `crowded` has a warning for each overcommitted host."""
    total = PolicyTally()
    for tally in tallies:
        total.in_doubt |= tally.in_doubt
        for ref, texts in tally.warnings.items():
            total.warnings[ref] |= texts
        for ref, counts in tally.counts.items():
            total.counts[ref].update(counts)
            total.hosts[ref] |= crowded.keys() & tally.hosts.get(ref, ())
        for session, spares, policies in tally.spares:
            for finding in spares.findings(rooms[session]):
                for ref in policies:
                    total.warnings[ref].add(finding.message)
    for obj in (obj for kind in SPECS for obj in objects.all(kind)):
        ref, before = Ref.to(obj), obj.get("status") or {}
        if not is_deleting(obj) and not has_opted_out(objects, ref.namespace):
            warnings = (*sorted(total.warnings[ref]), *sorted({crowded[host] for host in total.hosts[ref]}))
            if (status := _status(obj, read(obj), total, warnings, now)) != before:
                yield Write("report", Verb.PATCH_STATUS, ref, {"metadata": precondition(obj), "status": status})


def _status(obj: Json, policy: Policy, total: PolicyTally, warnings: tuple[str, ...], now: float) -> Json:
    before = obj.get("status") or {}
    fields = {name: total.counts[policy.ref][name] for name in ("matched", "placed", "pending", "violating")}
    if len(warnings) > MAX_WARNINGS:
        warnings = (*warnings[:MAX_WARNINGS], f"and {len(warnings) - MAX_WARNINGS} more")
    if policy.ref in total.in_doubt:  # Keep the earlier findings while a vCenter cannot be read.
        fields["violating"], warnings = before.get("violating", 0), tuple(before.get("warnings", ()))
    return PolicyStatus.model_construct(
        observed_generation=dig(obj, "metadata", "generation"),
        warnings=warnings,
        conditions=(_validity(policy, condition_of(obj, "Valid"), now),),
        **fields,  # type: ignore[arg-type]
    ).model_dump(mode="json", by_alias=True, exclude_none=True)


def _validity(policy: Policy, before: dict[str, str], now: float) -> PolicyCondition:
    invalid = isinstance(policy.declaration, InvalidError)
    status = "False" if invalid else "True"
    return PolicyCondition.model_construct(
        type="Valid",
        status="False" if invalid else "True",
        reason=Reason.INVALID_DECLARATION.value if invalid else StatusReason.VALID.value,
        message=str(policy.declaration)[:MAX_MESSAGE] if invalid else "The declaration is valid",
        last_transition_time=(before.get("status") == status and before.get("lastTransitionTime")) or timestamp(now),
    )
