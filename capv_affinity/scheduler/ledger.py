"""Who is where: counts per term and domain, and the load on each host. Every `add` can be undone by `remove`."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from capv_affinity.scheduler.model import Shape, Term, TermIndex
from capv_affinity.scheduler.topology import MEMORY, Domains, Mask, Topology, mask_of


class Tally:
    """How many VMs of some kind each domain holds."""

    def __init__(self, domains: Domains) -> None:
        self.domains = domains
        self.counts: dict[Mask, int] = {}
        self.occupied: Mask = 0

    def change(self, host: int, by: int) -> None:
        domain = self.domains.of_host[host]
        if not domain:
            return
        count = self.counts.get(domain, 0) + by
        if count:
            self.counts[domain] = count
            self.occupied |= domain
        else:
            del self.counts[domain]
            self.occupied &= ~domain


class Room:
    """The hosts that can take `amount` more of a resource."""

    def __init__(self, load: Sequence[int], limits: Sequence[int], amount: int) -> None:
        self._load, self._limits, self._amount = load, limits, amount
        self.hosts = mask_of(host for host in range(len(load)) if self.times(host))

    def free(self, host: int) -> int:
        return max(0, self._limits[host] - self._load[host])

    def times(self, host: int) -> int:
        return self.free(host) // self._amount

    def refresh(self, host: int) -> None:
        if self._load[host] + self._amount <= self._limits[host]:
            self.hosts |= 1 << host
        else:
            self.hosts &= ~(1 << host)


class Ledger:
    """Filters ask for the tallies that they need; all must be asked for before the first `add`."""

    def __init__(self, topology: Topology, shapes: Iterable[Shape]) -> None:
        self.topology = topology
        self.tallies_of: dict[Shape, list[Tally]] = {shape: [] for shape in shapes}
        self.terms_about: dict[Shape, list[Term]] = {}
        self.matches: dict[Term, list[Shape]] = defaultdict(list)
        self.owners: dict[Term, list[Shape]] = defaultdict(list)
        for shape in self.tallies_of:
            for term in shape.constraints.apart:
                self.owners[term].append(shape)
        index = TermIndex(self.owners)
        for shape in self.tallies_of:
            self.terms_about[shape] = index.about(shape.identity)
            for term in self.terms_about[shape]:
                self.matches[term].append(shape)

        self._tallies: dict[Hashable, Tally] = {}
        self._rooms: dict[str, dict[int, Room]] = defaultdict(dict)
        resources = {MEMORY}.union(*(shape.uses for shape in self.tallies_of))
        self._load = {name: [host.load.get(name, 0) for host in topology.hosts] for name in resources}
        self._roomiest = sorted(self._rank(host) for host in range(len(topology.hosts)))

    def tally(self, name: Hashable, key: str, counted: Callable[[], Iterable[Shape]]) -> Tally:
        """The tally called `name`, which counts the VMs of the `counted` shapes in each domain of `key`."""
        if name not in self._tallies:
            self._tallies[name] = Tally(self.topology.domains(key))
            for shape in counted():
                self.tallies_of[shape].append(self._tallies[name])
        return self._tallies[name]

    def peers_of(self, term: Term) -> Tally:
        return self.tally(("peers", term), term.key, lambda: self.matches[term])

    def room(self, resource: str, amount: int) -> Room:
        rooms = self._rooms[resource]
        if amount not in rooms:
            limits = [host.size.get(resource, 0) for host in self.topology.hosts]
            rooms[amount] = Room(self._load[resource], limits, amount)
        return rooms[amount]

    def roomiest(self, mask: Mask) -> int:
        """The host of `mask` with the most free memory, and of those the first by name."""
        if not mask & (mask - 1):
            return mask.bit_length() - 1
        for _, _, host in self._roomiest:
            if mask >> host & 1:
                return host
        raise ValueError("the mask names no host")

    def add(self, shape: Shape, host: int) -> None:
        self._change(shape, host, +1)

    def remove(self, shape: Shape, host: int) -> None:
        self._change(shape, host, -1)

    def _change(self, shape: Shape, host: int, by: int) -> None:
        for tally in self.tallies_of[shape]:
            tally.change(host, by)
        del self._roomiest[bisect_left(self._roomiest, self._rank(host))]
        for resource, amount in shape.uses.items():
            self._load[resource][host] += by * amount
            for room in self._rooms[resource].values():
                room.refresh(host)
        insort(self._roomiest, self._rank(host))

    def _rank(self, index: int) -> tuple[int, str, int]:
        host = self.topology.hosts[index]
        return self._load[MEMORY][index] - host.size.get(MEMORY, 0), host.name, index
