"""Adds a Machine's declarations up into the scheduler's constraints."""

from collections.abc import Iterable

from capv_affinity.api import declaration as api
from capv_affinity.scheduler.model import Constraints, Identity, Peers, Term
from capv_affinity.translate.selectors import to_selector


def to_constraints(layers: Iterable[api.Declaration], me: Identity) -> Constraints:
    return Constraints(
        apart=tuple(sorted({_term(term, me) for layer in layers for term in layer.vm_anti_affinity.required}))
    )


def _term(term: api.Term, me: Identity) -> Term:
    if term.label_selector is None:
        return Term(term.topology_key, Peers(me.namespace, me.cluster, pool=me.pool))
    return Term(term.topology_key, Peers(me.namespace, me.cluster, selector=to_selector(term.label_selector)))
