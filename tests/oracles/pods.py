"""A scenario as Nodes and Pods, with each intended difference from kube-scheduler spelled out in the Pod's terms."""

from math import floor

from tests.oracles import reference
from tests.oracles.reference import CEILINGS, RACK, REQUIRED

_KEYS = ("host", "cluster", "datacenter", "zone", RACK)
_RATIOS = (0.75, 1, 1.5)


def node(case, host):
    """A ceiling is a resource of its own. Every running Pod takes from each, and a new one only from its own."""
    labels = {key: value for key in _KEYS if (value := reference.label(host, key))} | {"case": case}
    room = {
        _resource(resource, ratio): max(0, floor(getattr(host, resource) * ratio) - getattr(host, f"busy_{resource}"))
        for resource in CEILINGS
        for ratio in _RATIOS
    }
    return {
        "metadata": {"name": f"{case}-{host.name}", "labels": labels},
        "spec": {"taints": [] if host.state == "connected" else [{"key": "down", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"pods": 100} | room},
    }


def pod(case, vm, hosts):
    if vm.host:
        ceilings = [(resource, ratio) for resource in CEILINGS for ratio in _RATIOS]
    else:
        ceilings = [(resource, ratio) for resource in CEILINGS if (ratio := reference.ceiling(vm, resource))]
    limits = {_resource(resource, ratio): getattr(vm, resource) for resource, ratio in ceilings}
    staying = {"key": "deleting", "operator": "DoesNotExist"}  # here, a deleting peer anchors no affinity
    spec = {
        "containers": [{"name": "vm", "image": "vm", "resources": {"limits": limits}}],
        "nodeName": vm.host and f"{case}-{vm.host}",
        "nodeSelector": {"case": case},
        "affinity": {
            "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": _node_terms(vm, hosts)}},
            "podAntiAffinity": {REQUIRED: [_term(vm, term) for term in reference.terms(vm, "vmAntiAffinity")]},
            "podAffinity": {REQUIRED: [_term(vm, term, staying) for term in reference.terms(vm, "vmAffinity")]},
        },
        "topologySpreadConstraints": [
            # Here, only domains with a usable host count.
            {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"} | _term(vm, spread)
            for spread in reference.spreads(vm)
        ],
    }
    labels = vm.labels | {"cluster": vm.cluster, "pool": vm.pool} | ({"deleting": ""} if vm.deleting else {})
    return {"metadata": {"name": vm.name, "namespace": f"{case}-{vm.namespace}", "labels": labels}, "spec": spec}


def has_the_keys_to_keep_apart(vm, host):
    """The difference that no Pod can say without also changing the domains of its spread."""
    return all(reference.label(host, term["topologyKey"]) for term in reference.terms(vm, "vmAntiAffinity"))


def _resource(resource, ratio):
    return f"example.com/{resource}-{ratio}"


def _term(vm, term, *more):
    """Here, no selector means the pool, and a selector stays within the Cluster unless asked."""
    selector = term.get("labelSelector", {"matchLabels": {"pool": vm.pool}})
    reach = {"operator": "Exists"} if term.get("scope") == "Namespace" else {"operator": "In", "values": [vm.cluster]}
    expressions = [*selector.get("matchExpressions", ()), {"key": "cluster"} | reach, *more]
    rest = {field: value for field, value in term.items() if field != "scope"}
    return rest | {"labelSelector": selector | {"matchExpressions": expressions}}


def _node_terms(vm, hosts):
    """A Pod has one list of terms, so the candidates and the lists of all layers are multiplied out."""
    candidates = [host.name for host in hosts if reference.is_candidate(vm, host)]
    products = [[{"key": "host", "operator": "In", "values": candidates or ["none"]}]]
    for selector in reference.host_selectors(vm):
        products = [
            so_far and term["matchExpressions"] and so_far + term["matchExpressions"]
            for so_far in products
            for term in selector
        ]
    return [{"matchExpressions": expressions} for expressions in products]
