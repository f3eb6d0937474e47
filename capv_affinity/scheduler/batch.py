"""Pending VMs that are decided together, and where they stand so far."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from capv_affinity.scheduler.board import Board
from capv_affinity.scheduler.model import Shape
from capv_affinity.scheduler.topology import Mask


class Request(NamedTuple):
    """One VM to place. Equal requests are interchangeable."""

    shape: Shape
    hosts: Mask


Assignment = dict[int, int]
"""From a request's position in its batch to a host, in the order in which they were added to the board."""


@dataclass
class Budget:
    """Effort is counted in steps and not in seconds, so that a result can be repeated."""

    steps: int

    def spend(self, steps: int = 1) -> bool:
        self.steps -= steps
        return self.steps >= 0


class Batch:
    """`requests` come most important first. `placed` is always what the board holds of them."""

    def __init__(self, board: Board, requests: Sequence[Request]) -> None:
        self.board = board
        self.requests = requests
        self.placed: Assignment = {}

    def feasible(self, index: int) -> Mask:
        shape, hosts = self.requests[index]
        return self.board.feasible(shape) & hosts

    def put(self, index: int, host: int) -> None:
        self.board.add(self.requests[index].shape, host)
        self.placed[index] = host

    def take(self, index: int) -> int:
        host = self.placed.pop(index)
        self.board.remove(self.requests[index].shape, host)
        return host

    def become(self, assignment: Assignment) -> None:
        for index in list(self.placed):
            self.take(index)
        for index, host in assignment.items():
            self.put(index, host)

    def fill(self, order: Iterable[int]) -> None:
        """Give each request in turn the best host that is left."""
        for index in order:
            if hosts := self.feasible(index):
                self.put(index, self.board.best(self.requests[index].shape, hosts))

    def worth(self, indices: Iterable[int]) -> tuple[int, int]:
        """More VMs are better. Among as many, the first request that only one side has placed decides."""
        bits = sum(1 << (len(self.requests) - index) for index in indices)
        return bits.bit_count(), bits


def independent_parts(board: Board, requests: Sequence[Request]) -> Iterator[list[int]]:
    """Split requests into groups that cannot affect each other, so that each is searched alone."""
    reach: dict[Shape, Mask] = defaultdict(int)
    for shape, hosts in requests:
        reach[shape] |= hosts & shape.eligibility.hosts
    readers: dict[Hashable, list[Shape]] = defaultdict(list)
    writers: dict[Hashable, list[Shape]] = defaultdict(list)
    for shape in reach:
        for check in board.checks[shape]:
            readers[check.reads].append(shape)
        for counter in (*board.tallies_of[shape], *shape.uses):
            writers[counter].append(shape)

    part = {shape: [shape] for shape in reach}
    for counter, shapes in writers.items():
        if counter in readers:
            first, *others = (*readers[counter], *shapes)
            for other in others:
                if part[other] is not part[first]:
                    part[first].extend(part[other])
                    part.update(dict.fromkeys(part[other], part[first]))

    indices: dict[Shape, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        indices[part[request.shape][0]].append(index)
    yield from indices.values()
