"""Compares a fleet after a change with the fleet before it. Only trouble that the change causes counts against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from capv_affinity.api.findings import Code, Finding, in_order
from capv_affinity.api.objects import Json
from capv_affinity.placement.warnings import pool_name
from capv_affinity.plan.change.edit import Edit
from capv_affinity.plan.change.stages import Stages
from capv_affinity.plan.rehearsal.outcome import Upgrade
from capv_affinity.plan.report import Report, Row, RuleRow

_ON_THE_WAY = (
    Code.REPAIR_EXPECTED,
    Code.REBALANCE_EXPECTED,
    Code.VIOLATION_EXPECTED,
    Code.AMBIGUOUS_RESOURCE_POOL,
    Code.DATASTORE_TOO_SMALL,
    Code.QUORUM_NOT_PLACED,
)
"""Findings about what is going to happen, which the final state no longer shows."""
_ERRORS = (Code.CHANGE_REFUSED, Code.INVALID_DECLARATION, Code.INVALID_VARIABLE, Code.UNQUOTED_TEXT)


@dataclass(frozen=True)
class Difference:
    edit: Edit
    reports: list[Report]
    """The final state of each vCenter. Each row and each rule says how it differs from the start."""
    rules_before: dict[tuple[str, str], RuleRow]
    """By the path of the compute cluster and the name of the rule."""
    upgrades: list[Upgrade]
    """The rollouts that the change starts or affects, and those that `--upgrade` rehearses after it."""
    findings: list[Finding]
    new_findings: list[Finding]
    gone_findings: list[Finding]
    new_trouble: list[Row]
    fixed: list[Row]
    """The Machines that wait or violate a term now, and no longer do after the change."""
    already_due: set[str]
    """The keys of the Machines that `repair` or `rebalance` would migrate or replace without the change too."""

    @property
    def rows(self) -> list[Row]:
        return [row for report in self.reports for row in report.rows]

    @property
    def rules(self) -> list[RuleRow]:
        return [rule for report in self.reports for rule in report.rules]

    @property
    def is_trouble(self) -> bool:
        stalls = any(not each.completes and each.owner in self.edit.causes for each in self.upgrades)
        is_refused = any(finding.code in _ERRORS for finding in self.new_findings)
        is_asked_for = any(replace(report, rows=[]).is_trouble for report in self.reports)  # such as a blocked drain
        return bool(self.new_trouble) or stalls or is_refused or is_asked_for

    def to_json(self) -> Json:
        data: Json = {"placements": [], "rules": [], "removedRules": []}
        for report in self.reports:
            part = report.to_json()
            for row, placement in zip(report.rows, part["placements"], strict=True):
                placement["previousHost"] = row.previous_host and row.previous_host.name
                placement["alreadyDue"] = row.machine.key in self.already_due
            for key, items in part.items():
                data.setdefault(key, []).extend(items)
        new = set(self.new_findings)
        return data | {
            "warnings": [finding.message for finding in self.findings],
            "findings": [each.to_json() | {"change": "add" if each in new else "keep"} for each in self.findings],
            "removedFindings": [each.to_json() | {"change": "remove"} for each in self.gone_findings],
            "upgrades": [upgrade.to_json() for upgrade in self.upgrades],
        }


def compare(edit: Edit, vcenters: Sequence[Stages], about_input: Sequence[Finding] = ()) -> Difference:
    """`about_input` are findings about reading the base or the files. They always count as new."""
    old_rows = {row.machine.key: row for each in vcenters for row in each.before.rows}
    reports = [replace(each.after, rows=_rows(each), rules=list(_rules(each))) for each in vcenters]
    rows = [row for report in reports for row in report.rows if row.change != "remove"]
    old = [*edit.before.findings, *(finding for each in vcenters for finding in each.before.findings)]
    found = [*edit.after.findings, *_no_longer_placed(edit), *(f for each in vcenters for f in _findings(each))]
    old, found = (in_order(f for f in each if f.code is not Code.EMPTY_INPUT) for each in (old, found))
    known, left = ({finding.identity for finding in each} for each in (old, found))
    return Difference(
        edit,
        reports,
        rules_before={rule_key(rule): rule for each in vcenters for rule in each.before.rules},
        upgrades=[upgrade for each in vcenters for upgrade in _upgrades(each)],
        findings=in_order((*found, *about_input)),
        new_findings=in_order((*(finding for finding in found if finding.identity not in known), *about_input)),
        gone_findings=[finding for finding in old if finding.identity not in left],
        new_trouble=[row for row in rows if row.is_trouble and _is_worse(row, old_rows.get(row.machine.key))],
        fixed=[row for row in rows if not row.is_trouble and (was := old_rows.get(row.machine.key)) and was.is_trouble],
        already_due={key for each in vcenters for key in each.already_due},
    )


def rule_key(row: RuleRow) -> tuple[str, str]:
    return row.compute_cluster.path, row.rule.name


def _findings(stages: Stages) -> list[Finding]:
    of_rollouts = (finding for upgrade in stages.upgrades for finding in upgrade.findings)
    return [
        *stages.after.findings,
        *of_rollouts,
        *(finding for finding in stages.scaled.findings if finding.code in _ON_THE_WAY),
    ]


def _no_longer_placed(edit: Edit) -> Iterator[Finding]:
    """Warn of each pool that loses all its declarations, or that they only observe from now on."""
    machines = {machine.key: machine for machine in edit.before.machines}
    successors = {pool_name(machine): machine for machine in edit.before.successors}
    pairs = [
        *((machines.get(machine.key), machine) for machine in edit.after.machines),
        *((successors.get(pool_name(machine)), machine) for machine in edit.after.successors),
    ]
    for old, new in pairs:
        if old is None or not old.declared.applies:
            continue
        if not new.declared.applies:
            text = "after this change, no declaration applies to it any more"
        elif old.is_managed and not new.is_managed and not old.declared.obstacle:
            text = "after this change, its declarations are only observed, and place no Machine any more"
        else:
            continue
        yield Finding.about(pool_name(new), Code.PLACEMENT_REMOVED, text)


def _upgrades(stages: Stages) -> list[Upgrade]:
    """Return one outcome for each pool. That is of the change's own rollout, unless only the next one stalls."""
    outcomes = {upgrade.owner: upgrade for upgrade in stages.upgrades}
    for upgrade in stages.after.upgrades or ():
        if outcomes.setdefault(upgrade.owner, upgrade).completes and not upgrade.completes:
            outcomes[upgrade.owner] = upgrade
    return list(outcomes.values())


