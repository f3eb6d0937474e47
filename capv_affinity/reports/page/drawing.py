"""Arranges an audit for the page: a mark for each Machine, a card for each host, and the cards grouped by each key.

Elements refer to each other by number. So no name is ever used as an id, as a class or in a selector.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.model.machine import Machine
from capv_affinity.placement.quorum import State
from capv_affinity.reports.audit import Audit
from capv_affinity.reports.domains import AuditedHost, Domain
from capv_affinity.reports.failures import Failure, percent
from capv_affinity.reports.naming import shown_cluster, shown_name
from capv_affinity.reports.pools import NO_OWNER, owner_name
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME

_COLOURS = 8
"""The style sheet has this many colours for pools."""
_MOST_NAMED_HOSTS = 48
_MOST_NAMED_MACHINES = 300


class Mark(NamedTuple):
    """One Machine in the drawing."""

    number: int
    machine: Machine
    name: str
    """The Machine's name, with its namespace if another Machine has the same name."""
    colour: int | None
    state: State | None
    """This is None if the Machine is waiting, and so is not yet a member of its pool."""
    problem: str
    is_guess: bool

    @property
    def is_trouble(self) -> bool:
        return self.state is not State.UP or bool(self.problem)

    @property
    def description(self) -> str:
        machine = self.machine
        parts = (
            shown_name(machine),
            f"Cluster {machine.identity.cluster}",
            owner_name(machine),
            "quorum member" if machine.quorum else "",
            "" if self.state is State.UP else self.state or "waiting",
            "on a likely host" if self.is_guess else "",
            self.problem,
        )
        return ", ".join(part for part in parts if part and part != NO_OWNER)


class Choice(NamedTuple):
    """A host or another domain that the reader can choose."""

    number: int
    key: str
    name: str
    hosts: Sequence[AuditedHost]
    failure: Failure | None
    """This is None if none of the hosts is running."""

    @property
    def cost(self) -> tuple[int, int, int]:
        failure = self.failure
        return (len(failure.quorums_lost), len(failure.not_restarted), len(failure.machines)) if failure else (0, 0, 0)


class Card(NamedTuple):
    """One host in the drawing. Its number is that of its Choice."""

    choice: Choice
    host: AuditedHost
    marks: Sequence[Mark]

    @property
    def memory_percent(self) -> int:
        return percent(self.host.load.memory_mib, self.host.memory_mib)

    @property
    def troubles(self) -> tuple[bool, ...]:
        """Whether the host has each kind of trouble, from the most urgent kind to the least."""
        quorums_lost, not_restarted, _ = self.choice.cost
        has_marks_in_trouble = any(mark.is_trouble for mark in self.marks)
        is_overcommitted = self.memory_percent > 100
        return self.host.is_down, bool(quorums_lost), has_marks_in_trouble, is_overcommitted, bool(not_restarted)


class Group(NamedTuple):
    choice: Choice | None
    """This is None for the hosts that lack the key."""
    cards: Sequence[Card]

    @property
    def machines(self) -> int:
        return sum(len(card.marks) for card in self.cards)


@dataclass(frozen=True)
class Drawing:
    marks: Mapping[str, Mark]
    """The marks by Machine key."""
    cards: Mapping[AuditedHost, Card]
    choices: Mapping[tuple[str, Domain], Choice]
    """The choices by topology key and domain, in the order of their numbers. The hosts come first."""
    groups: Mapping[str, Sequence[Group]]
    """The groups of each topology key except the host, worst first."""
    legend: Sequence[str]
    """What each colour stands for. This is empty if there are too many Clusters to tell apart by colour."""

    @property
    def waiting(self) -> list[Mark]:
        return [mark for mark in self.marks.values() if mark.state is None]

    @property
    def not_found(self) -> list[Mark]:
        return [mark for mark in self.marks.values() if mark.state is State.UNKNOWN]

    @property
    def guesses(self) -> int:
        return sum(mark.is_guess for mark in self.marks.values())

    @property
    def is_compact(self) -> bool:
        """Whether the Machines are too many to be drawn with their names."""
        return len(self.cards) > _MOST_NAMED_HOSTS or len(self.marks) > _MOST_NAMED_MACHINES

    def costliest(self, key: str) -> list[Choice]:
        harmful = (choice for choice in self.choices.values() if choice.key == key and any(choice.cost))
        return sorted(harmful, key=lambda choice: choice.cost, reverse=True)


