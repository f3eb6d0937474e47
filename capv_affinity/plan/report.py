"""The result of a plan, and its structure in `-o json` and `-o yaml`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from capv_affinity.api.findings import Finding
from capv_affinity.api.objects import Json
from capv_affinity.inventory.model import ComputeCluster, Host, Inventory, Rule, RuleType
from capv_affinity.model.machine import Machine
from capv_affinity.placement.evaluation import Evaluation
from capv_affinity.plan.drain import Drain, with_rules

if TYPE_CHECKING:
    from capv_affinity.plan.rehearsal.outcome import Upgrade


class Row(NamedTuple):
    machine: Machine
    change: str
    """One of "keep", "add", "remove" and "replace"."""
    host: Host | None = None
    vm: str | None = None
    """The id of the Machine's VM, if the VM already exists and needs no placing."""
    datastore: str | None = None
    """The name of the target datastore. It is set only if the disks move."""
    failure_domain: str | None = None
    reason: str | None = None
    """Why the Machine has no host, or what is wrong with its current host."""
    given_up: tuple[str, ...] = ()
    shares_with: str = ""
    """The key of the outgoing Machine that this Machine may share a domain with."""
    previous_host: Host | None = None
    """Where the Machine runs before a change that replaces it, or that has it migrated."""
    migrated_by: str = ""
    """The field that asks for that migration, which is repair or rebalance."""

    @property
    def is_guess(self) -> bool:
        """Whether the host is only a likely one, because CAPV and vCenter will choose it."""
        return self.host is not None and not self.vm and not self.machine.is_managed

    @property
    def is_trouble(self) -> bool:
        return self.reason is not None and not (self.host is None and self.machine.is_deleting)


class RuleRow(NamedTuple):
    compute_cluster: ComputeCluster
    rule: Rule
    members: list[str]
    hosts: list[str]
    change: str
    """One of "add", "edit", "keep" and "remove"."""


@dataclass(frozen=True)
class Report:
    evaluation: Evaluation
    rows: list[Row]
    rules: list[RuleRow]
    findings: list[Finding]
    input_warnings: list[str]
    """The part of `warnings` that is about the input, and not about the placement."""
    drain: Drain | None = None
    upgrades: "list[Upgrade] | None" = None
    """The rollouts that were rehearsed, or None if there was no reason to rehearse any."""

    @property
    def stalls(self) -> int:
        return sum(not upgrade.completes for upgrade in self.upgrades or ())

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.findings]

    @property
    def inventory(self) -> Inventory:
        return self.evaluation.inventory

    def inventory_with_rules(self) -> Inventory:
        """Return the inventory with the rules that it will have once the plan is applied."""
        kept = [(row.compute_cluster.id, row.rule) for row in self.rules if row.change != "remove"]
        dropped = [(row.compute_cluster.id, row.rule) for row in self.rules if row.change == "remove"]
        return with_rules(self.inventory, kept, dropped)

    @property
    def is_trouble(self) -> bool:
        return any(row.is_trouble for row in self.rows) or bool(self.drain and self.drain.blocked) or self.stalls > 0

    def to_json(self) -> Json:
        return {
            "placements": [self._placement(row) for row in self.rows],
            "rules": [_rule(row) for row in self.rules if row.change != "remove"],
            "removedRules": [_rule(row) for row in self.rules if row.change == "remove"],
            "warnings": self.warnings,
            "findings": [finding.to_json() for finding in self.findings],
            **(self.drain.to_json() if self.drain else {}),
            **({} if self.upgrades is None else {"upgrades": [upgrade.to_json() for upgrade in self.upgrades]}),
        }

    def _placement(self, row: Row) -> Json:
        machine, host = row.machine, row.host
        return {
            "namespace": machine.identity.namespace,
            "clusterName": machine.identity.cluster,
            "machine": machine.name,
            "change": row.change,
            "governed": machine.governed,
            "computeCluster": host and self.inventory.compute_clusters[host.compute_cluster].name,
            "host": host and host.name,
            "datastore": row.datastore,
            "compliant": not row.is_trouble,
            "reason": row.reason,
            "failureDomain": row.failure_domain,
            "sharesWith": row.shares_with.partition("/")[2] or None,
            "hostIsLikely": row.is_guess,
            "placedBy": None if row.vm or not host else "CAPV" if row.is_guess else "capv-affinity",
            "existing": row.vm is not None,
            "preferencesGivenUp": list(row.given_up),
        }


def _rule(row: RuleRow) -> Json:
    return {
        "computeCluster": row.compute_cluster.name,
        "name": row.rule.name,
        "type": row.rule.type.value,
        "required": row.rule.mandatory,
        "members": row.members,
        **({"hosts": row.hosts} if row.rule.type is RuleType.VM_HOST else {}),
        "change": row.change,
    }
