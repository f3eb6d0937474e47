"""Gathers what `audit --nodes` and `explain --nodes` print."""

import argparse
from dataclasses import replace

from capv_affinity.api import names
from capv_affinity.api.conditions import Condition
from capv_affinity.api.model import nearest
from capv_affinity.api.objects import Objects, labels_of
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.logins import tag_warnings
from capv_affinity.cli.nodes.fleet import Fleet, connect, read_fleet, read_objects
from capv_affinity.cli.nodes.settings import logins_of
from capv_affinity.providers.nodes.suggestion import suggest_policies
from capv_affinity.reports.audit import Audit, Problem, Scope, make_audit
from capv_affinity.reports.explanation import Explanation, NoSuchMachineError, explain_machine, machine_named


def audit_nodes(options: argparse.Namespace, keys: tuple[str, ...]) -> tuple[Audit, bool]:
    """Return the audit, and whether a vCenter is missing from it."""
    fleet = _read(options, try_tags=True)
    others_work = len(fleet.failures) < len(fleet.readings)
    if fleet.failures and not (options.keep_going and others_work):
        advice = ". --keep-going reports on the other vCenters" if others_work else ""
        raise UnusableError("; ".join(fleet.failures) + advice)
    if not fleet.machines:  # Otherwise the wrong vCenter or kubeconfig would pass a CI check.
        servers = ", ".join(fleet.readings)
        raise UnusableError(f"no Node of this cluster is a VM in vCenter {servers}; check the context and the server")
    snapshots = fleet.snapshots()
    unread = [Problem(each, each.access.message) for each in fleet.machines if isinstance(each.access, Condition)]
    warnings = [*fleet.warnings(), *fleet.failures, *tag_warnings(snapshots, keys)]
    audit = make_audit(snapshots, unread, warnings, Scope(keys, noun=names.NODE.name), fleet.left_alone)
    return replace(audit, suggestion=suggest_policies(audit, fleet.objects)), bool(fleet.failures)


def explain_node(options: argparse.Namespace) -> Explanation:
    fleet, name = (
        _read(options, try_tags=False),
        options.machine.removeprefix("node/"),
    )  # as `kubectl get -o name` has it
    try:
        machine = machine_named([*fleet.machines, *fleet.left_alone], name, "", names.NODE.name)
    except NoSuchMachineError as error:
        raise UnusableError(str(error)) from None
    if machine in fleet.left_alone:
        raise UnusableError(f"{machine.title} is left alone as no vSphere VM: {fleet.left_alone[machine]}")
    if isinstance(machine.access, Condition):
        raise UnusableError(machine.access.message)
    (snapshot,) = (each for each in fleet.snapshots() if each.session.server == machine.access.server)
    warnings = replace(fleet, left_alone={}, policy_warnings=()).warnings()
    return replace(explain_machine(snapshot, machine), warnings=[*warnings, *fleet.failures])


def _read(options: argparse.Namespace, *, try_tags: bool) -> Fleet:
    client = connect(options)
    objects = read_objects(client, options)
    _require_pool_label(objects, options.pool_label)
    return read_fleet(objects, logins_of(client, options), options, try_tags=try_tags)


def _require_pool_label(objects: Objects, label: str | None) -> None:
    known = {name for node in objects.all(names.NODE) for name in labels_of(node)}
    if label and label not in known:
        meant = nearest(label, known)
        raise UnusableError(
            f"--pool-label: no Node has the label {label}" + (f"; did you mean {meant}?" if meant else "")
        )
