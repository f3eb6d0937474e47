"""Placement: the record of one governed Machine. Its spec is the decision, and its status is what is true."""

from typing import Literal

from pydantic import Field

from capv_affinity.api.model import Model

Phase = Literal["Pending", "Assigned", "Placed"]
Enforcement = Literal["DRSRule", "HostSelection"]


class PlacementSpec(Model):
    """Where the VM is to boot. Empty while no host will do. Written by the controller."""

    server: str | None = None
    datacenter: str | None = None
    compute_cluster: str | None = None
    host: str | None = None
    host_id: str | None = Field(None, alias="hostID")
    """The host's managed object id."""
    datastore: str | None = None
    """Set when the disks move."""
    failure_domain: str | None = None
    shares_with: str | None = None
    """The outgoing Machine that this one may share with, under surge: ShareWithOutgoing."""
    yielded_from: str | None = None
    """The host for whose maintenance the VM has left its rules, under maintenance: Yield."""


class Condition(Model):
    type: Literal["Scheduled", "Placed", "Compliant"]
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})


class PlacementStatus(Model):
    phase: Phase | None = None
    """Pending: no host yet. Assigned: a host is chosen and the VM is held. Placed: the VM is free to run."""
    host: str | None = None
    """Where the VM is, or before that, where it is going."""
    compute_cluster: str | None = None
    enforcement: Enforcement | None = None
    """DRSRule when a rule covers the VM; otherwise it rests on the choice of host."""
    rules: tuple[str, ...] = ()
    """The names of our DRS rules that cover the VM."""
    message: str | None = None
    """What the Machine waits for, or what it violates."""
    conditions: tuple[Condition, ...] = Field(
        (), json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
