"""The Inventory that vcsim is built from, and the places in it where a Machine goes unless told otherwise."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sandboxlib import SandboxError

Inventory = dict[str, Any]

TEMPLATE = "template"


def host(name: str, **fields: Any) -> dict[str, Any]:
    return {"name": name, "cpus": 32, "memory": "256Gi", **fields}


def inventory_of(*compute_clusters: dict[str, Any]) -> Inventory:
    return {"apiVersion": "capv-affinity.io/v1alpha1", "kind": "Inventory", "computeClusters": list(compute_clusters)}


def default_inventory() -> Inventory:
    return inventory_of(
        *(
            {"name": f"c{number}", "drs": drs, "hosts": [host(f"esx-{number}{letter}") for letter in "abc"]}
            for number, drs in enumerate(("fullyAutomated", "disabled", "disabled"), 1)
        )
    )


def read_inventory(file: Path) -> Inventory:
    try:
        inventory: Inventory = json.loads(json.dumps(yaml.safe_load(file.read_bytes())))
    except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
        raise SandboxError(f"{file}: {error}") from error
    try:
        Location.first_of(inventory)
    except (AttributeError, LookupError, TypeError) as error:
        raise SandboxError(f"{file}: not an Inventory whose first compute cluster has a name and a host") from error
    return inventory


@dataclass(frozen=True)
class Location:
    datacenter: str
    compute_cluster: str
    datastore: str
    network: str

    @classmethod
    def first_of(cls, inventory: Inventory) -> "Location":
        compute_cluster = inventory["computeClusters"][0]
        first = compute_cluster["hosts"][0]
        return cls(
            datacenter=compute_cluster.get("datacenter") or "dc1",
            compute_cluster=compute_cluster["name"],
            datastore=(first.get("datastores") or ["shared"])[0],
            network=(first.get("networks") or ["VM Network"])[0],
        )

    def resource_pool(self, compute_cluster: str | None = None) -> str:
        return f"/{self.datacenter}/host/{compute_cluster or self.compute_cluster}/Resources"
