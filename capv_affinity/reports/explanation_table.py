"""Renders the result of `explain` as text."""

from collections.abc import Iterator

from capv_affinity.placement.verdicts import Verdict
from capv_affinity.reports.explanation import Explanation
from capv_affinity.terminal.styler import Style, Styler, Word, page
from capv_affinity.terminal.words import counted, gibibytes, some_of

_HEADINGS = ("", "HOST", "COMPUTE CLUSTER", "SCORE", "FREE", "VERDICT")


def render(explanation: Explanation, styler: Styler) -> str:
    machine = explanation.machine
    rows = [_row(explanation, verdict) for verdict in explanation.verdicts if verdict.is_candidate]
    hosts = [*styler.columns([[(heading, Style.DIM) for heading in _HEADINGS], *rows])] if rows else []
    if others := [verdict.host for verdict in explanation.verdicts if not verdict.is_candidate]:
        names = [*{explanation.compute_clusters[host.compute_cluster] for host in others}]
        text = f"Not candidates: {counted(len(others), 'host')} of {some_of(names, 8)}"
        text += " (see resourcePool and computeClusters)" if machine.holds else ""
        hosts += styler.paragraph("  ", text, Style.DIM)
    facts = styler.columns([[(name, Style.DIM), fact] for name, fact in _facts(explanation)])
    title = f"{machine.title} {_position(explanation)}"
    return page([styler.titled(title, Style.BOLD, facts), hosts, styler.warnings(explanation.warnings)])


def _position(explanation: Explanation) -> str:
    if explanation.host:
        return f"{'is on' if explanation.phase == 'Placed' else 'goes to'} {explanation.host.name}"
    if explanation.machine.is_deleting:
        return "is being deleted"
    if explanation.machine.holds is None:
        return "is on no known host"
    return "has no host" if explanation.reason else "is left to CAPV, and has no VM yet"


def _facts(explanation: Explanation) -> Iterator[tuple[str, Word]]:
    machine = explanation.machine
    if explanation.reason:
        yield "Problem", (explanation.reason, Style.RED)
    reported = explanation.evacuation or {}
    if reported:
        yield "Evacuation", (f"{reported['reason']}: {reported['message']}", Style.YELLOW)
    if explanation.note and explanation.note not in reported.get("message", ""):
        yield "Note", (explanation.note, Style.YELLOW)
    has_no_vm = machine.vm_lookup.problem is not None
    if not has_no_vm:
        yield "Size", (f"{machine.hardware.cpus} vCPUs, {gibibytes(machine.hardware.memory_mib)}Gi", Style.PLAIN)
    if not machine.is_managed:
        ungoverned = "no, so CAPV and vCenter pick its host" if machine.holds else "no, so vCenter picks its host"
        yield "Governed", ("only observed" if machine.governed else "no" if has_no_vm else ungoverned, Style.PLAIN)
    for name, text in (
        ("Failure domain", machine.location.failure_domain),
        ("Policies", ", ".join(map(str, machine.declared.policies))),
        ("Shares with", explanation.shares_with),
        ("Rules", ", ".join(explanation.rules)),
    ):
        if text:
            yield name, (text, Style.PLAIN)


def _row(explanation: Explanation, verdict: Verdict) -> list[Word]:
    host = verdict.host
    if verdict.fits:
        said = "fits" + (f", giving up {', '.join(verdict.given_up)}" if verdict.given_up else ""), Style.GREEN
    else:
        said = "; ".join(verdict.reasons), Style.RED
    return [
        ("*" if host is explanation.host else "", Style.BOLD),
        (host.name, Style.BOLD if host is explanation.host else Style.PLAIN),
        (explanation.compute_clusters[host.compute_cluster], Style.PLAIN),
        (str(verdict.score), Style.PLAIN if verdict.fits else Style.DIM),
        (f"{gibibytes(verdict.free_mib)}Gi", Style.PLAIN),
        said,
    ]
