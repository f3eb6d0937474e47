"""Sums up an audit in a few sentences. The table and the page both open with them."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from capv_affinity.placement.quorum import State
from capv_affinity.reports.audit import Audit
from capv_affinity.reports.naming import shown_name
from capv_affinity.reports.pools import Pool
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME
from capv_affinity.terminal.words import counted, some_of

_MOST_NAMES = 3


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    CRITICAL = "critical"
    """The statement makes `audit` exit with 1."""


class Statement(NamedTuple):
    text: str
    severity: Severity


def verdict(audit: Audit, fail_on: str = HOSTNAME) -> list[Statement]:
    """Return the statements. A quorum that is not known to be safe is critical for the host key and `fail_on`."""
    return [*_now(audit), *_quorums(audit, fail_on), *_restarts(audit), *_headroom(audit)]


def _now(audit: Audit) -> Iterator[Statement]:
    if lost := [pool for pool in audit.quorums if pool.is_lost]:
        yield Statement(f"Lost already: {_share(lost, audit)} ({_clusters(lost)}).", Severity.CRITICAL)
    down = {
        "host": [audit.name_of(host.domain) for host in audit.down_hosts],
        audit.noun: [shown_name(member.machine) for member in audit.down_members],
    }
    if parts := [
        f"{counted(len(names), noun)} ({some_of(names, _MOST_NAMES)})" for noun, names in down.items() if names
    ]:
        yield Statement(f"Down now: {' and '.join(parts)}.", Severity.WARNING)
    if names := sorted({shown_name(problem.machine) for problem in audit.problems}):
        text = f"Problems: {counted(len(names), audit.noun)} ({some_of(names, _MOST_NAMES)})."
        yield Statement(text, Severity.CRITICAL)


def _quorums(audit: Audit, fail_on: str) -> Iterator[Statement]:
    working = [pool for pool in audit.quorums if not pool.is_lost]
    if unseen := [pool for pool in working if pool.has_no_known_vm]:
        text = f"No member of {_share(unseen, audit)} ({_clusters(unseen)}) was found in vCenter."
        yield Statement(text, Severity.CRITICAL if any(len(pool.members) > 2 for pool in unseen) else Severity.WARNING)
    for key in audit.keys if working else ():
        noun = domain_noun(key)
        unsafe = (pool.is_at_risk(key) or (len(pool.members) > 2 and is_unknown(pool, key)) for pool in working)
        severity = Severity.CRITICAL if key in (HOSTNAME, fail_on) and any(unsafe) else Severity.WARNING
        if ended := [pool for pool in working if pool.fatal(key)]:
            text = f"One {noun} failure can end {_share(ended, audit)} ({_clusters(ended)})."
            yield Statement(text, severity)
        elif unknown := [pool for pool in working if is_unknown(pool, key)]:
            doubt = "only a guess" if all(pool.rests_on_guesses(key) for pool in unknown) else "unknown"
            text = f"The {noun} of some members is {doubt} in {_share(unknown, audit)} ({_clusters(unknown)})."
            yield Statement(text, severity)
        else:
            other = "" if len(working) == len(audit.quorums) else " other"
            yield Statement(f"Every{other} quorum survives the failure of any one {noun}.", Severity.OK)


def is_unknown(pool: Pool, key: str) -> bool:
    """Return whether the domain of a member that may be up is not known, so that the pool cannot be called safe.

    A member that is no VM is on no host and in no compute cluster, but it may be in any rack or zone.
    """
    members = (each for each in pool.members if not (each.is_outsider and key in (HOSTNAME, CLUSTERNAME)))
    lacks_domain = any(member.state is not State.DOWN and not member.domain(key) for member in members)
    return lacks_domain or pool.has_no_known_vm or pool.rests_on_guesses(key)


def _restarts(audit: Audit) -> Iterator[Statement]:
    machines = [machine for failure in audit.failures if failure.key == HOSTNAME for machine in failure.machines]
    if stuck := sum(machine.restarts_on is None for machine in machines):
        share = f"{stuck:,} of {counted(len(machines), audit.noun)}"
        yield Statement(f"After a host failure, HA could not restart {share}.", Severity.WARNING)
    elif machines:
        which = f"{audit.noun} that is still up" if audit.down_members else audit.noun
        yield Statement(f"HA could restart every {which} after the failure of its host.", Severity.OK)
    of_hosts = (failure for failure in audit.failures if failure.key == HOSTNAME)
    crowded = (
        each
        for failure in of_hosts
        for each in failure.overcommitted
        if each.used_memory_mib > each.host.load.memory_mib
    )
    if worst := max(crowded, key=lambda each: each.memory_percent, default=None):
        load = f"{audit.name_of(worst.host.domain)} at {worst.memory_percent}%"
        yield Statement(f"After a host failure, restarts can overcommit memory ({load}).", Severity.WARNING)


def _headroom(audit: Audit) -> Iterator[Statement]:
    pools = counted(len(audit.headroom), "pool")
    full = sum(not each.more for each in audit.headroom)
    fragile = sum(not each.more_with_one_host_down for each in audit.headroom)
    if full:
        yield Statement(f"There is no room for another {audit.noun} in {full:,} of {pools}.", Severity.WARNING)
    if fragile > full:
        text = f"With one host down, there is no room for another {audit.noun} in {fragile:,} of {pools}."
        yield Statement(text, Severity.WARNING)
    if audit.headroom and not fragile:
        least = counted(min(each.more_with_one_host_down for each in audit.headroom), f"more {audit.noun}")
        yield Statement(f"Any one pool has room for at least {least}, even with one host down.", Severity.OK)


def _share(pools: Sequence[Pool], audit: Audit) -> str:
    return f"{len(pools):,} of {counted(len(audit.quorums), 'quorum')}"


def _clusters(pools: Sequence[Pool]) -> str:
    return some_of(list({pool.shown_cluster for pool in pools}), _MOST_NAMES)
