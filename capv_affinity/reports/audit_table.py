"""Renders an audit as text: the verdict, and then the worst rows of each table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from capv_affinity.placement.headroom import Headroom
from capv_affinity.placement.quorum import State
from capv_affinity.reports.audit import Audit
from capv_affinity.reports.failures import Failure
from capv_affinity.reports.naming import shown_cluster, shown_name
from capv_affinity.reports.pools import Pool, PoolMember, owner_name
from capv_affinity.reports.verdict import Severity, is_unknown, verdict
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME
from capv_affinity.terminal.styler import Style, Styler, Word, page
from capv_affinity.terminal.words import counted, some_of

_MOST_NAMES = 8
_MOST_ROWS = 10
_MOST_FAILURES = 5
_STYLES = {Severity.OK: Style.GREEN, Severity.WARNING: Style.YELLOW, Severity.CRITICAL: Style.RED}

Row = list[Word]


def render(audit: Audit, styler: Styler, *, fail_on: str = HOSTNAME, wide: bool = False) -> str:
    """With `wide`, no row is left out."""
    return _Page(audit, styler, fail_on, wide).text()


class _Page:
    def __init__(self, audit: Audit, styler: Styler, fail_on: str, wide: bool) -> None:
        self._audit, self._styler, self._fail_on, self._wide = audit, styler, fail_on, wide
        self._noun = audit.noun.upper()

    def text(self) -> str:
        audit, styler = self._audit, self._styler
        statements = verdict(audit, self._fail_on)
        machines = counted(sum(len(pool.members) for pool in audit.pools), audit.noun)
        return page(
            [
                [line for text, severity in statements for line in styler.paragraph("", text, _STYLES[severity])],
                self._table("Down now", (self._noun, "HOST", "CAUSE"), [*map(self._down, audit.down_members)]),
                self._quorums(),
                *(self._failures(key, list(found)) for key, found in groupby(audit.failures, attrgetter("key"))),
                *(self._not_restarted(key) for key in audit.keys if key == HOSTNAME or self._wide),
                self._headroom(),
                self._shared(HOSTNAME),
                self._shared(CLUSTERNAME) if self._wide else [],
                self._grouped("Problems", Style.RED, [(shown_name(each), text) for each, text in audit.problems]),
                styler.warnings(self._first(audit.warnings)) + self._left_out(len(audit.warnings)),
                self._suggestion(),
                [f"{machines} in {counted(len(audit.pools), 'pool')}, on {counted(len(audit.hosts), 'host')}"],
            ]
        )

    def _suggestion(self) -> list[str]:
        """The manifest is not indented or wrapped, so that it can be copied."""
        if (suggestion := self._audit.suggestion) is None:
            return []
        text, manifest = self._styler.paragraph("  ", suggestion.text), suggestion.manifest.splitlines()
        return self._styler.titled("Suggested policy", Style.BOLD, [*text, "", *map(self._styler, manifest)])

    def _first(self, items: Sequence[str]) -> Sequence[str]:
        return items if self._wide else items[:_MOST_ROWS]

    def _left_out(self, count: int, most: int = _MOST_ROWS) -> list[str]:
        is_cut = count > most and not self._wide
        return [self._styler(f"  and {count - most:,} more; -o wide lists them all", Style.DIM)] if is_cut else []

    def _table(self, title: str, headings: Sequence[str], rows: list[Row], most: int = _MOST_ROWS) -> list[str]:
        shown = [[(heading, Style.DIM) for heading in headings], *(rows if self._wide else rows[:most])]
        lines = self._styler.titled(title, Style.BOLD, self._styler.columns(shown) if rows else ())
        return lines + self._left_out(len(rows), most)

    def _grouped(self, title: str, style: Style, findings: Sequence[tuple[str, str]]) -> list[str]:
        names = defaultdict(list)
        for name, text in findings:
            names[text].append(name)
        commonest = sorted(names, key=lambda text: -len(names[text]))
        shown = ((name, text) for text in self._first(commonest) for name in names[text])
        return self._styler.titled(title, style, self._styler.grouped(shown)) + self._left_out(len(names))

    def _down(self, member: PoolMember) -> Row:
        host = self._audit.name_of(member.host.domain) if member.host else "none"
        return [*_plain(shown_name(member.machine), host), (member.cause, Style.YELLOW)]

    def _quorums(self) -> list[str]:
        keys = self._audit.keys
        worst_first = sorted(
            self._audit.quorums, key=lambda pool: (not pool.is_lost, *(not pool.is_at_risk(key) for key in keys))
        )
        headings = "CLUSTER", "POOL", "UP", *(f"IF ONE {domain_noun(key).upper()} FAILS" for key in keys)
        rows = [[*_lead(pool), _up(pool), *(self._outcome(pool, key) for key in keys)] for pool in worst_first]
        return self._table("Quorum", headings, rows)

    def _outcome(self, pool: Pool, key: str) -> Word:
        if pool.is_lost:
            return "lost already", Style.RED
        if fatal := pool.fatal(key):
            style = Style.RED if key in (HOSTNAME, self._fail_on) and pool.is_at_risk(key) else Style.YELLOW
            likely = "likely " if pool.rests_on_guesses(key) else ""
            return f"{likely}lost with {' or '.join(map(self._audit.name_of, fatal))}", style
        return ("unknown", Style.YELLOW) if is_unknown(pool, key) else ("survives", Style.GREEN)

    def _failures(self, key: str, failures: list[Failure]) -> list[str]:
        def cost(failure: Failure) -> tuple[int, ...]:
            lost, stuck = len(failure.quorums_lost), len(failure.not_restarted)
            return lost, stuck, len(failure.overcommitted), len(failure.machines)

        noun = domain_noun(key)
        headings = noun.upper(), "QUORUMS LOST", f"{self._noun}S DOWN", "NOT RESTARTED", "MEMORY OF THE SURVIVORS"
        worst_first = sorted((each for each in failures if each.machines or self._wide), key=cost, reverse=True)
        return self._table(f"If one {noun} fails", headings, [*map(self._failure, worst_first)], _MOST_FAILURES)

    def _failure(self, failure: Failure) -> Row:
        load: Word = "none is left" if failure.memory_percent is None else f"{failure.memory_percent}%", Style.PLAIN
        if crowded := [self._audit.name_of(each.host.domain) for each in failure.overcommitted]:
            load = f"{load[0]}, overcommitted on {some_of(crowded, 3)}", Style.YELLOW
        lost, stuck = len(failure.quorums_lost), len(failure.not_restarted)
        return [
            (self._audit.name_of(failure.domain), Style.PLAIN),
            (f"{lost:,}", Style.RED if lost else Style.PLAIN),
            (f"{len(failure.machines):,}", Style.PLAIN),
            (f"{stuck:,}", Style.YELLOW if stuck else Style.PLAIN),
            load,
        ]

    def _not_restarted(self, key: str) -> list[str]:
        stuck = (each for failure in self._audit.failures if failure.key == key for each in failure.not_restarted)
        doubt = ". HA may leave another VM down instead"
        reasons = [(shown_name(each.member.machine), each.reason + doubt * each.depends_on_order) for each in stuck]
        return self._grouped(f"Not restarted after a {domain_noun(key)} failure", Style.BOLD, reasons)

    def _headroom(self) -> list[str]:
        tightest = sorted(self._audit.headroom, key=lambda each: (each.more_with_one_host_down, each.more))
        headings = "CLUSTER", "POOL", "MORE", "WITH ONE HOST DOWN", "WHY NO MORE"
        return self._table(f"Room for more {self._audit.noun}s", headings, [*map(_room, tightest)])

    def _shared(self, key: str) -> list[str]:
        noun = domain_noun(key)
        headings = "CLUSTER", "POOL", noun.upper(), f"{self._noun}S"
        return self._table(f"Sharing a {noun}", headings, [*self._sharing(key)])

    def _sharing(self, key: str) -> Iterator[Row]:
        for pool in sorted(self._audit.pools, key=lambda pool: not pool.needed):
            for domain, members in pool.shared(key).items():
                text = f"{len(members)} of {len(pool.members)}"
                if key == HOSTNAME:
                    text += f": {some_of([member.machine.name for member in members], _MOST_NAMES)}"
                yield [*_lead(pool), *_plain(self._audit.name_of(domain), text)]


def _plain(*texts: str) -> Row:
    return [(text, Style.PLAIN) for text in texts]


def _lead(pool: Pool) -> Row:
    return _plain(pool.shown_cluster, pool.name)


def _up(pool: Pool) -> Word:
    up = pool.count(State.UP)
    return f"{up}/{len(pool.members)}", Style.PLAIN if up == len(pool.members) else Style.YELLOW


def _room(headroom: Headroom) -> Row:
    about = "" if headroom.is_exact else "about "
    return [
        *_plain(shown_cluster(headroom.machine), owner_name(headroom.machine)),
        (f"{headroom.more:,}", Style.PLAIN if headroom.more else Style.YELLOW),
        (
            f"{about}{headroom.more_with_one_host_down:,}",
            Style.PLAIN if headroom.more_with_one_host_down else Style.YELLOW,
        ),
        (headroom.limited_by, Style.PLAIN),
    ]
