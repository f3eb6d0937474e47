"""Branch and bound: finds the best assignment of a batch, or runs out of budget trying."""

from collections import defaultdict
from collections.abc import Iterator

from capv_affinity.scheduler.batch import Batch, Budget, Request


def search(batch: Batch, budget: Budget) -> bool:
    """Improve on `batch.placed`. True when it is proven that no assignment places more."""
    return _Search(batch).run(budget)


class _Search:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.best = dict(batch.placed)
        self.best_worth = batch.worth(self.best)
        self.waiting: dict[Request, list[int]] = defaultdict(list)
        for index in reversed(range(len(batch.requests))):
            self.waiting[batch.requests[index]].append(index)
        self.untried = {request: request.hosts for request in self.waiting}

    def run(self, budget: Budget) -> bool:
        self.batch.become({})
        most, _ = self._ceiling(self._room())
        # Each level is a generator that sets up one child at a time, so depth is not bound by Python's stack.
        levels = [self._children()]
        while levels and budget.spend(len(self.waiting)):
            if next(levels[-1], False):
                levels.append(self._children())
            else:
                levels.pop()
        self.batch.become(self.best)
        return not levels or len(self.best) == most

    def _children(self) -> Iterator[bool]:
        batch = self.batch
        if (worth := batch.worth(batch.placed)) > self.best_worth:
            self.best, self.best_worth = dict(batch.placed), worth
        untried = dict(self.untried)
        while self._ceiling(room := self._room()) > self.best_worth:
            request = min(room, key=lambda request: self._options(request).bit_count())
            host = batch.board.best(request.shape, self._options(request))
            index = self.waiting[request].pop()
            batch.put(index, host)
            yield True
            batch.take(index)
            self.waiting[request].append(index)
            # Every assignment with one more such VM on this host has now been seen.
            self.untried[request] &= ~(1 << host)
        self.untried = untried

    def _options(self, request: Request) -> int:
        return self.batch.board.feasible(request.shape) & self.untried[request]

    def _room(self) -> dict[Request, int]:
        board = self.batch.board
        return {
            request: room
            for request, waiting in self.waiting.items()
            if waiting and (room := board.at_most(request.shape, self.untried[request], len(waiting)))
        }

    def _ceiling(self, room: dict[Request, int]) -> tuple[int, int]:
        hopeful = (index for request, count in room.items() for index in self.waiting[request][-count:])
        return self.batch.worth((*self.batch.placed, *hopeful))
