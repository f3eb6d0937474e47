"""What a policy's status says of its Machines."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import Objects, Ref, condition_of, dig, is_deleting
from capv_affinity.api.policy import PolicyCondition, PolicyStatus
from capv_affinity.api.times import timestamp
from capv_affinity.reconcile.actions import Verb, Write, precondition
from capv_affinity.reconcile.members import Member, Stage
from capv_affinity.reconcile.progress import Progress
from capv_affinity.reconcile.status import MAX_MESSAGE
from capv_affinity.reconcile.view import View
from capv_affinity.translate.machines import has_opted_out
from capv_affinity.translate.obstacle import Reason
from capv_affinity.translate.policies import SPECS, Policy
from capv_affinity.translate.warnings import warnings_for

MAX_WARNINGS = 20


class PolicyReports:
    """Is shown every Machine and view of a step, and then gives the writes."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._counts: dict[Ref, Counter[str]] = defaultdict(Counter)
        self._warnings: dict[Ref, dict[str, None]] = defaultdict(dict)
        self._in_doubt: set[Ref] = set()

    def count(self, member: Member, progress: Progress, view: View | None) -> None:
        machine, obstacle = member.machine, progress.obstacle
        for policy in () if machine.is_deleting else machine.declared.policies:
            counts = self._counts[policy]
            counts.update(("matched", "placed" if member.stage is Stage.FREE else "pending"))
            counts["violating"] += view is not None and machine.key in view.schedule.violations
            if view is None or (obstacle and obstacle.reason is Reason.VCENTER_UNAVAILABLE):
                self._in_doubt.add(policy)

    def warn(self, view: View) -> None:
        machines = [member.machine for member in view.members]
        if any(machine.declared.policies for machine in machines):
            for text, concerned in warnings_for(view.inventory, machines, view.schedule):
                for policy in {policy for machine in concerned for policy in machine.declared.policies}:
                    self._warnings[policy][text] = None

    def writes(self, now: float) -> Iterator[Write]:
        for obj in (obj for kind in SPECS for obj in self._objects.all(kind)):
            policy, before = Policy.read(obj), obj.get("status") or {}
            if is_deleting(obj) or has_opted_out(self._objects, policy.ref.namespace):
                continue
            fields = {name: self._counts[policy.ref][name] for name in ("matched", "placed", "pending", "violating")}
            warnings = tuple(self._warnings[policy.ref])
            if len(warnings) > MAX_WARNINGS:
                warnings = (*warnings[:MAX_WARNINGS], f"and {len(warnings) - MAX_WARNINGS} more")
            if policy.ref in self._in_doubt:  # a vCenter that cannot be read does not clear what was found there
                fields["violating"], warnings = before.get("violating", 0), tuple(before.get("warnings", ()))
            status = PolicyStatus.model_construct(
                observed_generation=dig(obj, "metadata", "generation"),
                warnings=warnings,
                conditions=(_validity(policy, condition_of(obj, "Valid"), now),),
                **fields,  # type: ignore[arg-type]
            ).model_dump(mode="json", by_alias=True, exclude_none=True)
            if status != before:
                yield Write("report", Verb.PATCH_STATUS, policy.ref, {"metadata": precondition(obj), "status": status})


def _validity(policy: Policy, before: dict[str, str], now: float) -> PolicyCondition:
    invalid = isinstance(policy.declaration, InvalidError)
    status = "False" if invalid else "True"
    return PolicyCondition.model_construct(
        type="Valid",
        status="False" if invalid else "True",
        reason=Reason.INVALID_DECLARATION.value if invalid else "Valid",
        message=str(policy.declaration)[:MAX_MESSAGE] if invalid else "The declaration is valid",
        last_transition_time=before["lastTransitionTime"] if before.get("status") == status else timestamp(now),
    )
