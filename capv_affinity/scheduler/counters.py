"""The running counts that filters and scores read."""

from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

from capv_affinity.scheduler.topology import Domains, Mask, hosts_in, mask_of

UNLIMITED = 1 << 62


class Tally:
    """How many VMs of some kind each domain holds. VMs on hosts outside `extent` are not counted."""

    def __init__(self, domains: Domains, extent: Mask = -1) -> None:
        self.domains = domains
        self._extent = extent & domains.keyed
        self.counts: dict[Mask, int] = {}
        self.levels: dict[int, Mask] = {}
        """For each count above zero, the hosts of all domains that have it."""
        self.occupied: Mask = 0

    def change(self, host: int, by: int) -> None:
        if not self._extent >> host & 1:
            return
        domain = self.domains.of_host[host]
        before = self.counts.pop(domain, 0)
        if before and (others := self.levels.pop(before) & ~domain):
            self.levels[before] = others
        if after := before + by:
            self.counts[domain] = after
            self.levels[after] = self.levels.get(after, 0) | domain
        if not (before and after):
            self.occupied ^= domain

    @property
    def fullest(self) -> Mask:
        """The domains that hold the most; or all, when nothing is counted."""
        return self.levels[max(self.levels)] if self.levels else -1

    def at_most(self, hosts: Mask, amounts: Sequence[int]) -> int:
        """As a `Limit`: one VM to a domain."""
        return min(len(amounts), sum(1 for _ in self.domains.within(hosts)))


class Load:
    """What each host carries of one resource."""

    def __init__(self, sizes: Sequence[int], used: list[int]) -> None:
        self.sizes, self.used = sizes, used
        self.ceilings: dict[int, list[Fraction]] = {}
        """By host, the ceilings of the VMs that are being placed on it. They bind the rest of the batch too, so
        that each holds at its VM's first boot in whatever order the VMs come up."""
        self.supplies: dict[Fraction | None, Supply] = {}

    def change(self, host: int, amount: int, ceiling: Fraction | None) -> None:
        self.used[host] += amount
        if ceiling is not None:
            ceilings = self.ceilings.setdefault(host, [])
            ceilings.append(ceiling) if amount > 0 else ceilings.remove(ceiling)
        for supply in self.supplies.values():
            supply.refresh(host)


class Supply:
    """What is left of a resource under one ceiling, and which hosts have room for each amount that is asked for."""

    def __init__(self, load: Load, ceiling: Fraction | None) -> None:
        self._load, self._ceiling = load, ceiling
        self.free = [self._free(host) for host in range(len(load.sizes))]
        self.room_for: dict[int, Mask] = {}

    def watch(self, amount: int) -> None:
        if amount not in self.room_for:
            self.room_for[amount] = mask_of(host for host, free in enumerate(self.free) if free >= amount)

    def refresh(self, host: int) -> None:
        self.free[host] = free = self._free(host)
        for amount, hosts in self.room_for.items():
            if (free >= amount) != hosts >> host & 1:
                self.room_for[amount] = hosts ^ 1 << host

    def at_most(self, hosts: Mask, amounts: Sequence[int]) -> int:
        """As a `Limit`: no host takes more than its smallest fit, and all together no more than their sum."""
        sums = list(accumulate(amounts))
        free = [self.free[host] for host in hosts_in(hosts)]
        return min(sum(bisect_right(sums, each) for each in free), bisect_right(sums, sum(free)))

    def _free(self, host: int) -> int:
        ceiling = self._ceiling
        if others := self._load.ceilings.get(host):
            ceiling = min(others) if ceiling is None else min(ceiling, *others)
        if ceiling is None:
            return UNLIMITED
        return max(0, self._load.sizes[host] * ceiling.numerator // ceiling.denominator - self._load.used[host])
