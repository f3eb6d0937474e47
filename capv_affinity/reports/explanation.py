"""Explains why one Machine is on its host, or why it waits for one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from capv_affinity.api.conditions import Reason
from capv_affinity.api.model import nearest
from capv_affinity.api.objects import Json, condition_of
from capv_affinity.api.placement import Phase
from capv_affinity.inventory.model import Host
from capv_affinity.model.machine import Machine
from capv_affinity.model.machine_state import MachineState, as_if
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.placement.evaluation import Evaluation, evaluate, phase_of
from capv_affinity.placement.verdicts import Verdict, verdicts_for
from capv_affinity.terminal.words import natural


@dataclass(frozen=True)
class Explanation:
    machine: Machine
    host: Host | None = None
    phase: Phase = "Pending"
    reason: str | None = None
    """Why the Machine has no host, or what is wrong with its current host."""
    shares_with: str = ""
    rules: list[str] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    """One verdict for each host, with the best host first."""
    compute_clusters: dict[str, str] = field(default_factory=dict)
    """Maps the id of each compute cluster to its name."""
    note: str | None = None
    """What maintenance or an administrator's rule means for a VM that satisfies its terms."""
    warnings: list[str] = field(default_factory=list)
    evacuation: dict[str, str] | None = None
    """During an evacuation, the reason and message of the Placement's Compliant condition."""

    def with_placement(self, placement: Json | None) -> "Explanation":
        """Add what the controller says of an evacuation. Only it talks to the workload cluster, and sees the Pods."""
        if not self.machine.evacuation or not (compliant := condition_of(placement, "Compliant")):
            return self
        return replace(self, evacuation={key: compliant.get(key, "") for key in ("reason", "message")})

    def to_json(self) -> Json:
        machine = self.machine
        return {
            "namespace": machine.identity.namespace,
            "clusterName": machine.identity.cluster,
            "machine": machine.name,
            "governed": machine.governed,
            "policies": [str(policy) for policy in machine.declared.policies],
            "phase": self.phase,
            "computeCluster": self.host and self.compute_clusters[self.host.compute_cluster],
            "host": self.host and self.host.name,
            "compliant": self.reason is None,
            "reason": self.reason or self.note,
            **({"evacuation": self.evacuation} if self.evacuation else {}),
            "sharesWith": self.shares_with or None,
            "rules": self.rules,
            "hosts": [self._verdict(verdict) for verdict in self.verdicts],
            "warnings": self.warnings,
        }

    def _verdict(self, verdict: Verdict) -> Json:
        return {
            "host": verdict.host.name,
            "computeCluster": self.compute_clusters[verdict.host.compute_cluster],
            "verdict": "fits" if verdict.fits else "refused" if verdict.is_candidate else "notACandidate",
            "reasons": list(verdict.reasons),
            "score": verdict.score,
            "preferencesGivenUp": list(verdict.given_up),
            "freeMemoryMiB": verdict.free_mib if verdict.is_candidate else None,
        }


def explain_machine(snapshot: Snapshot, machine: Machine) -> Explanation:
    evaluation = evaluate(snapshot)
    state = next(each for each in snapshot.states if each.machine is machine)
    host, verdicts = evaluation.host_of(state), _verdicts(evaluation, state)
    verdicts.sort(key=lambda v: (not v.fits, not v.is_candidate, -(v.score or 0) * v.fits, natural(v.host.name)))
    problem, note = evaluation.problem_of(state) or machine.obstacle, evaluation.note_on(state)
    if problem and problem.reason is Reason.VM_NOT_FOUND and (machine.is_deleting or not state.has_booted):
        problem = machine.obstacle  # The VM is missing only because it is being cloned or deleted.
    return Explanation(
        machine,
        host,
        phase_of(state, host),
        problem.message if problem else None,
        evaluation.schedule.partner_of(machine.key),
        sorted(rule.name for rule in evaluation.rules_of(state)),
        verdicts,
        {id: cluster.name for id, cluster in snapshot.inventory.compute_clusters.items()},
        note.message if note and not problem else None,
    )


def _verdicts(evaluation: Evaluation, state: MachineState) -> list[Verdict]:
    machine, schedule, snapshot = state.machine, evaluation.schedule, evaluation.snapshot
    if machine.obstacle or machine.vm_lookup.problem:  # Its terms, location or size are unknown.
        return []
    others = [other for other in snapshot.everyone if other is not state and other.machine.key in schedule.hosts]
    placed = [other for other in others if other.is_released]
    decided = [other.on(schedule.hosts[other.machine.key]) for other in others if not other.is_released]
    partners = schedule.shares | {outgoing: incoming for incoming, outgoing in schedule.shares.items()}
    state = replace(state, shares_with=partners.get(machine.key))
    if state.is_released:  # A running VM is also judged by the terms that are only observed.
        *placed, state = as_if([*placed, state], lambda policy: replace(policy, constraints=policy.reported))
    return verdicts_for(snapshot.inventory, snapshot.zones, placed, decided, state)


class NoSuchMachineError(Exception):
    pass


def machine_named(machines: Sequence[Machine], name: str, namespace: str, noun: str = "vSphere Machine") -> Machine:
    match [machine for machine in machines if machine.name == name]:
        case [machine]:
            return machine
        case []:
            meant = nearest(name, (machine.name for machine in machines))
            where = f" in the namespace {namespace}" if namespace else ""
            advice = f"; did you mean {meant}?" if meant else ""
            raise NoSuchMachineError(f"there is no {noun} {name}{where}{advice}")
        case several:
            raise NoSuchMachineError(f"ambiguous name; use one of {', '.join(machine.key for machine in several)}")