def draw(audit: Audit) -> Drawing:
    members = [member for pool in audit.pools for member in pool.members]
    states: dict[str, State | None] = {member.machine.key: member.state for member in members}
    problems = {machine.key: text for machine, text in audit.problems}
    machines = {each.machine.key: each.machine for each in members} | {m.key: m for m, _ in audit.problems}
    guessed = {member.machine.key for member in members if member.is_guess}
    uses = Counter(machine.name for machine in machines.values())
    legend, colours = _colours(list(machines.values()))
    marks = {
        key: Mark(
            number,
            machine,
            machine.name if uses[machine.name] == 1 else key,
            colours.get(key),
            states.get(key),
            problems.get(key, ""),
            key in guessed,
        )
        for number, (key, machine) in enumerate(machines.items())
    }

    on_host = defaultdict(list)
    for member in sorted(members, key=lambda member: not member.machine.quorum):
        on_host[member.host].append(marks[member.machine.key])
    choices = _choices(audit)
    cards = {host: Card(choices[HOSTNAME, host.domain], host, on_host[host]) for host in audit.hosts}
    worst_first = sorted(cards.values(), key=lambda card: card.troubles, reverse=True)
    groups = {key: _groups(key, worst_first, choices) for key in audit.keys if key != HOSTNAME}
    return Drawing(marks, cards, choices, groups, legend)


def first_key(drawing: Drawing, preferred: Iterable[str]) -> str:
    """Return the key that the page opens with: one that the user named, or else the one with the most groups."""
    named = (key for key in preferred if key in drawing.groups)
    return next(named, None) or max(drawing.groups, key=lambda key: len(drawing.groups[key]), default=CLUSTERNAME)


def title_of(choice: Choice) -> str:
    return f"{domain_noun(choice.key)} {choice.name}"


def _colours(machines: Sequence[Machine]) -> tuple[list[str], dict[str, int]]:
    """Return the legend, and each Machine's place in it. If there are too many pools, each Cluster gets one colour."""
    clusters = [shown_cluster(machine) for machine in machines]
    pools = [f"{cluster} {owner_name(machine)}" for cluster, machine in zip(clusters, machines, strict=True)]
    for labels in pools, clusters:
        if len(legend := list(dict.fromkeys(labels))) <= _COLOURS:
            return legend, {machine.key: legend.index(label) for machine, label in zip(machines, labels, strict=True)}
    return [], {}


def _choices(audit: Audit) -> dict[tuple[str, Domain], Choice]:
    hosts = defaultdict(list)
    for key in audit.keys:
        for host in audit.hosts:
            if domain := host.domains.get(key):
                hosts[key, domain].append(host)
    failures = {(failure.key, failure.domain): failure for failure in audit.failures}
    return {
        (key, domain): Choice(number, key, audit.name_of(domain), hosts[key, domain], failures.get((key, domain)))
        for number, (key, domain) in enumerate(hosts)
    }


def _groups(key: str, cards: Sequence[Card], choices: Mapping[tuple[str, Domain], Choice]) -> list[Group]:
    """`cards` is sorted worst first. The hosts that lack the key come last."""
    by_domain = defaultdict(list)
    for card in cards:
        by_domain[card.host.domains.get(key)].append(card)
    domains = sorted(filter(None, by_domain), key=lambda domain: domain.order)
    domains.sort(key=lambda domain: (by_domain[domain][0].troubles, bool(choices[key, domain].cost[0])), reverse=True)
    groups = [Group(choices[key, domain], by_domain[domain]) for domain in domains]
    return [*groups, Group(None, by_domain[None])] if None in by_domain else groups
