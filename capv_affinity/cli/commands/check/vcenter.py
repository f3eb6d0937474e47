"""Runs the vCenter checks of `check` for one login."""

from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import closing, suppress
from typing import NamedTuple

from capv_affinity.api.topology import TAG_PREFIX
from capv_affinity.cli.commands.check.results import Result, Section, Status, lack
from capv_affinity.inventory.model import Details, Entity, Inventory
from capv_affinity.model.location import Location
from capv_affinity.model.machine import Machine
from capv_affinity.reports.privileges import Needs, Privilege, needs_of
from capv_affinity.terminal.words import counted, some_of
from capv_affinity.vsphere.connection import Endpoint, presented_thumbprint
from capv_affinity.vsphere.errors import CertificateError, UntrustedError, VCenterError
from capv_affinity.vsphere.privileges import lacking_on
from capv_affinity.vsphere.reader import read_inventory
from capv_affinity.vsphere.session import Session

_MOST_NAMES = 6
_WITHOUT_RULES = ". If it cannot be granted, as in a managed cloud, declare mode: PlaceOnly"
_HIDDEN_TAGS = "vCenter hides a tag from a user who lacks a global permission, or one on that tag"


class Login(NamedTuple):
    endpoint: Endpoint
    machines: Sequence[Machine]
    planned: Location | None
    """Where the user says that VMs will go."""
    adopting: bool
    """Whether Machines that are not governed count as if they were."""
    advice: str = "Set spec.thumbprint on the VSphereCluster, or give --thumbprint or --vcenter-ca-file"
    """How to trust the vCenter's certificate."""
    has_new_vms: bool = True
    """Whether VMs that do not exist yet will be placed."""


def check_vcenter(login: Login, *, observing: bool) -> Section:
    endpoint, results = login.endpoint, []
    with closing(Session(endpoint)) as session:
        try:
            policies = Details.union(machine.details for machine in login.machines).storage_policies
            inventory = read_inventory(session, Details(tags=True, storage_policies=policies))
            results += [_certificate(endpoint), _connection(session, inventory), _tags(inventory, login.machines)]
            results += _storage_policies(session, inventory, policies or frozenset())
            needs = needs_of(inventory, login.machines, login.planned, adopting=login.adopting)
            results += (Result("inventory", lack(in_use=use), text) for text, use in needs.unresolved.items())
            if not observing and (login.machines or login.has_new_vms):
                results += _privileges(session, needs)
        except CertificateError as error:
            results.append(Result("certificate", Status.UNUSABLE, _distrust(endpoint, error, login.advice)))
        except VCenterError as error:
            results.append(Result("connection", Status.UNUSABLE, str(error)))
    return f"vCenter {endpoint.server}, as {endpoint.username}", results


def _certificate(endpoint: Endpoint) -> Result:
    if endpoint.thumbprint:
        return Result("certificate", Status.OK, "it has the thumbprint that is given")
    if endpoint.insecure and not endpoint.ca_bundle:
        message = f"it is not verified; its thumbprint is {presented_thumbprint(endpoint)}"
        return Result("certificate", Status.WARNING, message)
    authorities = endpoint.ca_bundle or "the system's certificate authorities"
    return Result("certificate", Status.OK, f"it is verified by {authorities}")


def _distrust(endpoint: Endpoint, error: CertificateError, advice: str) -> str:
    if not isinstance(error, UntrustedError):
        return str(error)
    shown = ""
    with suppress(VCenterError):
        shown = f"; it has the thumbprint {presented_thumbprint(endpoint)}, which you can compare with vCenter's own"
    return f"{error.cause}{shown}. {advice}"


def _connection(session: Session, inventory: Inventory) -> Result:
    about = session.content.about
    if about.apiType != "VirtualCenter":
        return Result("connection", Status.FAILED, f"this is {about.fullName}, not a vCenter")
    sees = f"{counted(len(inventory.hosts), 'host')} and {counted(len(inventory.vms), 'VM')}"
    return Result("connection", Status.OK if inventory.hosts else Status.FAILED, f"{about.fullName}; it shows {sees}")


def _tags(inventory: Inventory, machines: Sequence[Machine]) -> Result:
    if not inventory.has_tags:
        message = f"they cannot be read, and the zone and tag topology keys need them: {inventory.tag_error}"
        return Result("tags", lack(in_use=any(machine.details.tags for machine in machines)), message)
    tagged = (*inventory.hosts.values(), *inventory.compute_clusters.values(), *inventory.datacenters.values())
    seen = {TAG_PREFIX + category for entity in tagged for category in entity.tags}
    keys = (key for m in machines for key in (*m.effective_policy.reported_keys, *m.declared.node_label_keys))
    used = {key for key in keys if key.startswith(TAG_PREFIX)}
    if unseen := tuple(sorted(used - seen)):
        message = f"no host has a tag for {some_of(unseen, _MOST_NAMES)}. {_HIDDEN_TAGS}"
        required = {key for machine in machines for key in _keys_that_a_host_needs(machine)}
        return Result("tags", lack(in_use=not required.isdisjoint(unseen)), message, unseen)
    if not seen:
        return Result("tags", Status.WARNING, f"they can be listed, but none is seen. {_HIDDEN_TAGS}")
    hosts = sum(bool(host.tags) for host in inventory.hosts.values())
    return Result("tags", Status.OK, f"they can be read, and are seen on {counted(hosts, 'host')}")


def _keys_that_a_host_needs(machine: Machine) -> Iterator[str]:
    constraints = machine.constraints
    yield from (term.key for term in constraints.required_terms())
    requirements = (each for terms in constraints.host_terms for selector in terms.selectors for each in selector)
    yield from (key for key, operator, _ in requirements if operator not in ("NotIn", "DoesNotExist"))


def _storage_policies(session: Session, inventory: Inventory, used: Set[str]) -> Iterator[Result]:
    if unknown := tuple(sorted(used - inventory.storage_policies.keys())):
        cause = session.storage_policies.error or "vCenter does not list them for this user"
        message = f"{some_of(unknown, _MOST_NAMES)} cannot be read, so any datastore is taken to satisfy them: {cause}"
        yield Result("storage policies", Status.WARNING, message, unknown)
    elif used:
        yield Result("storage policies", Status.OK, f"the datastores of {some_of(sorted(used), _MOST_NAMES)} are known")


def _privileges(session: Session, needs: Needs) -> Iterator[Result]:
    for privilege in Privilege:
        targets = needs.targets[privilege].values()
        if not targets:
            continue
        missing = lacking_on(session, privilege.value, targets)
        if not missing:
            yield Result(privilege, Status.OK, f"held on {some_of(_outermost(targets), _MOST_NAMES)}")
            continue
        where = _outermost(missing)
        message = f"missing on {some_of(where, _MOST_NAMES)}; needed to {privilege.purpose}"
        message += _WITHOUT_RULES if privilege is Privilege.EDIT_CLUSTER else ""
        in_use = any((privilege, target.id) in needs.in_use for target in missing)
        yield Result(privilege, lack(in_use=in_use), message, where)


def _outermost(targets: Iterable[Entity]) -> tuple[str, ...]:
    """Return the paths whose parent is not also a target. A VM inherits the permissions of its folder."""
    paths = {target.path for target in targets}
    return tuple(sorted(path for path in paths if path.rpartition("/")[0] not in paths))
