"""Refuses the declarations that cannot work for Nodes. A Node's VM already runs, and we cannot have it replaced."""

from collections.abc import Iterator
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.model import InvalidError
from capv_affinity.api.objects import Json, dig
from capv_affinity.api.policy import DECLARES_NOTHING
from capv_affinity.api.terms import SCOPE_NEEDS_SELECTOR
from capv_affinity.policy.policies import Policy
from capv_affinity.scheduler.topology import CLUSTERNAME

_SELECTORS = {
    "clusterSelector": "there is no Cluster object",
    "namespaceSelector": "a Node has no namespace",
}


def read_policy(obj: Json) -> Policy:
    """Read a policy. One that cannot work counts as invalid, so that its Nodes keep the rules that they have."""
    policy = Policy.read(obj)
    if policy.ref.kind == names.POLICY:
        refusal = "a PlacementPolicy cannot select Nodes, which have no namespace; use a GlobalPlacementPolicy"
        return replace(policy, declaration=InvalidError(refusal))
    refusals = [_refusal(field, why) for field, why in _SELECTORS.items() if dig(obj, "spec", field) is not None]
    if isinstance(policy.declaration, Declaration):
        refusals += refusals_of(policy.declaration)
    elif DECLARES_NOTHING not in (error := str(policy.declaration)) and (refusals or reworded(error) != error):
        refusals.append(reworded(error))
    if not refusals:
        return policy
    return replace(policy, declaration=InvalidError("; ".join(refusals)), clusters=(), namespaces=())


def reworded(error: str) -> str:
    """Replace the advice in a declaration's error, where following it would only lead to a refusal."""
    return error.replace(SCOPE_NEEDS_SELECTOR, _scope_refusal())


def refusals_of(declaration: Declaration) -> Iterator[str]:
    if declaration.compute_clusters:
        why = f"it chooses where a new VM is created (use hostAffinity on the key {CLUSTERNAME})"
        yield _refusal("computeClusters", why)
    if declaration.group:
        yield _refusal("group", "a Node's VM has booted before we see it")
    if declaration.mode == "PlaceOnly":
        yield _refusal("mode: PlaceOnly", "a Node's VM has booted before we see it (use Enforce or Observe)")
    if declaration.surge:
        yield _refusal("surge", "no new Node waits for a host")
    for field, fix in (("repair", declaration.repair), ("rebalance", declaration.rebalance)):
        if fix == "Replace":
            yield _refusal(f"{field}: Replace", "we cannot have a Node replaced (use Migrate)")
    for way in declaration.evacuation or ():
        if way != "Migrate":
            yield _refusal(f"evacuation: {way}", "we can only migrate a Node's VM")
    if declaration.spans_clusters:
        yield _scope_refusal()


def _scope_refusal() -> str:
    return _refusal("scope: Namespace", "only the Nodes of this cluster are known")


def _refusal(what: str, why: str) -> str:
    return f"{what} does not work for Nodes, because {why}"
