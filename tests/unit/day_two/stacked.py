"""A pool that has something to rebalance, and what tests do with it."""

import json
from collections import Counter

from capv_affinity.api import names
from capv_affinity.api.objects import annotations_of, condition_of
from tests.builders import CAPI, PREFERRED, host, obj
from tests.unit.day_two.pool import Pool

COOL_DOWN = 601
MIGRATE = {"rebalance": "Migrate"}
STACKED = {"a": "h1", "b": "h1", "c": "h1"}


def prefers(kind="vmAntiAffinity", key="host", weight=100, **term):
    return {kind: {PREFERRED: [{"weight": weight, "vmAffinityTerm": {"topologyKey": key, **term}}]}}


def spread(key="host", **fields):
    return {"topologySpreadConstraints": [{"topologyKey": key, **fields}]}


def racks(*names):
    return [host(f"h{number}", tags={"rack": (name,)}) for number, name in enumerate(names, 1)]


def stacked(machines="a b c", *, trouble=lambda pool: None, terms=None, drs="disabled", on="h1", **fields):
    """A pool whose VMs have all just been put on one host."""
    pool = Pool(machines, terms=terms or prefers(), drs=drs, **({"rebalance": "Migrate"} | fields))
    for name in machines.split():
        pool.vcenter.put(name, on)
    trouble(pool)
    pool.settle()
    return pool


def rest(pool, turns=6):
    for _ in range(turns):
        pool.wait(COOL_DOWN)
    assert pool.decide() == []
    return pool


def counts(pool):
    return sorted(Counter(pool.hosts().values()).values(), reverse=True)


def balance(pool, name):
    return condition_of(pool.get(names.PLACEMENT, name), "Balanced")["message"]


def log(pool):
    return json.loads(annotations_of(pool.get(names.CLUSTER, "prod"))[names.REPAIRS])


def annotate(pool, machines, key, value):
    for name in machines.split():
        pool.patch(names.MACHINE, name, {"metadata": {"annotations": {key: value}}})


def health_check(pool):
    spec = {"clusterName": "prod", "selector": {"matchLabels": {names.CLUSTER_NAME: "prod"}}}
    pool.add(obj(CAPI, "MachineHealthCheck", "all", spec))
