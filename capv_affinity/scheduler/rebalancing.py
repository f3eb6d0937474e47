"""Finds the next move that brings running VMs closer to their spreads and preferences.

A move is an improvement if all of these hold, by the costs of `imbalance`:

- The VM gives something up where it is, and would be admitted on the new host if it were new.
- The cost of its own pool falls, and so does the cost of all pools together. The second prevents a cycle between pools.
- Both also fall if only the goals count that would last there, which the caller decides.
- No required term of any VM is newly violated, no required spread gets worse, and no group is split further.
- No ScheduleAnyway spread gets worse, unless a required spread gets better.

The next move is the first of the shortest series of improvements that ends at the lowest cost. That is found by a
breadth-first search. If the search is too large, the next move is the one that gains most.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.scheduler.board import Board, Seat
from capv_affinity.scheduler.constraints import Constraints, Spread
from capv_affinity.scheduler.imbalance import Goal, Imbalance, goals_of, preferred_group_terms
from capv_affinity.scheduler.model import Shape, Vm
from capv_affinity.scheduler.scores import tiers
from capv_affinity.scheduler.topology import Mask, Topology, hosts_in

STEPS = 4000
"""The number of moves that a search may look at."""
_NO_CHANGE = Imbalance()


@dataclass(frozen=True, eq=False)
class Mover:
    """A kind of VM that may change its host. Replicas share one, and are then interchangeable."""

    shape: Shape
    is_replaced: bool = False
    """If true, the scheduler chooses the new host. So every host that it might choose has to be an improvement."""
    lasting: Callable[[Goal], Mask] = lambda _: -1
    """Returns the hosts on which nothing would undo what a move gains for a goal."""


class Improvement(NamedTuple):
    mover: Mover
    source: int
    hosts: Mask
    """Each of these hosts makes the same change."""
    change: Imbalance


_Move = tuple[Mover, int, int]
_Positions = Counter[tuple[Mover, int]]


class Rebalancer:
    def __init__(self, topology: Topology, vms: Sequence[Vm], enforced: Mapping[Shape, Constraints]) -> None:
        """`enforced` has the constraints that are a reason to move a VM. All others only have to be respected."""
        self._board = board = Board(topology, (vm.shape for vm in vms))
        goals = goals_of(board, enforced)
        self._goals = {
            shape: [goal for goal in goals if goal.owners in tallies or goal.peers in tallies]
            for shape, tallies in board.tallies_of.items()
        }
        self._groups = {
            shape: [board.staying_peers_of(term) for term in preferred_group_terms(shape)] for shape in self._goals
        }
        sought = [(check.seeks, shape) for shape, checks in board.checks.items() for check in checks if check.seeks]
        self._followers = {
            shape: {follower for tally, follower in sought if tally in tallies}
            for shape, tallies in board.tallies_of.items()
        }
        """For each shape, those with a required term that one of its VMs can violate by leaving."""
        self._seats: Counter[Seat] = Counter()
        self._steps = 0
        for vm in vms:
            if vm.host is not None:
                self._count(vm.shape, vm.host, +1)

    def has_a_better_host(self, shape: Shape, source: int) -> bool:
        """Return whether any host would lower the cost of the VM's pool, whether or not the VM could run there."""
        goals = [goal for goal in self._goals[shape] if goal.is_enforced and goal.pool == shape.identity.own_pool]
        if not self._gives_something_up(shape, source):
            return False
        before = Imbalance.of((goal, goal.cost()) for goal in goals)
        for hosts in self._alike(shape, source, shape.eligibility.extent & ~(1 << source), []):
            with self._moved(shape, source, next(hosts_in(hosts))):
                if Imbalance.of((goal, goal.cost()) for goal in goals) < before:
                    return True
        return False

    def improvements(self, mover: Mover, source: int) -> list[Improvement]:
        shape = mover.shape
        if not self._gives_something_up(shape, source):
            return []
        before = {goal: goal.cost() for goal in self._goals[shape]}
        lasting = {goal: mover.lasting(goal) for goal in before}
        targets, found = self._targets(mover, source), []
        for hosts in self._alike(shape, source, targets & ~(1 << source), list(lasting.values())):
            if change := self._change(shape, source, next(hosts_in(hosts)), before, lasting):
                found.append(Improvement(mover, source, hosts, change))
        if mover.is_replaced and sum(each.hosts for each in found) != targets:
            return []
        return found

    def next_move(self, movers: Sequence[tuple[Mover, int]], only: int | None = None) -> tuple[int, int] | None:
        """Return the index of the VM to move next, and its new host. `movers` has each VM with its host, and on a tie
        the first wins. With `only`, the next move has to be that VM's."""
        indices = {movers[index]: index for index in (reversed(range(len(movers))) if only is None else [only])}
        found = [each for mover, source in indices for each in self.improvements(mover, source)]
        ranked = sorted(
            ((each, host) for each in found for host in self._best_first(each)),
            key=lambda pair: (pair[0].change, self._crowding(*pair), indices[pair[0].mover, pair[0].source]),
        )
        if not ranked:
            return None
        first = [((each.mover, each.source, host), each.change) for each, host in ranked]
        mover, source, host = self._search(Counter(movers), first) or first[0][0]
        return indices[mover, source], host

    def _search(self, start: _Positions, first: list[tuple[_Move, Imbalance]]) -> _Move | None:
        """Return the first move of the best series, or None if the search is too large."""
        self._steps = 0
        queue: deque[tuple[tuple[_Move, ...], Imbalance]] = deque(((move,), change) for move, change in first)
        seen: set[frozenset[object]] = set()
        best, lowest = first[0]
        while queue:
            if self._steps + len(queue) > STEPS:
                return None
            path, total = queue.popleft()
            self._steps += 1
            positions = _after(start, path)
            if (key := frozenset(positions.items())) in seen:
                continue
            seen.add(key)
            if total < lowest:
                best, lowest = path[0], total
            with ExitStack() as moves:
                for mover, source, host in path:
                    moves.enter_context(self._moved(mover.shape, source, host))
                if not any(goal.cost() for mover, _ in start for goal in self._goals[mover.shape]):
                    break
                for each in (each for position in positions for each in self.improvements(*position)):
                    after = Imbalance(*map(sum, zip(total, each.change, strict=True)))
                    queue.extend(((*path, (each.mover, each.source, host)), after) for host in self._options(each))
        return best

    def _options(self, improvement: Improvement) -> Iterator[int]:
        return self._best_first(improvement) if improvement.mover.is_replaced else hosts_in(improvement.hosts)

    def _best_first(self, improvement: Improvement) -> Iterator[int]:
        """Yield the hosts in the scheduler's order. A search could not look at more of them than this yields."""
        hosts = improvement.hosts
        for _ in range(min(hosts.bit_count(), 1 if improvement.mover.is_replaced else 16)):
            yield (host := self._board.best(improvement.mover.shape, hosts))
            hosts &= ~(1 << host)

    def _crowding(self, improvement: Improvement, host: int) -> int:
        """Return how many more peers of the VM's spreads are at the new host than at the old one."""
        tallies = (goal.peers for goal in self._goals[improvement.mover.shape] if isinstance(goal.wish, Spread))
        return sum(
            peers.counts.get(peers.domains.of_host[host], 0)
            - peers.counts.get(peers.domains.of_host[improvement.source], 0)
            for peers in tallies
        )

    def _gives_something_up(self, shape: Shape, host: int) -> bool:
        own = (goal for goal in self._goals[shape] if goal.owners in self._board.tallies_of[shape])
        return any(goal.is_enforced and goal.is_given_up_on(host) for goal in own)

    def _targets(self, mover: Mover, source: int) -> Mask:
        """Return the hosts that the VM may be moved to, or those that its replacement may be given."""
        board, shape = self._board, mover.shape
        self._count(shape, source, -1)
        hosts = board.feasible(shape)
        if mover.is_replaced and hosts:
            by_score = tiers(board.scores[shape], hosts)
            hosts = by_score[max(by_score)]
        self._count(shape, source, +1)
        return hosts

    def _alike(self, shape: Shape, source: int, hosts: Mask, more: list[Mask]) -> list[Mask]:
        """Divide `hosts` into sets whose hosts make the same change, so that only one of each has to be tried."""
        if self._followers[shape]:
            return [1 << host for host in hosts_in(hosts)]
        distinctions = {*more, *(mask for goal in self._goals[shape] for mask in goal.distinctions(source))}
        for members in self._groups[shape]:
            distinctions.update((*members.levels.values(), members.domains.of_host[source]))
        sets = [hosts] if hosts else []
        for mask in distinctions:
            sets = [part for each in sets for part in (each & mask, each & ~mask) if part]
        return sorted(sets, key=lambda each: each & -each)

    def _change(
        self, shape: Shape, source: int, host: int, before: Mapping[Goal, int], lasting: Mapping[Goal, Mask]
    ) -> Imbalance | None:
        """Return how a move changes the cost of all pools, or None if it is not an improvement."""
        self._steps += 1
        keyed = (goal.peers.domains.keyed for goal in before)
        if any(hosts >> source & 1 and not hosts >> host & 1 for hosts in keyed):
            return None  # A VM on a host without the key is not counted, which would look like a gain.
        with self._moved(shape, source, host):
            changes = [(goal, goal.cost() - cost) for goal, cost in before.items()]
        total = Imbalance.of(changes)
        own = [(goal, by) for goal, by in changes if goal.is_enforced and goal.pool == shape.identity.own_pool]
        for some in (changes, own):
            kept = ((goal, by) for goal, by in some if by > 0 or lasting[goal] >> host & 1)
            if Imbalance.of(kept) >= _NO_CHANGE:
                return None
        worse = (goal for goal, by in changes if by > 0 and isinstance(goal.wish, Spread))
        if any(goal.is_required or not total.required_spreads for goal in worse):
            return None
        return None if self._separates(shape, source, host) else total

    def _separates(self, shape: Shape, source: int, host: int) -> bool:
        """Return whether a move leaves behind a VM that requires this one, or shrinks the largest part of a group."""
        board, followers = self._board, self._followers[shape]
        if not followers and not self._groups[shape]:
            return False
        others = [seat for seat in self._seats - Counter([(shape, source)]) if seat[0] in followers]
        largest = [max(members.levels, default=0) for members in self._groups[shape]]
        violations = [set(board.violations(*seat)) for seat in others]
        with self._moved(shape, source, host):
            sizes = zip(self._groups[shape], largest, strict=True)
            return any(max(members.levels, default=0) < size for members, size in sizes) or any(
                not old.issuperset(board.violations(*seat)) for seat, old in zip(others, violations, strict=True)
            )

    @contextmanager
    def _moved(self, shape: Shape, source: int, host: int) -> Iterator[None]:
        self._count(shape, source, -1)
        self._count(shape, host, +1)
        yield
        self._count(shape, host, -1)
        self._count(shape, source, +1)

    def _count(self, shape: Shape, host: int, by: int) -> None:
        (self._board.add if by > 0 else self._board.remove)(shape, host, settled=True)
        self._seats[shape, host] += by


def _after(start: _Positions, path: Sequence[_Move]) -> _Positions:
    positions = start.copy()
    for mover, source, host in path:
        positions[mover, source] -= 1
        positions[mover, host] += 1
    return +positions
