"""`capv-affinity release --nodes` removes what `run --nodes` has written. If one part fails, the rest is still done."""

import argparse
import time
from http import HTTPStatus

from capv_affinity.api import names
from capv_affinity.api.objects import Objects, Ref, namespace_of, owner_of
from capv_affinity.cli.commands.release.rules import Sweep
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.nodes.fleet import connect, read_fleet, read_objects
from capv_affinity.cli.nodes.settings import home_of, logins_of
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.lease import seems_held
from capv_affinity.model.actions import Verb, Write
from capv_affinity.providers.capv.release_job import Report
from capv_affinity.providers.nodes.provider import NodeProvider
from capv_affinity.providers.nodes.release import leftovers
from capv_affinity.terminal.words import some_of
from capv_affinity.vsphere.connection import Endpoint


def release_nodes(options: argparse.Namespace) -> Report:
    client, report, home = connect(options), Report(), home_of(options)
    deadline = time.monotonic() + (options.wait or 0)
    while (is_running := _controller_leads(client, home)) and time.monotonic() < deadline:
        time.sleep(1)
    if is_running:
        report.warnings.append(
            f"the controller still runs in {home}, and will write all this again; stop it, and run this again"
        )
    objects = read_objects(client, options)
    if options.remove_rules:
        try:
            _remove_rules(client, objects, options, report)
        except UnusableError as error:
            report.failures.append(f"cannot remove the rules: {error}")
    for write in leftovers(objects):
        try:
            if not options.dry_run:
                _send(client, write)
        except KubeError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                report.failures.append(f"{write.ref}: cannot {write.why}: {error}")
        else:
            report.changes.append(f"{write.ref}: {write.why}")
    report.warnings.extend(
        f"the namespace {other} has Placements of Nodes; run this again with -n {other}"
        for other in sorted(_namespaces_with_placements(client) - {home})
    )
    return report


def _remove_rules(client: Client, objects: Objects, options: argparse.Namespace, report: Report) -> None:
    # Without the policies, tags are not needed, and a VM counts as found even while another vCenter is down.
    objects = Objects({kind: found for kind, found in objects.known.items() if kind != names.GLOBAL_POLICY})
    logins = logins_of(client, options)
    fleet = read_fleet(objects, logins, options)
    report.failures.extend(fleet.failures)
    if lost := [each.name for each in fleet.machines if each.vm_lookup.problem and not each.vm_lookup.candidates]:
        report.warnings.append(f"no VM was found for {some_of(lost, 6)}; if it is in another vCenter, its rules stay")
    sweep = Sweep(report, dry_run=options.dry_run, void=True, mark=NodeProvider.rule_mark)
    for server in fleet.inventories:
        login = logins[server]
        assert isinstance(login, Endpoint), "its vCenter has been read"
        sweep.with_any([login], fleet.machines_in(server))


def _send(client: Client, write: Write) -> None:
    if write.verb is Verb.DELETE:
        client.delete(write.ref, {"uid": write.body["metadata"]["uid"]})
    else:
        client.patch(write.ref, write.body)


def _controller_leads(client: Client, home: str) -> bool:
    """This is only a hint, so errors give False."""
    try:
        return seems_held(client.get(Ref(names.LEASE, home, names.LEASE_NAME)) or {})
    except KubeError:
        return False


def _namespaces_with_placements(client: Client) -> set[str]:
    """This is only a hint too, for someone who has forgotten -n."""
    try:
        placements, _ = client.list(names.PLACEMENT)
    except KubeError:
        return set()
    return {namespace_of(each) for each in placements if owner_of(each, names.NODE)}
