"""Warns about declarations that are valid, but probably do less than their author expects."""

from collections.abc import Iterator, Sequence

from capv_affinity.api.findings import Code, Finding
from capv_affinity.inventory.model import Inventory
from capv_affinity.model.machine import Machine
from capv_affinity.placement.warnings import pool_name
from capv_affinity.policy.disruption import Repair
from capv_affinity.scheduler.constraints import Constraints, Term, TermIndex
from capv_affinity.scheduler.topology import HOSTNAME


def likely_mistakes(machines: Sequence[Machine], inventory: Inventory) -> Iterator[Finding]:
    samples = {machine.effective_policy: machine for machine in machines}
    separating = {effective_policy: _separating_terms(effective_policy.reported) for effective_policy in samples}
    terms = TermIndex(term for found in separating.values() for _, term in found)
    matched = {term for effective_policy in samples for term in terms.about(effective_policy.identity)}
    host_names = {host.name for host in inventory.hosts.values()}
    yield from _idle_windows([*samples.values()])
    for effective_policy, machine in samples.items():
        for name in (f"{field} on {term.key}" for field, term in separating[effective_policy] if term not in matched):
            text = f"{name} matches no Machine of the input"
            yield Finding.about(pool_name(machine), Code.TERM_MATCHES_NOTHING, text, name)
        requirements = (
            each for terms in effective_policy.reported.host_terms for selector in terms.selectors for each in selector
        )
        for key, _, values in requirements:
            for name in set(values) - host_names if key == HOSTNAME else ():
                text = f"hostAffinity names {name}, but no host has that full name"
                yield Finding.about(pool_name(machine), Code.UNKNOWN_HOST, text, name)


def _idle_windows(machines: Sequence[Machine]) -> Iterator[Finding]:
    """Warn of windows that limit nothing. Those of a policy for many pools are in use if they limit one of them."""
    having = [(each, policy) for each in machines if (policy := each.effective_policy.disruption).windows.layers]
    in_use = {
        layer
        for machine, policy in having
        if machine.declared.obstacle or {policy.repair, policy.rebalance} != {Repair.NONE}
        for layer in policy.windows.layers
    }
    for machine, policy in having:
        if policy.windows.layers - in_use:
            text = "disruptionWindows has no effect without repair or rebalance. It does not delay an evacuation"
            yield Finding.about(pool_name(machine), Code.INEFFECTIVE_FIELD, text, "disruptionWindows")


def _separating_terms(constraints: Constraints) -> list[tuple[str, Term]]:
    """Return the terms that keep VMs apart, each with its field. They hold on every host if they match no Machine."""
    return [
        *(("vmAntiAffinity", term) for term in constraints.apart),
        *(("vmAntiAffinity", each.term) for each in constraints.preferences if each.weight < 0),
        *(("topologySpreadConstraints", spread.term) for spread in constraints.spreads),
    ]
