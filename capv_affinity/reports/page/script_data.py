"""The data that the page's script reads: what the failure of each host and of each other domain does."""

from collections import defaultdict

from capv_affinity.api.objects import Json
from capv_affinity.reports.failures import Failure, LostQuorum
from capv_affinity.reports.page.drawing import Choice, Drawing, title_of
from capv_affinity.terminal.styler import printable


def script_data(drawing: Drawing, noun: str) -> Json:
    """A Machine's or a choice's number is its place in the list. A host has the number of its choice."""
    return {
        "noun": noun,
        "machines": [printable(mark.name) for mark in drawing.marks.values()],
        "choices": [_choice(choice, drawing) for choice in drawing.choices.values()],
    }


def _choice(choice: Choice, drawing: Drawing) -> Json:
    return {
        "name": printable(choice.name),
        "title": printable(title_of(choice)),
        "hosts": [drawing.cards[host].choice.number for host in choice.hosts],
        "failure": _failure(choice.failure, drawing) if choice.failure else None,
    }


def _failure(failure: Failure, drawing: Drawing) -> Json:
    restarts, stuck = [], defaultdict(list)
    for down in failure.machines:
        number = drawing.marks[down.member.machine.key].number
        if down.restarts_on:
            restarts.append((number, drawing.cards[down.restarts_on].choice.number))
        else:
            doubt = ". HA may leave another VM down instead" if down.depends_on_order else ""
            stuck[down.reason + doubt].append(number)
    # With the load of every survivor, the page would grow with the square of the number of hosts.
    changed = (each for each in failure.survivors if each.used_memory_mib != each.host.load.memory_mib)
    fullest = sorted(changed, key=lambda survivor: -survivor.memory_percent)
    return {
        "hosts": [drawing.cards[host].choice.number for host in failure.hosts],
        "quorums": [_quorum(lost) for lost in failure.quorums_lost],
        "restarts": restarts,
        "notRestarted": [(printable(reason), numbers) for reason, numbers in stuck.items()],
        "survivors": len(failure.survivors),
        "memoryPercent": failure.memory_percent,
        "overcommitted": len(failure.overcommitted),
        "loads": [(drawing.cards[each.host].choice.number, each.memory_percent) for each in fullest],
    }


def _quorum(lost: LostQuorum) -> Json:
    pool = lost.pool
    return {
        "cluster": printable(pool.shown_cluster),
        "pool": printable(pool.name),
        "isRestored": lost.is_restored_by_ha,
    }
