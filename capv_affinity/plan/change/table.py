"""Renders a difference as text. It lists only what the change alters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from capv_affinity.placement.warnings import pool_name
from capv_affinity.plan.change.difference import Difference, rule_key
from capv_affinity.plan.rehearsal.outcome import upgrade_lines
from capv_affinity.plan.report import Row, RuleRow
from capv_affinity.plan.table import demand_of, drain_section
from capv_affinity.terminal.styler import Style, Styler, Word, page
from capv_affinity.terminal.words import counted, natural, some_of

_MOST_LINES = 50
_MOST_NAMES = 12
_DUE = " (already due before this change)"
_SIGNS: dict[str, Word] = {
    "add": ("+", Style.GREEN),
    "remove": ("-", Style.RED),
    "replace": ("-/+", Style.YELLOW),
    "migrate": ("~", Style.YELLOW),
    "edit": ("~", Style.YELLOW),
}


def render(difference: Difference, styler: Styler) -> str:
    return _Page(difference, styler).text()


def _action(row: Row) -> str:
    return "migrate" if row.change == "keep" and row.previous_host else row.change


class _Page:
    def __init__(self, difference: Difference, styler: Styler) -> None:
        self._difference, self._styler = difference, styler
        rows = difference.rows
        uses = Counter(row.machine.name for row in rows)
        self._names = {m.key: m.name if uses[m.name] == 1 else m.key for m in (row.machine for row in rows)}
        self._changed = [row for row in rows if _action(row) != "keep"]
        self._rules = [rule for rule in difference.rules if rule.change != "keep"]

    def text(self) -> str:
        difference, styler, titled = self._difference, self._styler, self._styler.titled
        trouble = difference.new_trouble
        sections = [
            *self._pools(),
            titled("Rules", Style.BOLD, self._rule_lines()),
            titled("Waiting", Style.RED, self._grouped((row, row.reason) for row in trouble if not row.host)),
            titled("Not compliant", Style.RED, self._grouped((row, row.reason) for row in trouble if row.host)),
            titled("Fixed", Style.GREEN, self._grouped((row, _now_on(row)) for row in self._fixed())),
            titled("Preferences given up", Style.YELLOW, self._given_up()),
            titled("Upgrades", Style.BOLD, upgrade_lines(difference.upgrades, styler) if difference.upgrades else ()),
            titled("Warnings", Style.YELLOW, self._findings()),
        ]
        summary = self._summary() if any(sections) else self._no_changes()
        drains = (drain_section(each.drain, self._names, styler) for each in difference.reports if each.drain)
        style = Style.RED if difference.is_trouble else Style.GREEN
        return page([*sections, *drains, [styler(summary + self._old_trouble(), style)]])

    def _pools(self) -> Iterator[list[str]]:
        styler, pools = self._styler, defaultdict(list)
        for row in sorted(self._changed, key=lambda row: natural(row.machine.name)):
            pools[pool_name(row.machine)].append(row)
        causes = {str(owner): cause for owner, cause in self._difference.edit.causes.items()}
        stalled = {str(upgrade.owner) for upgrade in self._difference.upgrades if not upgrade.completes}
        for name, rows in sorted(pools.items()):
            title = styler(name[0].upper() + name[1:], Style.BOLD)
            if name in causes:
                title += f"  {styler(f'rolls out for a change of {causes[name]}', Style.DIM)}"
            fates = (_fate(row, name in stalled) + (_DUE if self._is_due(row) else "") for row in rows)
            cells = [
                [_SIGNS[_action(row)], (row.machine.name, Style.PLAIN), (fate, Style.PLAIN)]
                for row, fate in zip(rows[:_MOST_LINES], fates, strict=False)
            ]
            yield [title, *styler.columns(cells), *self._more(len(rows))]

    def _is_due(self, row: Row) -> bool:
        return row.machine.key in self._difference.already_due

    def _rule_lines(self) -> Iterator[str]:
        styler = self._styler
        for row in self._rules[:_MOST_LINES]:
            where = styler(f"in {row.compute_cluster.name}", Style.DIM)
            yield f"  {styler(*_SIGNS[row.change])} {styler(row.rule.name)}  {where}"
            yield from styler.paragraph("    ", f"{demand_of(row)}: {self._members(row)}")
        yield from self._more(len(self._rules))

    def _members(self, row: RuleRow) -> str:
        if row.change != "edit":
            return some_of(row.members, _MOST_NAMES)
        old = self._difference.rules_before[rule_key(row)]
        joining, leaving = (list(set(a.members) - set(b.members)) for a, b in ((row, old), (old, row)))
        parts = [
            *([f"adds {some_of(joining, _MOST_NAMES)}"] if joining else []),
            *([f"drops {some_of(leaving, _MOST_NAMES)}"] if leaving else []),
            *([f"until now: {demand_of(old)}"] if demand_of(old) != demand_of(row) else []),
        ]
        return "; ".join(parts) or some_of(row.members, _MOST_NAMES)

    def _more(self, count: int) -> list[str]:
        text = f"  and {count - _MOST_LINES:,} more; -o yaml lists them all"
        return [self._styler(text, Style.DIM)] if count > _MOST_LINES else []

    def _fixed(self) -> Iterator[Row]:
        return (row for row in self._difference.fixed if _action(row) == "keep")

    def _given_up(self) -> Iterator[str]:
        return self._grouped((row, text) for row in self._changed for text in row.given_up)

    def _findings(self) -> Iterator[str]:
        for finding in self._difference.new_findings:
            yield from self._styler.paragraph("  new   ", str(finding))
        for finding in self._difference.gone_findings:
            yield from self._styler.paragraph("  gone  ", str(finding), Style.DIM)

    def _grouped(self, findings: Iterable[tuple[Row, str | None]]) -> Iterator[str]:
        return self._styler.grouped((self._names[row.machine.key], text or "") for row, text in findings)

    def _summary(self) -> str:
        difference = self._difference
        actions = Counter(_action(row) for row in self._changed if not self._is_due(row))
        waiting = sum(not row.host for row in difference.new_trouble)
        others = {
            "to migrate": actions["migrate"],
            "waiting": waiting,
            "not compliant": len(difference.new_trouble) - waiting,
        }
        stalls = sum(not upgrade.completes for upgrade in difference.upgrades)
        parts = [
            f"{counted(actions['add'], 'Machine')} to add",
            f"{actions['remove']:,} to remove",
            f"{actions['replace']:,} to replace",
            *(f"{number:,} {what}" for what, number in others.items() if number),
            *([f"{counted(stalls, 'upgrade')} stalling"] if stalls else []),
            f"{counted(len(self._rules), 'rule')} to change",
            counted(len(difference.new_findings), "new warning"),
        ]
        return ", ".join(parts)

    def _no_changes(self) -> str:
        difference = self._difference
        return f"No changes to {counted(len(difference.rows), 'Machine')} and {counted(len(difference.rules), 'rule')}"

    def _old_trouble(self) -> str:
        difference = self._difference
        machines = sum(row.is_trouble for row in difference.rows) - len(difference.new_trouble)
        repairs = len(difference.already_due)
        warnings = len(difference.findings) - len(difference.new_findings)
        parts = [
            *([f"{counted(machines, 'Machine')} waiting or not compliant"] if machines else []),
            *([f"{counted(repairs, 'repair')} due"] if repairs else []),
            *([counted(warnings, "warning")] if warnings else []),
        ]
        return f". As before: {', '.join(parts)} (see -o yaml)" if parts else ""


def _now_on(row: Row) -> str:
    return f"compliant on {row.host.name}" if row.host else "no longer waiting"


def _fate(row: Row, is_stalled: bool) -> str:
    host, previous = (each.name if each else "no host" for each in (row.host, row.previous_host))
    is_likely = row.host and not row.machine.is_managed and row.change != "remove"
    text = {
        "add": f"on {host}" if row.host else "waits for a host",
        "remove": f"from {host}" if row.host else "has no VM",
        "replace": f"on {previous}, but its rollout stalls" if is_stalled else f"on {previous}, by a Machine on {host}",
        "migrate": f"is migrated by {row.migrated_by} from {previous} to {host}",
    }[_action(row)]
    text += f" (disks to {row.datastore})" if row.datastore and row.change != "remove" else ""
    return text + (" (left to CAPV, so only a likely host)" if is_likely and not is_stalled else "")
