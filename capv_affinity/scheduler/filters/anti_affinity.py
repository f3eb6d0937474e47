"""Required anti-affinity, which binds both ways: a VM avoids its peers, and those whose peer it is."""

from collections.abc import Iterator

from capv_affinity.scheduler.filters.check import Check
from capv_affinity.scheduler.ledger import Ledger, Tally
from capv_affinity.scheduler.model import Shape, Term
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME, Mask

_SHARING = {HOSTNAME: "run(s)", CLUSTERNAME: "share(s) a compute cluster with"}


def checks(shape: Shape, ledger: Ledger) -> Iterator[Check]:
    about_me = ledger.terms_about[shape]
    for term in shape.constraints.apart:
        yield _avoid(ledger.peers_of(term), term, "a peer", one_per_domain=term in about_me)
    for term in about_me:
        # For a term that this VM has too, the check above is enough, unless some owner is not among the peers.
        owners = ledger.owners[term]
        if term not in shape.constraints.apart or any(term not in ledger.terms_about[owner] for owner in owners):
            tally = ledger.tally(("owners", term), term.key, owners.copy)
            yield _avoid(tally, term, "a Machine that avoids this one", one_per_domain=False)


def _avoid(tally: Tally, term: Term, whom: str, *, one_per_domain: bool) -> Check:
    def domains(hosts: Mask) -> int:
        return sum(1 for _ in tally.domains.within(hosts))

    return Check(
        f"{_SHARING[term.key]} {whom} (vmAntiAffinity on {term.key})",
        allowed=lambda: ~tally.occupied,
        reads=tally,
        at_most=domains if one_per_domain else None,
    )
