"""Renders a plan as text: the hosts of each compute cluster, then rules, waiting Machines and warnings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from capv_affinity.inventory.model import RuleType
from capv_affinity.plan.drain import Drain
from capv_affinity.plan.drain_steps import Outcome
from capv_affinity.plan.host_table import HostTable
from capv_affinity.plan.report import Report, Row, RuleRow
from capv_affinity.terminal.styler import Style, Styler, page
from capv_affinity.terminal.words import counted, gibibytes, some_of

_MOST_NAMES = 12
_MOST_RULES = 50
_OUTCOMES = {
    Outcome.MOVES: Style.GREEN,
    Outcome.YIELDS: Style.YELLOW,
    Outcome.STOPS: Style.YELLOW,
    Outcome.REPLACED: Style.YELLOW,
    Outcome.BLOCKED: Style.RED,
    Outcome.OFF: Style.DIM,
}
_VERBS = {RuleType.ANTI_AFFINITY: "run apart", RuleType.AFFINITY: "run together", RuleType.VM_HOST: "run on"}


def render(report: Report, styler: Styler) -> str:
    return _Page(report, styler).text()


class _Page:
    def __init__(self, report: Report, styler: Styler) -> None:
        self._report, self._styler = report, styler
        uses = Counter(row.machine.name for row in report.rows)
        self._names = {m.key: m.name if uses[m.name] == 1 else m.key for m in (row.machine for row in report.rows)}
        self._waiting = [row for row in report.rows if row.is_trouble and not row.host]
        self._violating = [row for row in report.rows if row.is_trouble and row.host]

    def text(self) -> str:
        rows, titled = self._report.rows, self._styler.titled
        leaving = (row for row in rows if row.reason and not row.is_trouble)
        sections = [
            *HostTable(self._report, self._names, self._styler).sections(),
            titled("Rules", Style.BOLD, self._rules()),
            titled("Waiting", Style.RED, self._grouped((row, row.reason) for row in self._waiting)),
            titled("Not compliant", Style.RED, self._grouped((row, row.reason) for row in self._violating)),
            titled("Leaving", Style.BOLD, self._grouped((row, row.reason) for row in leaving)),
            titled("Preferences given up", Style.YELLOW, self._grouped((r, t) for r in rows for t in r.given_up)),
            self._styler.warnings(map(str, self._report.findings)),
            drain_section(self._report.drain, self._names, self._styler) if self._report.drain else [],
            titled("Upgrades", Style.BOLD, self._upgrades()),
            [self._summary()],
        ]
        return page(sections)

    def _rules(self) -> Iterator[str]:
        rules = self._report.rules
        for row in rules[:_MOST_RULES]:
            cluster, rule, members, _, change = row
            yield f"  {self._styler(rule.name)}  {self._styler(f'{change} in {cluster.name}', Style.DIM)}"
            yield from self._styler.paragraph("    ", f"{demand_of(row)}: {some_of(members, _MOST_NAMES)}")
        if len(rules) > _MOST_RULES:
            yield self._styler(f"  and {len(rules) - _MOST_RULES:,} more; -o yaml lists them all", Style.DIM)

    def _grouped(self, findings: Iterable[tuple[Row, str | None]]) -> Iterator[str]:
        return self._styler.grouped((self._names[row.machine.key], text or "") for row, text in findings)

    def _upgrades(self) -> Iterator[str]:
        if self._report.upgrades is not None:
            from capv_affinity.plan.rehearsal.outcome import upgrade_lines

            yield from upgrade_lines(self._report.upgrades, self._styler)

    def _summary(self) -> str:
        report = self._report
        placed = [row for row in report.rows if row.host and not row.is_guess]
        guessed = sum(row.is_guess for row in report.rows)
        hosts = len({row.host.id for row in placed if row.host})
        parts = [
            f"{len(placed):,} of {counted(len(report.rows), 'Machine')} placed on {counted(hosts, 'host')}",
            *([f"{guessed:,} left to CAPV"] if guessed else []),
            *([f"{len(self._waiting):,} waiting"] if self._waiting else []),
            *([f"{len(self._violating):,} not compliant"] if self._violating else []),
            counted(sum(row.change != "remove" for row in report.rules), "rule"),
            counted(len(report.warnings), "warning"),
            *([f"{report.drain.blocked:,} blocking the drain"] if report.drain and report.drain.blocked else []),
            *([f"{counted(report.stalls, 'upgrade')} stalling"] if report.stalls else []),
        ]
        return self._styler(", ".join(parts), Style.RED if report.is_trouble else Style.GREEN)


def demand_of(row: RuleRow) -> str:
    verb = f"{'must' if row.rule.mandatory else 'should'} {_VERBS[row.rule.type]}"
    return f"{verb} {some_of(row.hosts, _MOST_NAMES)}".rstrip()


def drain_section(drain: Drain, names: Mapping[str, str], styler: Styler) -> list[str]:
    rows = [
        [
            (names[step.machine.key], Style.PLAIN),
            (step.outcome, _OUTCOMES[step.outcome]),
            (step.text, Style.PLAIN),
        ]
        for step in drain.steps
    ]
    lines = [*styler.columns(rows)] or [styler("  No Machine is there", Style.DIM)]
    lines += [line for note in drain.notes for line in styler.paragraph("  ", note, Style.DIM)]
    lines += _load_afterwards(drain, styler)
    return styler.titled(f"To empty {some_of([host.name for host in drain.hosts], _MOST_NAMES)}", Style.BOLD, lines)


def _load_afterwards(drain: Drain, styler: Styler) -> Iterator[str]:
    fullest = sorted(drain.load, key=lambda each: (not each.passed, -each.memory_mib / each.host.memory_mib))
    rows = [[(heading, Style.DIM) for heading in ("AFTERWARDS", "vCPUs", "MEMORY")]]
    for host, cpus, memory_mib, passed in fullest[:_MOST_NAMES]:
        cells = host.name, f"{cpus}/{host.cpus}", f"{gibibytes(memory_mib)}/{gibibytes(host.memory_mib)}Gi"
        rows.append([(text, Style.YELLOW if passed else Style.PLAIN) for text in cells])
    yield from ("", *styler.columns(rows)) if fullest else ()
    if len(fullest) > _MOST_NAMES:
        yield styler(f"  and {len(fullest) - _MOST_NAMES:,} with less load; -o yaml lists them all", Style.DIM)
