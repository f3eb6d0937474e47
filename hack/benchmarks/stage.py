"""A sandbox for one benchmark, and the pools that are applied to it."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandboxlib.inventory import TEMPLATE, Inventory, Location
from sandboxlib.kube import Object
from sandboxlib.objects import CAPI, CAPV, manifest, reference
from sandboxlib.sandbox import Sandbox

APART = {"vmAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"topologyKey": "host"}}}


@contextmanager
def sandbox_of(inventory: Inventory) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="capv-affinity-benchmark-") as folder:
        sandbox = Sandbox(Path(folder))
        sandbox.up(inventory)
        try:
            yield sandbox
        finally:
            sandbox.down()


def template(namespace: str, name: str, location: Location) -> Object:
    spec = {
        "template": TEMPLATE,
        "datacenter": location.datacenter,
        "resourcePool": location.resource_pool(),
        "datastore": location.datastore,
        "network": {"devices": [{"networkName": location.network, "dhcp4": True}]},
        "numCPUs": 2,
        "memoryMiB": 4096,
    }
    return manifest(CAPV, "VSphereMachineTemplate", namespace, name, spec={"template": {"spec": spec}})


def machine_set(namespace: str, cluster: str, name: str, replicas: int, *, governed: bool = True) -> Object:
    """Its template has the Cluster's name."""
    annotations = {"capv-affinity.io/placement": json.dumps(APART)} if governed else {}
    machines = {
        "metadata": {"labels": {"pool": name}, "annotations": annotations},
        "spec": {
            "clusterName": cluster,
            "bootstrap": {"dataSecretName": f"{cluster}-bootstrap"},
            "infrastructureRef": reference(CAPV, "VSphereMachineTemplate", cluster),
        },
    }
    spec = {"clusterName": cluster, "replicas": replicas, "selector": {"matchLabels": {"pool": name}}}
    return manifest(CAPI, "MachineSet", namespace, name, spec=spec | {"template": machines})
