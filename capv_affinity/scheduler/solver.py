"""Decides pending VMs together: greedily while that places them all, else by search."""

from collections.abc import Sequence
from dataclasses import dataclass

from capv_affinity.scheduler.batch import Assignment, Batch, Budget, Request, independent_parts
from capv_affinity.scheduler.board import Board
from capv_affinity.scheduler.model import Vm
from capv_affinity.scheduler.search import search
from capv_affinity.scheduler.topology import Topology

STEPS = 50_000


@dataclass(frozen=True)
class Unplaced:
    reason: str
    proven: bool
    """False when the budget ran out first: some other arrangement of the batch might hold this VM too."""


@dataclass(frozen=True)
class Solution:
    hosts: dict[str, int]
    """Of the pending VMs that fit."""
    unplaced: dict[str, Unplaced]
    violations: dict[str, list[str]]
    """Of the placed VMs that are where they should not be."""


def solve(topology: Topology, placed: Sequence[Vm], pending: Sequence[Vm], steps: int = STEPS) -> Solution:
    """Place as many of `pending` as fit around `placed`. Where not all do, those that come first win."""
    board = Board(topology, (vm.shape for vm in (*placed, *pending)))
    located = [(name, shape, host) for name, shape, host in placed if host is not None]
    for _, shape, host in located:
        board.add(shape, host)
    violations = {name: found for name, shape, host in located if (found := board.violations(shape, host))}

    earlier = {vm.name: Request(vm.shape, 1 << vm.host) for vm in pending if vm.host is not None}
    hosts, _ = _place(board, earlier, Budget(steps))
    fresh = {vm.name: Request(vm.shape, topology.everywhere) for vm in pending if vm.name not in hosts}
    chosen, unproven = _place(board, fresh, Budget(steps))

    unplaced = {}
    for name, request in fresh.items():
        if name not in chosen:
            reason = board.why_not(request.shape)
            if name in unproven:
                reason += "; the search budget was spent before every arrangement was tried"
            unplaced[name] = Unplaced(reason, proven=name not in unproven)
    return Solution(hosts | chosen, unplaced, violations)


def _place(board: Board, named: dict[str, Request], budget: Budget) -> tuple[dict[str, int], set[str]]:
    """Add what fits to the board. Returns those hosts, and the names for which the search was cut short."""
    names, requests = list(named), list(named.values())
    greedy = Batch(board, requests)
    greedy.fill(range(len(requests)))
    placed: Assignment = dict(greedy.placed)
    unproven: set[str] = set()
    if len(placed) < len(requests):
        for indices in independent_parts(board, requests):
            part = Batch(board, [requests[index] for index in indices])
            part.placed = {at: placed.pop(index) for at, index in enumerate(indices) if index in placed}
            if len(part.placed) < len(indices) and not search(part, budget):
                unproven.update(names[index] for index in indices)
            placed.update({indices[at]: host for at, host in part.placed.items()})
    return {names[index]: host for index, host in placed.items()}, unproven
