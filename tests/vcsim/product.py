"""The product's way into a test's datacenter."""

from contextlib import closing, nullcontext
from dataclasses import replace

from capv_affinity.vsphere.connection import Endpoint
from capv_affinity.vsphere.reader import read_inventory
from capv_affinity.vsphere.session import Session


def session_of(dc, timeout=30, around_call=nullcontext, **endpoint):
    """A context manager. `endpoint` overrides fields of an Endpoint that would work."""
    vcsim = dc.vcsim
    working = Endpoint(vcsim.server, dc.user, vcsim.password, vcsim.thumbprint)
    return closing(Session(replace(working, **endpoint), timeout, around_call))


def read(dc, **endpoint):
    with session_of(dc, **endpoint) as session:
        return read_inventory(session)


def named(dc, entities):
    """Those of an inventory's entities that lie in this datacenter, by name."""
    return {entity.name: entity for entity in entities.values() if entity.datacenter == dc.datacenter._moId}


def move_to(dc, vm, host, pool=None):
    """The arguments of `cold_move`, after its session."""
    target = dc.relocation(host, pool=pool)
    return vm._moId, vm.runtime.host._moId, target.host._moId, target.pool._moId
