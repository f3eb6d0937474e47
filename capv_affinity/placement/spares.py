"""Warns of a pool that has no spare domain, or no room for the Machine that its next upgrade adds first.

Any VM can use up room, and the controller does not look at a Cluster again for that. So `Spares` keeps what is known
of the pool, and its findings are made from the room that is free at each step.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from capv_affinity.api import names
from capv_affinity.api.findings import Code, Finding
from capv_affinity.api.rollouts import Rollout, Style
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.location import WIDE_KEYS
from capv_affinity.model.machine import Machine
from capv_affinity.placement.free_room import SPACE, FreeRoom, Size, limited_resources
from capv_affinity.placement.scheduling import Schedule
from capv_affinity.placement.surge import how_to_share
from capv_affinity.policy.disruption import DisruptionPolicy, Way, how_to_yield
from capv_affinity.scheduler.constraints import Term
from capv_affinity.scheduler.filters.check import domain_noun
from capv_affinity.scheduler.filters.resources import CEILING_FIELDS
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME
from capv_affinity.terminal.words import counted, gibibytes

_UNKNOWN_OWNER = Rollout(Style.ROLLING, surge=1)


class Crowded(NamedTuple):
    """A required anti-affinity term that has too few spare domains for an upgrade."""

    term: Term
    peers: int
    spares: int


class Demand(NamedTuple):
    """The room that an upgrade needs, and where it may look for it. Hosts are given by id."""

    size: Size
    eligible: frozenset[str]
    taken: frozenset[str]
    """The hosts that anti-affinity rules out."""
    members: Mapping[str, int]
    """How many Machines of the pool each host has."""


class Spares(NamedTuple):
    subject: str
    machine: Machine
    newcomers: int
    """How many Machines an upgrade still has to add before it removes one."""
    crowded: Sequence[Crowded]
    demand: Demand | None
    """This is None if room cannot hold up the upgrade."""
    has_local_disks: bool = False

    @property
    def rollout(self) -> Rollout:
        return self.machine.owner.rollout if self.machine.owner else _UNKNOWN_OWNER

    def findings(self, room: FreeRoom) -> Iterator[Finding]:
        demand, shares = self.demand, self.machine.effective_policy.disruption.shares
        has_room = demand is None or self._has_room(room, demand, apart=False)
        for term, peers, spares in self.crowded:
            if spares <= 0:
                text = f"vmAntiAffinity on {term.key} has no spare {domain_noun(term.key)}. "
                text += self._consequences(term, has_room=has_room)
                yield Finding.about(self.subject, Code.NO_SPARE_DOMAIN, text, term.key)
            else:
                text = self._too_few(term, peers + self.newcomers, peers + spares, has_room=has_room)
                yield Finding.about(self.subject, Code.TOO_FEW_DOMAINS_TO_UPGRADE, text, term.key)
        if demand is None or (has_room and (shares or self.crowded or not demand.taken)):
            return
        if not has_room or not self._has_room(room, demand, apart=True):
            yield Finding.about(self.subject, Code.NO_ROOM_TO_UPGRADE, self._no_room(room, demand, can_share=has_room))

    def _has_room(self, room: FreeRoom, demand: Demand, *, apart: bool) -> bool:
        hosts = room.with_room(demand.size, demand.eligible)
        counts = (room.fit(demand.size, host) for host in hosts if not (apart and host in demand.taken))
        return self._add_up_to(self.newcomers, counts)

    def _has_room_instead(self, room: FreeRoom, demand: Demand) -> bool:
        """Return whether the pool's Machines would get a host again once they are removed."""
        others = (host for host in room.with_room(demand.size, demand.eligible) if host not in demand.members)
        hosts = chain(demand.members.keys() & demand.eligible, others)
        counts = (room.fit(demand.size, host, demand.members.get(host, 0)) for host in hosts)
        return self._add_up_to(sum(demand.members.values()), counts)

    def _add_up_to(self, wanted: int, counts: Iterable[Mapping[str, int]]) -> bool:
        most = 1 if self.machine.avoids(self.machine) else wanted
        return any(total >= wanted for total in accumulate(max(0, min([most, *each.values()])) for each in counts))

    def _no_room(self, room: FreeRoom, demand: Demand, *, can_share: bool) -> str:
        shares = self.machine.effective_policy.disruption.shares
        taken = frozenset() if shares or self.crowded else demand.taken
        lacking = {what for what, hosts in room.lacking(demand.size, demand.eligible).items() if what and hosts - taken}
        words = {name: f"{name} ({field})" for name, field in CEILING_FIELDS.items()}
        words[SPACE] = f"{gibibytes(demand.size.disk)} GiB of free space (datastores)"
        causes = sorted(words.get(name, name) for name in set[str]().union(*lacking))
        ways = [f"declare {how_to_share(self.machine)}"] if can_share else []
        if self.rollout.delete_first and self._has_room_instead(room, demand):
            ways.append(f"set {self.rollout.delete_first}")
        if shares or not self.crowded:  # Otherwise more room is not enough.
            capped = [sorted(each) for each in lacking if each <= CEILING_FIELDS.keys()]
            if fewest := min(capped, key=lambda each: (len(each), each), default=None):
                ways.append(f"raise {' and '.join(CEILING_FIELDS[name] for name in fewest)}")
            if {SPACE} in lacking:
                ways.append("free space on a datastore")
        ways.append("add a host" if self.newcomers == 1 else "add hosts")
        added = "one more Machine" if self.newcomers == 1 else f"{self.newcomers:,} more Machines"
        cause = f": the hosts that it may use lack {' or '.join(causes)}" if causes else ""
        return f"there is no room for {added}{cause}. The next upgrade waits unless you {', or '.join(ways)}"

    def _too_few(self, term: Term, needed: int, available: int, *, has_room: bool) -> str:
        noun = domain_noun(term.key)
        outcome = f"It waits unless {how_to_share(self.machine)} is set" if has_room else "It waits"
        if has_room and self.machine.effective_policy.disruption.shares:
            outcome = f"Until it ends, new Machines share a {noun} with old ones"
        return (
            f"an upgrade adds all new Machines before it removes an old one, so vmAntiAffinity on {term.key} "
            f"takes {counted(needed, noun)}, and there are {available}. {outcome}"
        )

    def _consequences(self, term: Term, *, has_room: bool) -> str:
        noun, policy, layers = domain_noun(term.key), self.machine.effective_policy, self.machine.declared.layers
        is_observed = term not in policy.constraints.apart
        disruption = policy.disruption
        if is_observed:
            disruption = DisruptionPolicy.of([layer.model_copy(update={"mode": "Enforce"}) for layer in layers])
        drain = f"A {noun} cannot be emptied unless {how_to_yield(layers)} is set"
        may_share = disruption.yields or not (is_observed or term in policy.enforced.apart)
        if self.has_local_disks or self.machine.hardware.pci_devices:
            drain = self._drain_without_drs(noun, disruption.ways, may_share=may_share)
        elif may_share:
            drain = f"{self.machine.noun}s share while a {noun} is in maintenance"
        elif Way.SHUTDOWN in disruption.ways and term.key == HOSTNAME:
            drain = "A VM is shut down while its host is in maintenance"
        upgrade = self._upgrade(noun, shares=disruption.shares, has_room=has_room)
        text = ". ".join(filter(None, (upgrade, drain, "HA cannot restart a VM without violating the term")))
        return f"Once it is enforced: {text}" if is_observed else text

    def _drain_without_drs(self, noun: str, ways: Sequence[Way], *, may_share: bool) -> str:
        """Return what maintenance means for VMs that DRS cannot move, so that `maintenance: Yield` is not enough."""
        machine = self.machine
        can_migrate = not machine.hardware.pci_devices and bool(machine.effective_policy.datastores.lists)
        for way in ways:
            if way is Way.MIGRATE and can_migrate and may_share:
                return f"{machine.noun}s share while a {noun} is in maintenance"
            if way is Way.SHUTDOWN:
                return "A VM is shut down while its host is in maintenance"
        settings = [] if machine.holds is None else ["evacuation: [Shutdown]"]  # We shut no VM of `--nodes` down.
        if can_migrate:
            settings.append(
                "evacuation: [Migrate]" + ("" if may_share else f" with {how_to_yield(machine.declared.layers)}")
            )
        remedy = f"{' or '.join(settings)} is set" if settings else "you shut its VMs down"
        cause = "passthrough devices" if machine.hardware.pci_devices else "local disks"
        return f"The VMs have {cause}, so a {noun} cannot be emptied unless {remedy}"

    def _upgrade(self, noun: str, *, shares: bool, has_room: bool) -> str:
        """Return what an upgrade does without a spare domain, or "" if it needs none."""
        rollout = self.rollout
        if rollout.style in (Style.IN_PLACE, Style.ON_DELETE) or self.machine.holds is None:  # We delay no new VM.
            return ""
        if shares and has_room and (rollout.surge or rollout.needs_a_spare):
            return f"During an upgrade two Machines share a {noun}"
        if not rollout.needs_a_spare:
            return "The pool runs one short during an upgrade"
        settings = [how_to_share(self.machine)] if has_room else []
        if rollout.delete_first:
            settings.append(rollout.delete_first.replace(" and ", " with "))
        return f"The next upgrade waits unless {' or '.join(settings)} is set" if settings else "The next upgrade waits"


