"""Checks required anti-affinity in both directions: a VM avoids its peers, and the VMs whose terms select it."""

from collections.abc import Iterator

from capv_affinity.scheduler.constraints import Term
from capv_affinity.scheduler.counters import Tally
from capv_affinity.scheduler.filters.check import Check, sharing
from capv_affinity.scheduler.ledger import Ledger
from capv_affinity.scheduler.model import Shape


def checks(shape: Shape, ledger: Ledger) -> Iterator[Check]:
    about_me = ledger.terms_about[shape]
    for term in shape.constraints.apart:
        yield _avoid(ledger.peers_of(term), term, "a peer", one_per_domain=term in about_me)
    for term in about_me:
        owners = [user for user in ledger.users[term] if term in user.constraints.apart]
        # If this VM has the term too, the check above already covers the term's owners that are also its peers.
        seen = term in shape.constraints.apart
        if any(not seen or term not in ledger.terms_about[owner] for owner in owners):
            tally = ledger.tally(("avoiding", term), term.key, owners.copy)
            yield _avoid(tally, term, "a VM that avoids this one", one_per_domain=False)


def _avoid(tally: Tally, term: Term, whom: str, *, one_per_domain: bool) -> Check:
    def allowed() -> int:
        return ~tally.occupied

    reason = f"{sharing(term.key, whom)} (vmAntiAffinity on {term.key})"
    limit = tally if one_per_domain else None
    return Check(reason, allowed, kept=allowed, reads=(tally,), waivable=True, limit=limit, avoids=tally)
