"""Reads the vCenters that Machines use. It tries CAPV's credentials first, and then the user's."""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

from capv_affinity.api.objects import Objects, Unknown
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.trust import shared_from
from capv_affinity.cli.vcenter import for_every_server, named_servers, read_vcenter
from capv_affinity.inventory.model import Details, Inventory
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.model.machine import Machine
from capv_affinity.model.peers import is_tag
from capv_affinity.model.sessions import Access, SessionId
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.providers.capv.credentials import endpoint_for
from capv_affinity.providers.capv.location import read_zones
from capv_affinity.reconcile.observation import Observer
from capv_affinity.vsphere.connection import Endpoint, address_of

AT_ONCE = 8


def endpoints_for(client: Client, access: Access, options: argparse.Namespace) -> list[Endpoint] | Unknown:
    """Return the endpoints to try, in order. A Machine's author chooses its server, so the user's credentials are sent
    only to a server that the user also named, and are protected by the user's certificate settings, not the author's.
    """
    address = address_of(access.server)
    named = [each for each in named_servers(options, os.environ) if address and address_of(each.server) == address]
    user = named[0] if named else for_every_server(options)
    shared = shared_from(options)
    if named and not shared.spelling_of(access.server):
        shared = replace(shared, servers={**shared.servers, user.server: user.thumbprint})
    own = [Endpoint(*user)] if user.username and user.password else []
    try:
        capv = endpoint_for(client, access, insecure=user.insecure, ca_bundle=user.ca_bundle, shared=shared)
    except KubeError as error:
        capv = Unknown(str(error))
    if isinstance(capv, Endpoint):
        capv = replace(capv, thumbprint=capv.thumbprint or user.thumbprint)
        # Do not try the same password twice, because repeated failures can lock the account.
        return [capv, *(each for each in own if replace(each, server=capv.server) != capv)]
    advice = "or name that server and your own credentials, with flags, GOVC_* or VSPHERE_*"
    return own or Unknown(f"no credentials for vCenter {access.server}: {capv.reason}; {advice}")


def read_snapshots(
    client: Client,
    objects: Objects,
    wanted: Sequence[Machine],
    everyone: Sequence[Machine],
    options: argparse.Namespace,
    *,
    try_tags: bool = False,
) -> tuple[list[Snapshot], dict[Machine, str]]:
    """Read vCenter once for each login. Return the snapshots, and the error for each Machine whose vCenter could not be
    read. A Machine whose login is unknown is in neither result."""
    endpoints = cache(partial(endpoints_for, client, options=options))
    groups: dict[tuple[Endpoint, ...], list[Machine]] = defaultdict(list)
    failures = {}
    for machine in wanted:
        if isinstance(access := machine.access, Access):
            if isinstance(found := endpoints(access), Unknown):
                failures[machine] = found.reason
            else:
                groups[tuple(found)].append(machine)
    details = [Details.union(machine.details for machine in machines) for machines in groups.values()]
    with ThreadPoolExecutor(AT_ONCE) as threads:
        readings = list(threads.map(partial(read_with, try_tags=try_tags), groups, details))

    snapshots, observer, zones = [], Observer(objects, time.time()), read_zones(objects)
    for ((first, *_), machines), reading in zip(groups.items(), readings, strict=True):
        if isinstance(reading, str):
            failures |= dict.fromkeys(machines, reading)
            continue
        address, own = address_of(first.server), set(machines)
        namespaces = {machine.identity.namespace for machine in machines}
        near = (each for each in everyone if each.identity.namespace in namespaces and each not in own)
        peers = [machine for machine in near if address_of(machine.location.server) == address]
        session, count = SessionId((address or "").removesuffix(":443")), len(machines)
        states = observer.observe_all([*machines, *peers], reading)
        snapshots.append(Snapshot(session, reading, zones, observer.now, states[:count], states[count:]))
    return snapshots, failures


def tag_warnings(snapshots: Sequence[Snapshot], keys: Sequence[str]) -> Iterator[str]:
    """Warn of each vCenter whose tags could not be read. Fail if one of the topology keys needs them."""
    for snapshot in (each for each in snapshots if not each.inventory.has_tags):
        cause = f"vCenter {snapshot.session.server}: cannot read tags: {snapshot.inventory.tag_error}"
        if any(map(is_tag, keys)):
            raise UnusableError(cause)
        yield f"{cause}. Zones that are only tags are left out"


def read_with(endpoints: Sequence[Endpoint], details: Details, try_tags: bool) -> Inventory | str:
    """Try each endpoint in turn. Return the first reading, or why there is none."""
    causes = []
    for endpoint in endpoints:
        try:
            return read_vcenter(endpoint, details, try_tags=try_tags)
        except UnusableError as error:
            causes.append(str(error))
    return "; with your own credentials: ".join(dict.fromkeys(causes))
