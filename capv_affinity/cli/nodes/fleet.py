"""Reads a cluster's Nodes and every vCenter once, and finds each Node's VM. Nothing has to be installed."""

import argparse
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from capv_affinity.api.objects import Objects, Ref, Unknown
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.logins import AT_ONCE, read_with
from capv_affinity.cli.management import blind_spots
from capv_affinity.cli.nodes.settings import home_of, provider_of
from capv_affinity.inventory.model import Details, Inventory
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.model.machine import Machine
from capv_affinity.model.sessions import Access, SessionId
from capv_affinity.model.snapshot import Snapshot
from capv_affinity.providers.nodes.credentials import Logins
from capv_affinity.providers.nodes.live import list_objects
from capv_affinity.providers.nodes.provider import NodeProvider
from capv_affinity.reconcile.observation import Observer
from capv_affinity.terminal.words import some_of
from capv_affinity.vsphere.connection import Endpoint


@dataclass(frozen=True)
class Fleet:
    objects: Objects
    machines: list[Machine]
    left_alone: Mapping[Machine, str]
    """The Nodes that are no vSphere VMs, and why."""
    readings: Mapping[str, Inventory | Unknown]
    """The reading of each vCenter, by server."""
    policy_warnings: Sequence[tuple[Ref, str]] = ()

    @property
    def failures(self) -> list[str]:
        return [reading.reason for reading in self.readings.values() if isinstance(reading, Unknown)]

    @property
    def inventories(self) -> dict[str, Inventory]:
        return {server: reading for server, reading in self.readings.items() if isinstance(reading, Inventory)}

    def machines_in(self, server: str) -> list[Machine]:
        return [each for each in self.machines if isinstance(each.access, Access) and each.access.server == server]

    def snapshots(self) -> list[Snapshot]:
        observer, snapshots = Observer(self.objects, time.time()), []
        for server, inventory in self.inventories.items():
            if machines := self.machines_in(server):
                states, mark = observer.observe_all(machines, inventory), NodeProvider.rule_mark
                snapshots.append(Snapshot(SessionId(server), inventory, (), observer.now, states, rule_mark=mark))
        return snapshots

    def warnings(self) -> list[str]:
        by_cause = defaultdict(list)
        for machine, cause in self.left_alone.items():
            what = "counted only in its quorum, by its Ready condition," if machine.quorum else "left out"
            by_cause[what, cause].append(machine.name)
        return [
            *blind_spots(self.objects),
            *{machine.remark.message for machine in self.machines if machine.remark},
            *(f"{what} as no vSphere VM: {some_of(nodes, 8)} ({cause})" for (what, cause), nodes in by_cause.items()),
            *(f"{policy}: {text}" for policy, text in self.policy_warnings),
        ]


def connect(options: argparse.Namespace) -> Client:
    try:
        return Client(options.context)
    except KubeError as error:
        raise UnusableError(str(error)) from None


def read_objects(client: Client, options: argparse.Namespace) -> Objects:
    try:
        return list_objects(client, home_of(options))
    except KubeError as error:
        raise UnusableError(str(error)) from None


def read_fleet(objects: Objects, logins: Logins, options: argparse.Namespace, *, try_tags: bool = False) -> Fleet:
    provider = provider_of(options, lambda: [Access(server, "", None, "") for server in logins])
    details = Details.union(machine.details for machine in provider.read_machines(objects, observing=False))

    def read(login: Endpoint | Unknown) -> Inventory | Unknown:
        reading = login if isinstance(login, Unknown) else read_with([login], details, try_tags)
        return Unknown(reading) if isinstance(reading, str) else reading

    with ThreadPoolExecutor(AT_ONCE) as threads:
        readings = dict(zip(logins, threads.map(read, logins.values()), strict=True))
    found = provider.find_machines(objects, lambda access: readings[access.server], observing=False)
    return Fleet(objects, found.machines, found.left_alone, readings, found.policy_warnings)