class SpareFinder:
    """`peers` has the Machines with a host that each required anti-affinity term selects."""

    def __init__(self, inventory: Inventory, schedule: Schedule, peers: Mapping[Term, Sequence[Machine]]) -> None:
        self._inventory, self._schedule, self._peers = inventory, schedule, peers
        self._hosts_by_domain: dict[str, dict[str | None, list[str]]] = {}

    def of(self, subject: str, pool: Sequence[Machine]) -> Spares | None:
        """Return what there is to watch of a pool, if anything."""
        placed = [machine for machine in pool if machine.key in self._schedule.hosts]
        if not placed:
            return None
        machine, newcomers = next((each for each in placed if not each.is_outdated), placed[0]), 1
        if machine.owner and machine.owner.rollout.style is Style.ADD_ALL_FIRST:
            newcomers = max(1, len(placed) - 2 * sum(member.declared.is_disowned for member in placed))
        crowded = list(self._crowded(machine, placed, newcomers))
        is_short = len(placed) < len(pool) and not any(member.is_outdated for member in placed)  # That is reported.
        demand = None if is_short else self._demand(machine, placed)
        problem = self._schedule.problem
        is_local = bool(crowded and problem and problem.has_local_disks(machine.key))
        return Spares(subject, machine, newcomers, crowded, demand, is_local) if crowded or demand else None

    def _crowded(self, machine: Machine, pool: Sequence[Machine], newcomers: int) -> Iterator[Crowded]:
        schedule = self._schedule
        for term in machine.effective_policy.reported.apart:
            if term.key in WIDE_KEYS and term not in machine.constraints.apart:  # Observe widens no candidates.
                continue
            peers, selects_itself = self._peers.get(term, ()), term.peers.include(machine.identity)
            taken = {self._domain(schedule.hosts[peer.key], term.key) for peer in peers}
            eligible = (host for hosts in {schedule.eligible[member.key] for member in pool} for host in hosts)
            spare = (domain for host in eligible if (domain := self._domain(host, term.key)) not in taken)
            # Each member that shares a domain now will need a spare domain of its own once the members are separated.
            sharing, wanted = (len(peers) - len(taken), newcomers) if selects_itself else (0, 1)
            spares = _count_up_to(filter(None, spare), sharing + wanted) - sharing
            if taken and spares < wanted:
                yield Crowded(term, len(peers), spares)

    def _demand(self, machine: Machine, pool: Sequence[Machine]) -> Demand | None:
        owner, schedule = machine.owner, self._schedule
        if owner is None or owner.handle.ref.kind == names.MACHINE_SET or not owner.rollout.needs_a_spare:
            return None
        size, moves_disks = Size(limited_resources(machine)), machine.effective_policy.datastores.lists
        if not size.limited and not moves_disks:
            return None
        eligible = {schedule.eligible.get(member.key, frozenset()) for member in pool}
        if schedule.problem and (moves_disks or not machine.governed):  # A new VM's hosts are not those of an old one.
            prospects = list(map(schedule.problem.prospect, {member.reach: member for member in pool}.values()))
            eligible = {each.hosts for each in prospects}
            datastores = {host: ids for each in prospects for host, ids in each.datastores.items()}
            size = size._replace(disk=max(each.disk for each in prospects), datastores=datastores)
        if not any(eligible):
            return None
        taken = frozenset(host for term in machine.constraints.apart for host in self._ruled_out_by(term))
        hosts = eligible.pop() if len(eligible) == 1 else frozenset(chain(*eligible))
        return Demand(size, hosts, taken, Counter(schedule.hosts[member.key] for member in pool))

    def _ruled_out_by(self, term: Term) -> Iterable[str]:
        hosts = (self._schedule.hosts[peer.key] for peer in self._peers.get(term, ()))
        if term.key == HOSTNAME:
            return hosts
        if (by_domain := self._hosts_by_domain.get(term.key)) is None:
            by_domain = self._hosts_by_domain[term.key] = {}
            for id in self._schedule.labels:
                by_domain.setdefault(self._domain(id, term.key), []).append(id)
        return chain.from_iterable(by_domain[domain] for domain in {self._domain(id, term.key) for id in hosts})

    def _domain(self, host: str, key: str) -> str | None:
        identities = {HOSTNAME: host, CLUSTERNAME: self._inventory.hosts[host].compute_cluster}
        return identities.get(key) or self._schedule.labels[host].get(key)


def _count_up_to(domains: Iterator[str], limit: int) -> int:
    seen = set()
    for domain in domains:
        seen.add(domain)
        if len(seen) == limit:
            break
    return len(seen)