def _is_worse(row: Row, before: Row | None) -> bool:
    """A reason counts hosts and names peers, so its text alone may change while the trouble stays the same."""
    if before is None or not before.is_trouble:
        return True
    old, new = before.machine.declared, row.machine.declared
    return row.reason != before.reason and (old.layers, old.obstacle) != (new.layers, new.obstacle)


def _rows(stages: Stages) -> list[Row]:
    before, scaled = ({row.machine.key: row for row in report.rows} for report in (stages.before, stages.scaled))
    rows = []
    for row in stages.after.rows:
        key = row.machine.key
        old = before.pop(key, None)
        if old is None or (row.host and not old.host and not old.vm):
            first = scaled.get(key, row)
            row = row._replace(change="add", vm=None, datastore=first.datastore, given_up=first.given_up)
        elif key in stages.replaced:
            vm = row.vm if row.machine.is_outdated else None  # The old VM stays if the rollout stalls.
            row = row._replace(change="replace", vm=vm, previous_host=old.host, datastore=stages.replaced[key])
        else:
            field = stages.migrated.get(key, "")
            row = row._replace(change="keep", previous_host=old.host if field else None, migrated_by=field)
        rows.append(row)
    rows += (row._replace(change="remove", reason=None, given_up=(), shares_with="") for row in before.values())
    return sorted(rows, key=lambda row: (row.machine.name, row.machine.key))


def _rules(stages: Stages) -> Iterator[RuleRow]:
    def content(row: RuleRow) -> tuple[object, ...]:
        return row.rule.type, row.rule.may_be_mandatory, row.members, row.hosts

    old, new = ({rule_key(r): r for r in each.rules if r.change != "remove"} for each in (stages.before, stages.after))
    for key in sorted(old.keys() | new.keys(), key=lambda key: key[::-1]):
        if key not in new:
            yield old[key]._replace(change="remove")
        elif key not in old:
            yield new[key]._replace(change="add")
        else:
            yield new[key]._replace(change="keep" if content(old[key]) == content(new[key]) else "edit")
