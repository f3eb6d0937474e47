"""`release --remove-rules`: what we made in vCenter. One vCenter's failure does not spare the rules in another."""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Unknown, labels_of
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.trust import shared_from
from capv_affinity.cli.vcenter import settings_from
from capv_affinity.controller.credentials import address_of, endpoint_for
from capv_affinity.controller.release import Report
from capv_affinity.kube.client import Client
from capv_affinity.reconcile.members import access_of
from capv_affinity.reconcile.way_out import Scope
from capv_affinity.reconcile.world import Access
from capv_affinity.rules.model import Change
from capv_affinity.rules.removal import sort_out
from capv_affinity.translate.machines import Machine, read_machines
from capv_affinity.translate.site import find_vm
from capv_affinity.vsphere.connection import Endpoint
from capv_affinity.vsphere.errors import VCenterError
from capv_affinity.vsphere.reader import read_inventory
from capv_affinity.vsphere.rules import edit_rules
from capv_affinity.vsphere.session import Session

_NAMESPACED = (names.CLUSTER, names.MACHINE, names.VSPHERE_CLUSTER, names.VSPHERE_MACHINE, names.VSPHERE_VM)
_GLOBAL = (names.DEPLOYMENT_ZONE, names.FAILURE_DOMAIN)


def remove_rules(client: Client, scope: Scope, options: argparse.Namespace, report: Report) -> None:
    """Neither our CRDs, which may be gone, nor Namespaces are read: one that has opted out still has its rules."""
    lists = [client.list(kind, scope.namespace) for kind in _NAMESPACED] + [client.list(kind) for kind in _GLOBAL]
    objects = Objects.of(obj for items, _ in lists for obj in items)
    machines: dict[str | None, list[Machine]] = defaultdict(list)
    accesses = list(_accesses_of_clusters(objects, scope))
    for machine in read_machines(objects):
        if scope.includes(machine.object):
            machines[address_of(machine.location.server)].append(machine)
            if isinstance(access := access_of(machine), Access):
                accesses.append(access)
            elif machine.vsphere_vm:
                report.failures.append(f"cannot look for the rules of the Machine {machine.key}: {access.message}")

    endpoints = {access: _endpoint(client, access, options) for access in dict.fromkeys(accesses)}
    report.failures.extend(dict.fromkeys(each.reason for each in endpoints.values() if isinstance(each, Unknown)))
    for endpoint in dict.fromkeys(each for each in endpoints.values() if isinstance(each, Endpoint)):
        _Sweep(endpoint, report, dry_run=options.dry_run).run(machines[address_of(endpoint.server)], scope)


class _Sweep:
    def __init__(self, endpoint: Endpoint, report: Report, *, dry_run: bool) -> None:
        self._session, self._report, self._dry_run = Session(endpoint), report, dry_run
        self._where = f"vCenter {endpoint.server}"

    def run(self, machines: Sequence[Machine], scope: Scope) -> None:
        with closing(self._session):
            try:
                inventory = read_inventory(self._session)
            except VCenterError as error:
                self._report.failures.append(f"{self._where}: {error}")
                return
            vms = {vm.id for machine in machines if (vm := find_vm(inventory, machine))}
            homes = {inventory.hosts[host].compute_cluster for vm in vms if (host := inventory.vms[vm].host)}
            for compute_cluster in inventory.compute_clusters.values():
                where = f"{self._where}, {compute_cluster.path}"
                if not compute_cluster.readable and compute_cluster.id in homes:
                    self._report.failures.append(f"{where}: its rules cannot be read")
                ours, shared = sort_out(compute_cluster.rules, vms, void=scope == Scope())
                _add(
                    self._report.warnings,
                    [f"{where}: rule {rule.name} stays, as it has other VMs too" for rule in shared],
                )
                try:
                    if ours and not self._dry_run:
                        edit_rules(self._session, compute_cluster.id, [Change(rule, None) for rule in ours], {})
                except VCenterError as error:
                    self._report.failures.append(f"{where}: {error}")
                else:
                    _add(self._report.changes, [f"{where}: remove the rule {rule.name}" for rule in ours])


def _add(lines: list[str], more: list[str]) -> None:
    """Two logins may see one rule."""
    lines += [line for line in more if line not in lines]


def _accesses_of_clusters(objects: Objects, scope: Scope) -> Iterator[Access]:
    """A Cluster without Machines may still have left a rule behind."""
    for vsphere_cluster in objects.all(names.VSPHERE_CLUSTER):
        access = Access.of(vsphere_cluster)
        if isinstance(access, Access) and scope.cluster in ("", labels_of(vsphere_cluster).get(names.CLUSTER_NAME)):
            yield access


def _endpoint(client: Client, access: Access, options: argparse.Namespace) -> Endpoint | Unknown:
    """With CAPV's credentials, else the user's, which go only to the server that the user named."""
    insecure = options.insecure_skip_vcenter_verification
    endpoint = endpoint_for(client, access, insecure=insecure, shared=shared_from(options))
    if isinstance(endpoint, Unknown):
        with suppress(UnusableError):
            given = Endpoint(*settings_from(options, os.environ))
            if address_of(given.server) == address_of(access.server):
                return given
    return endpoint
