"""A declaration works on whatever owns the Machines. DRS is off, so that only our choice of host can part them."""

import pytest

from tests.e2e.support.builders import (
    HOST_KEY,
    apart,
    control_plane,
    machine,
    machine_deployment,
    machine_set,
)

pytestmark = pytest.mark.overlap


def test_ownerless_machines_with_equal_declarations_boot_apart(new_site):
    site = new_site.with_cluster(drs="disabled")
    for name in ("one", "two", "three"):
        site.apply(*machine(name, site.template(), apart(HOST_KEY)))

    assert len(set(site.booted(3).values())) == 3


def test_a_machine_deployment_boots_apart(new_site):
    site = new_site.with_cluster(drs="disabled")
    site.apply(machine_deployment("workers", 3, apart(HOST_KEY)))

    assert len(set(site.booted(3).values())) == 3


def test_a_declaration_in_the_owners_own_metadata_counts_as_well(new_site):
    site = new_site.with_cluster(drs="disabled")
    site.apply(machine_set("web", 3, on_owner=apart(HOST_KEY)))

    assert len(set(site.booted(3).values())) == 3


@pytest.mark.overlap(slow=True)
def test_a_kubeadm_control_plane_boots_apart_one_machine_after_another(new_site):
    site = new_site.with_cluster(drs="disabled", control_plane="cp")
    site.apply(control_plane("cp", 3, apart(HOST_KEY)))

    site.running(3, ready=True, timeout=480)

    assert len(set(site.booted(3).values())) == 3
