"""What the scheduler is asked: VMs, and what they require of their hosts and of each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from capv_affinity.scheduler.selectors import Labels, Selector, selects
from capv_affinity.scheduler.topology import Mask


class Identity(NamedTuple):
    """What a term can know about a VM."""

    namespace: str
    cluster: str
    pool: str
    labels: Labels


class Peers(NamedTuple):
    """The VMs that a term is about. An empty `cluster` or `pool` means any."""

    namespace: str
    cluster: str = ""
    pool: str = ""
    selector: Selector = ()

    def include(self, vm: Identity) -> bool:
        return (
            self.namespace == vm.namespace
            and self.cluster in ("", vm.cluster)
            and self.pool in ("", vm.pool)
            and selects(self.selector, vm.labels)
        )


class Term(NamedTuple):
    key: str
    peers: Peers


class Constraints(NamedTuple):
    apart: tuple[Term, ...] = ()
    """Required anti-affinity."""


class Rejection(NamedTuple):
    """Hosts that will not do. `reason` follows their number: "3 run(s) a peer", "1 in maintenance"."""

    reason: str
    hosts: Mask


@dataclass(frozen=True)
class Eligibility:
    """Where a VM could run if there were no other VMs."""

    candidates: Mask = 0
    rejections: tuple[Rejection, ...] = ()
    home: Mask = 0
    """The hosts that win a tie."""

    @property
    def hosts(self) -> Mask:
        hosts = self.candidates
        for rejection in self.rejections:
            hosts &= ~rejection.hosts
        return hosts


@dataclass(frozen=True, eq=False)
class Shape:
    """All that matters about a VM. Replicas share one Shape object, which makes them interchangeable and cheap."""

    identity: Identity
    constraints: Constraints
    eligibility: Eligibility
    uses: Mapping[str, int] = field(default_factory=dict)


class Vm(NamedTuple):
    name: str
    shape: Shape
    host: int | None = None
    """Where a placed VM is. For a pending one, an earlier decision, which stands for as long as it is valid."""


class TermIndex:
    """Finds the terms that are about a VM without trying them all."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._terms: dict[tuple[str, ...], list[Term]] = defaultdict(list)
        for term in dict.fromkeys(terms):
            namespace, cluster, pool, selector = term.peers
            label = next(((r.key, *r.values) for r in selector if r.operator == "In" and len(r.values) == 1), ())
            self._terms[(namespace, cluster, pool) if pool else (namespace, cluster, *label)].append(term)

    def about(self, vm: Identity) -> list[Term]:
        hints = ((), (vm.pool,), *vm.labels.items())
        return [
            term
            for cluster in dict.fromkeys((vm.cluster, ""))
            for hint in hints
            for term in self._terms.get((vm.namespace, cluster, *hint), ())
            if term.peers.include(vm)
        ]
