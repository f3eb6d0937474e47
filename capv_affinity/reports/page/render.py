"""Fills in the page's template. The only files that it reads are the template, the style sheet and the script."""

import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from capv_affinity.inventory.model import HostState
from capv_affinity.placement.fragile_quorums import RACK
from capv_affinity.placement.quorum import State
from capv_affinity.plan.drain_load import HostLoad
from capv_affinity.plan.report import Report
from capv_affinity.reports.audit import Audit, Scope, audit_of_plan
from capv_affinity.reports.failures import percent
from capv_affinity.reports.naming import shown_cluster, shown_name
from capv_affinity.reports.page.drawing import Drawing, draw, first_key, title_of
from capv_affinity.reports.page.script_data import script_data
from capv_affinity.reports.pools import Pool, owner_name
from capv_affinity.reports.verdict import Severity, Statement, is_unknown, verdict
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import HOSTNAME
from capv_affinity.terminal.styler import printable
from capv_affinity.terminal.words import counted, gibibytes, some_of

_LONGEST_NAME = 64
_WORST_FIRST = Severity.CRITICAL, Severity.WARNING, Severity.OK


def audit_page(audit: Audit, now: float, *, fail_on: str, keys: Sequence[str], is_planned: bool) -> str:
    """`keys` are the topology keys that the user named. `is_planned` says that the audit is of manifests."""
    return _render(audit, now, verdict(audit, fail_on), keys, is_planned=is_planned, plan=None)


def plan_page(report: Report, now: float) -> str:
    warnings = list(report.warnings)
    if report.inventory.tag_error:
        warnings.append(f"cannot read tags: {report.inventory.tag_error}. Zones that are only tags are left out")
    audit = audit_of_plan(report, warnings, Scope(keys=(RACK,)))
    return _render(audit, now, [*_plan_statements(report), *verdict(audit)], (), is_planned=True, plan=report)


def _plan_statements(report: Report) -> Iterator[Statement]:
    if waiting := sum(row.is_trouble and not row.host for row in report.rows):
        yield Statement(
            f"{waiting:,} of {counted(len(report.rows), 'Machine')} would wait for a host.", Severity.CRITICAL
        )
    elif any(row.host for row in report.rows):
        yield Statement("Every Machine has a host.", Severity.OK)
    if drain := report.drain:
        hosts = some_of([host.name for host in drain.hosts], 3)
        if drain.blocked:
            yield Statement(f"{counted(drain.blocked, 'Machine')} would block the drain of {hosts}.", Severity.CRITICAL)
        else:
            yield Statement(f"No Machine would block the drain of {hosts}.", Severity.OK)
    if report.stalls:
        yield Statement(f"An upgrade would stall in {counted(report.stalls, 'pool')}.", Severity.CRITICAL)
    elif report.upgrades:
        yield Statement("An upgrade would complete in every pool.", Severity.OK)


def _render(
    audit: Audit, now: float, statements: list[Statement], keys: Sequence[str], *, is_planned: bool, plan: Report | None
) -> str:
    drawing, style, script = draw(audit), _read("page.css"), _read("page.js")
    if drawing.guesses:
        text = f"CAPV and vCenter choose the host of {counted(drawing.guesses, 'Machine')}, so a likely one is shown."
        statements = [*statements, Statement(text, Severity.WARNING)]
    statements = sorted(statements, key=lambda statement: _WORST_FIRST.index(statement.severity))
    drain, upgrades, rows = (plan.drain, plan.upgrades, plan.rows) if plan else (None, None, [])
    template = _environment().get_template("page.html")
    return template.render(
        audit=audit,
        drawing=drawing,
        first_key=first_key(drawing, keys),
        command="plan" if plan else "audit",
        is_planned=is_planned,
        servers=sorted({host.domain.server for host in audit.hosts} - {""}),
        time=datetime.fromtimestamp(now, UTC),
        headline=_headline(statements, audit, drawing),
        findings=statements,
        quorums=_worst_quorums_first(audit),
        headroom=sorted(audit.headroom, key=lambda each: (each.more_with_one_host_down, each.more)),
        problems=_by_text((shown_name(machine), text) for machine, text in audit.problems),
        not_restarted=_by_text(_not_restarted(audit)),
        given_up=_by_text((row.machine.key, text) for row in rows for text in row.given_up),
        drain=drain,
        drain_load=sorted(drain.load, key=_fullest_first) if drain else [],
        draining={host.id for host in drain.hosts} if drain else set(),
        upgrades=sorted(upgrades or (), key=lambda upgrade: (upgrade.completes, not upgrade.reason)),
        data=script_data(drawing, audit.noun),
        style=Markup(style),
        script=Markup(script),
        policy=_content_security_policy(style, script),
    )


def _headline(statements: Sequence[Statement], audit: Audit, drawing: Drawing) -> Statement:
    severities = {statement.severity for statement in statements}
    if Severity.CRITICAL in severities:
        return Statement("Action is needed", Severity.CRITICAL)
    if not drawing.marks:
        return Statement(f"There are no {audit.noun}s", Severity.WARNING)
    if Severity.WARNING in severities or audit.warnings:
        return Statement("There are risks to review", Severity.WARNING)
    return Statement("No action is needed", Severity.OK)


def _worst_quorums_first(audit: Audit) -> list[Pool]:
    return sorted(audit.quorums, key=lambda pool: (not pool.is_lost, *(not pool.fatal(key) for key in audit.keys)))


def _fullest_first(load: HostLoad) -> tuple[bool, int]:
    return not load.passed, -percent(load.memory_mib, load.host.memory_mib)


def _not_restarted(audit: Audit) -> Iterator[tuple[str, str]]:
    for failure in audit.failures:
        if failure.key == HOSTNAME:
            yield from ((shown_name(down.member.machine), down.reason) for down in failure.not_restarted)


def _by_text(findings: Iterable[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """Group (name, text) pairs by their text, with the commonest text first."""
    names = defaultdict(list)
    for name, text in findings:
        names[text].append(name)
    return sorted(names.items(), key=lambda item: -len(item[1]))


def _content_security_policy(style: str, script: str) -> str:
    """Allow our own style sheet and script, and the empty icon that stops a browser from asking for one."""
    style_hash, script_hash = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, script))
    return (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_read),
        autoescape=True,
        finalize=_as_visible_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"State": State, "HostState": HostState, "is_unknown": is_unknown}
    environment.filters |= {
        "brief": _brief,
        "cluster": shown_cluster,
        "counted": counted,
        "gibibytes": gibibytes,
        "noun": domain_noun,
        "number": "{:,}".format,
        "owner": owner_name,
        "short": _short,
        "some_of": some_of,
        "title_of": title_of,
    }
    return environment


def _as_visible_text(value: object) -> object:
    """Spell out what HTML's escaping leaves alone: control characters, direction overrides and unpaired surrogates."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _short(name: str) -> str:
    """Cut out the middle of a long name, because the names of replicas differ only at the end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _brief(text: str) -> str:
    """Shorten the words of a sentence that are longer than any namespace and name that Kubernetes allows."""
    return re.sub(r"\S{320,}", lambda word: _short(word[0]), text)


def _read(name: str) -> str:
    return files("capv_affinity.reports.page").joinpath(name).read_text(encoding="utf-8")
