"""Which vCenter privileges a fleet needs, and where."""

from dataclasses import replace

import pytest

from capv_affinity.api.objects import Objects
from capv_affinity.inventory.model import Drs, Folder
from capv_affinity.providers.capv.reader import read_machines
from capv_affinity.reports.privileges import Privilege, needs_of
from tests import builders as b

HOSTS = [*b.hosts(2), b.host("far", "c2"), b.host("island", datastores=frozenset({"local"}))]
FOLDERS = {path: Folder(id=path, path=path, datacenter="dc") for path in ("/dc/vm", "/dc/vm/k8s")}
INVENTORY = replace(b.inventory(HOSTS, [b.compute_cluster("c1", drs=Drs.FULLY_AUTOMATED)]), folders=FOLDERS)
BASICS = {
    (Privilege.COLD_MIGRATE, "/dc/vm"),
    (Privilege.EDIT_CLUSTER, "c1"),
}


def needs(declares, adopting=False, **spec):
    machines = read_machines(Objects.of([*b.cluster(), *b.machine("a", declares, **spec)]))
    return needs_of(INVENTORY, machines, None, adopting=adopting)


@pytest.mark.parametrize(
    ("declares", "more"),
    [
        (b.apart(), set()),
        (b.apart("cluster"), {(Privilege.ASSIGN_TO_POOL, on) for on in ("/dc/vm", "c1/Resources", "c2/Resources")}),
        (b.apart() | {"repair": "Replace"}, set()),
        (b.apart() | {"repair": "Migrate"}, {(Privilege.HOT_MIGRATE, "/dc/vm")}),
        (b.apart() | {"maintenance": "Yield"}, {(Privilege.HOT_MIGRATE, "/dc/vm")}),
        (b.apart() | {"evacuation": ["Migrate"]}, {(Privilege.HOT_MIGRATE, "/dc/vm")}),
        (b.apart() | {"evacuation": ["Shutdown", "Replace"]}, {(Privilege.POWER_OFF, "/dc/vm")}),
        (b.apart() | {"datastores": ["loc*"]}, {(Privilege.ALLOCATE_SPACE, "local")}),
    ],
)
def test_a_declaration_needs_what_it_uses_wherever_its_machine_could_go(declares, more):
    assert needs(declares).in_use == BASICS | more


@pytest.mark.parametrize("declares", [None, b.apart() | {"mode": "Observe"}])
def test_a_machine_that_we_do_not_place_needs_nothing_unless_it_is_about_to_be_adopted(declares):
    assert (needs(declares).in_use, needs(declares, adopting=True).in_use) == (set(), BASICS)


@pytest.mark.parametrize("folder", ["k8s", "./vm/k8s", "vm/k8s", "/dc/vm/k8s"])
def test_the_folder_is_found_however_it_is_written(folder):
    assert list(needs(b.apart(), folder=folder).targets[Privilege.COLD_MIGRATE]) == ["/dc/vm/k8s"]


def test_what_cannot_be_seen_is_named():
    ((text, in_use),) = needs(b.apart(), resourcePool="hidden").unresolved.items()

    assert (text.startswith("resource pool 'hidden' was not found"), in_use) == (True, True)


def test_an_encrypted_vm_takes_one_more_privilege_to_move():
    assert needs(b.apart(), cryptoKeyID="key").in_use == BASICS | {(Privilege.MIGRATE_ENCRYPTED, "/dc/vm")}
