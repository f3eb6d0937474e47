"""A declaration works on whatever owns the Machines. DRS is off, so that only our choice of host can part them."""

import pytest

from tests.e2e.support.builders import (
    HOST_KEY,
    apart,
    compute_cluster,
    control_plane,
    machine,
    machine_deployment,
    machine_set,
)


@pytest.fixture
def site(new_site):
    return new_site(compute_cluster("c1", drs="disabled"))


def test_ownerless_machines_with_equal_declarations_boot_apart(site):
    site.add_cluster()
    for name in ("one", "two", "three"):
        site.apply(*machine(name, site.template(), apart(HOST_KEY)))

    assert len(set(site.booted(3).values())) == 3


def test_a_machine_deployment_boots_apart(site):
    site.add_cluster()
    site.apply(machine_deployment("workers", 3, apart(HOST_KEY)))

    assert len(set(site.booted(3).values())) == 3


def test_a_declaration_in_the_owners_own_metadata_counts_as_well(site):
    site.add_cluster()
    site.apply(machine_set("web", 3, on_owner=apart(HOST_KEY)))

    assert len(set(site.booted(3).values())) == 3


def test_a_kubeadm_control_plane_boots_apart_one_machine_after_another(site):
    site.add_cluster(control_plane="cp")
    site.apply(control_plane("cp", 3, apart(HOST_KEY)))

    site.running(3, ready=True, timeout=240)

    assert len(set(site.booted(3).values())) == 3
