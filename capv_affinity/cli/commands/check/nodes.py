"""Runs the checks of `check --nodes`: the CRDs, the permissions, the Secret, each Node's VM, and each vCenter."""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from capv_affinity.api.conditions import Condition
from capv_affinity.api.objects import Unknown
from capv_affinity.cli.commands.check.kubernetes import check_permissions, crd_trouble
from capv_affinity.cli.commands.check.results import Result, Section, Status
from capv_affinity.cli.commands.check.vcenter import Login, check_vcenter
from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.logins import AT_ONCE
from capv_affinity.cli.nodes.fleet import Fleet, connect, read_fleet, read_objects
from capv_affinity.cli.nodes.settings import home_of, logins_in_secret, own_logins, secret_of, trust_of
from capv_affinity.cli.vcenter import named_servers
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.providers.nodes.credentials import CredentialsError, Logins, read_logins
from capv_affinity.providers.nodes.live import OUR_KINDS, needed_permissions, repair_log
from capv_affinity.terminal.words import counted, some_of
from capv_affinity.vsphere.connection import Endpoint

_ADVICE = "Give its thumbprint in the Secret or with --shared-vcenter SERVER=THUMBPRINT, or give --vcenter-ca-file"


def check_nodes(options: argparse.Namespace) -> list[Section]:
    client, sections = connect(options), list[Section]()
    try:
        client.check()
        if options.only != "vcenter":
            sections.append(("Kubernetes", list(_kubernetes(client, options))))
    except KubeError as error:
        raise UnusableError(str(error)) from None
    if options.only != "kubernetes":
        sections += _vcenters(client, options)
    return sections


def _kubernetes(client: Client, options: argparse.Namespace) -> Iterator[Result]:
    absent, home = {kind for kind in OUR_KINDS if not client.serves(kind)}, home_of(options)
    yield crd_trouble(client, absent) or Result("CRDs", Status.OK, "ours are served, and no others are needed")
    needed = needed_permissions(home, secret_of(options), observing=options.observe)
    yield check_permissions(client, (each for each in needed if each.kind not in absent), options.service_account)
    try:
        if not options.observe and not client.get(repair_log(home)):
            yield Result("repairs", Status.WARNING, f"{repair_log(home)} does not exist, so no VM can be migrated")
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise


def _vcenters(client: Client, options: argparse.Namespace) -> list[Section]:
    logins, results = _logins(client, options)
    if not logins:
        return [("Credentials", results)]
    fleet = read_fleet(read_objects(client, options), logins, options)
    adopting = not any(machine.governed for machine in fleet.machines)
    to_check = [
        Login(login, fleet.machines_in(server), None, adopting, _ADVICE, has_new_vms=False)
        for server, login in logins.items()
        if isinstance(login, Endpoint)
    ]
    with ThreadPoolExecutor(AT_ONCE) as threads:
        vcenters = list(threads.map(lambda login: check_vcenter(login, observing=options.observe), to_check))
    sections = [("Credentials", results), *vcenters, ("Nodes", list(_nodes(fleet)))]
    return [section for section in sections if section[1]]


def _logins(client: Client, options: argparse.Namespace) -> tuple[Logins, list[Result]]:
    """Return the controller's logins. If they cannot be had, or `--server` asks for others, return the user's."""
    secret, has_own = secret_of(options), bool(named_servers(options, os.environ))
    warnings = list[str]()
    try:
        read_logins(client, secret, trust_of(options), warnings.append)
    except (CredentialsError, KubeError) as error:
        is_needed = options.vcenter_secret or options.only != "vcenter" or not has_own
        advice = "" if options.vcenter_secret else "; --vcenter-secret names another Secret"
        failed = [Result("Secret", Status.FAILED, f"{error}{advice}")] if is_needed else []
        return own_logins(options) if has_own else {}, failed
    if options.server and not options.vcenter_secret:
        return own_logins(options), []
    logins = logins_in_secret(client, options, {})  # The controller's Pod has none of this shell's variables.
    if options.thumbprint:
        warnings.append("the controller has no --thumbprint; put it in the Secret, or use --shared-vcenter")
    failed = [Result("Secret", Status.FAILED, login.reason) for login in logins.values() if isinstance(login, Unknown)]
    results = failed or [Result("Secret", Status.OK, f"{secret} has a login for {some_of([*logins], 6)}")]
    return logins, [*results, *(Result("Secret", Status.WARNING, text) for text in warnings)]


def _nodes(fleet: Fleet) -> Iterator[Result]:
    unfound = defaultdict(list)
    for machine in fleet.machines:
        if problem := machine.access if isinstance(machine.access, Condition) else machine.vm_lookup.problem:
            unfound[problem.message].append(machine.name)
    for message, nodes in unfound.items():
        yield Result("VMs", Status.FAILED, f"{some_of(nodes, 6)}: {message}", tuple(nodes))
    if not fleet.machines:
        yield Result("VMs", Status.FAILED, "no Node is a VM in these vCenters")
    elif not unfound:
        yield Result("VMs", Status.OK, f"found for {counted(len(fleet.machines), 'Node')}")
    yield from (Result("Nodes", Status.WARNING, text) for text in fleet.warnings())
