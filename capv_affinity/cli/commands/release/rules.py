"""Removes our DRS rules for `release --remove-rules`. If one vCenter fails, the others are still cleaned up."""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from capv_affinity.api.objects import Unknown
from capv_affinity.cli.logins import endpoints_for
from capv_affinity.kube.client import Client
from capv_affinity.model.machine import Machine
from capv_affinity.model.sessions import Access
from capv_affinity.providers.capv.live import list_for_rule_removal
from capv_affinity.providers.capv.reader import read_machines
from capv_affinity.providers.capv.release import Selection
from capv_affinity.providers.capv.release_job import Report
from capv_affinity.reconcile.observation import find_vm
from capv_affinity.rules.model import Change
from capv_affinity.rules.removal import sort_out
from capv_affinity.vsphere.connection import Endpoint, address_of
from capv_affinity.vsphere.errors import VCenterError
from capv_affinity.vsphere.reader import read_inventory
from capv_affinity.vsphere.rules import edit_rules
from capv_affinity.vsphere.session import Session


def remove_rules(client: Client, selection: Selection, options: argparse.Namespace, report: Report) -> None:
    machines: dict[str | None, list[Machine]] = defaultdict(list)
    objects, accesses = list_for_rule_removal(client, selection.namespace, selection.cluster)
    for machine in read_machines(objects):
        if selection.includes(machine.name, machine.identity.cluster):
            machines[address_of(machine.location.server)].append(machine)
            if isinstance(access := machine.access, Access):
                accesses.append(access)
            elif machine.vm_object:
                report.failures.append(f"cannot look for the rules of the Machine {machine.key}: {access.message}")

    logins = [endpoints_for(client, access, options) for access in dict.fromkeys(accesses)]
    _add(report.failures, (each.reason for each in logins if isinstance(each, Unknown)))
    sweep = Sweep(report, dry_run=options.dry_run, void=selection == Selection())
    for endpoints in dict.fromkeys(tuple(each) for each in logins if not isinstance(each, Unknown)):
        sweep.with_any(endpoints, machines[address_of(endpoints[0].server)])


@dataclass(frozen=True)
class Sweep:
    report: Report
    dry_run: bool
    void: bool
    mark: str = ""
    """Only the rules of the provider with this mark are removed."""

    def with_any(self, endpoints: Sequence[Endpoint], machines: Sequence[Machine]) -> None:
        """Remove the rules, trying each login in turn until one succeeds."""
        failures: list[str] = []
        for endpoint in endpoints:
            with closing(Session(endpoint)) as session:
                causes = list(self._remove(session, f"vCenter {endpoint.server}", machines))
            if not causes:
                return
            failures += causes
        _add(self.report.failures, failures)

    def _remove(self, session: Session, vcenter: str, machines: Sequence[Machine]) -> Iterator[str]:
        """Remove the rules through one session, and yield a message for each failure."""
        try:
            inventory = read_inventory(session)
        except VCenterError as error:
            yield f"{vcenter}: {error}"
            return
        vms = {vm.id: vm for machine in machines if (vm := find_vm(inventory, machine))}
        ids = set(vms).union(*(machine.vm_lookup.candidates for machine in machines))
        hosts = {vm.host for vm in vms.values()}
        homes = {host.compute_cluster for host in inventory.hosts.values() if host.id in hosts}
        for compute_cluster in inventory.compute_clusters.values():
            where = f"{vcenter}, {compute_cluster.path}"
            if not compute_cluster.readable and compute_cluster.id in homes:
                yield f"{where}: its rules cannot be read"
            ours, mixed = sort_out(compute_cluster.rules, ids, void=self.void, mark=self.mark)
            _add(self.report.warnings, (f"{where}: {rule.name} stays, as it has other VMs too" for rule in mixed))
            try:
                if ours and not self.dry_run:
                    edit_rules(session, compute_cluster.id, [Change(rule, None) for rule in ours], {})
            except VCenterError as error:
                yield f"{where}: {error}"
            else:
                _add(self.report.changes, (f"{where}: remove the rule {rule.name}" for rule in ours))


def _add(lines: list[str], more: Iterable[str]) -> None:
    """Append the lines that are new. Two logins may report the same rule or the same error."""
    lines += [line for line in dict.fromkeys(more) if line not in lines]
