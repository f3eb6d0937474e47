"""A fleet to place from nothing: as many pools of ten VMs as there are hosts, and every host open to every VM."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from benchmarks.figure import BenchmarkError

HOSTS = 500
POOL_SIZE = 10
RACKS = 5
HOST_CPUS, VM_CPUS = 48, 4


class Term(Enum):
    REQUIRED = "required anti-affinity"
    PREFERRED = "preferred anti-affinity"
    SPREAD = "spread over five racks"


@dataclass(frozen=True)
class Workload:
    term: Term
    hosts: int

    @classmethod
    def of(cls, term: Term, fraction: float) -> "Workload":
        return cls(term, max(2 * POOL_SIZE, round(HOSTS * fraction)))

    @property
    def pools(self) -> list[str]:
        return [f"pool{number}" for number in range(self.hosts)]

    @property
    def vms(self) -> int:
        return self.hosts * POOL_SIZE

    @property
    def racks(self) -> dict[str, str]:
        """By host."""
        return {f"esx-{number}": f"rack{number % RACKS}" for number in range(self.hosts)}

    def check(self, who: str, placements: Iterable[tuple[str, str | None]]) -> None:
        """`placements` are the name and the host of each VM. A name is its pool's, a dash and a number."""
        placed, racks = [(name.partition("-")[0], host) for name, host in placements if host], self.racks
        if len(placed) != self.vms:
            raise BenchmarkError(f"{who} placed {len(placed)} of {self.vms}")
        if max(Counter(host for _, host in placed).values()) * VM_CPUS > HOST_CPUS:
            raise BenchmarkError(f"{who} broke the CPU ceiling")
        if self.term is Term.SPREAD:
            holds = set(Counter((pool, racks[host]) for pool, host in placed).values()) == {POOL_SIZE // RACKS}
        else:
            holds = self.term is Term.PREFERRED or len(set(placed)) == self.vms
        if not holds:
            raise BenchmarkError(f"{who} broke the {self.term.value}")
