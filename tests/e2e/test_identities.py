"""Credentials that tenants share, beside CAPV's own use of them."""

import pytest

from sandboxlib.objects import CAPV, cluster_objects, manifest
from tests.e2e.support.builders import CLUSTER
from tests.e2e.support.trouble import ends_well, fragile_site, pool, second_vcenter

pytestmark = pytest.mark.overlap


def add_cluster(site, identity_ref, template=None):
    _, bootstrap, vsphere_cluster, cluster = cluster_objects(site.name, CLUSTER, site.sandbox.vcsim)
    del vsphere_cluster["spec"]["identityRef"]
    vsphere_cluster["spec"] |= {"identityRef": identity_ref} if identity_ref else {}
    site.apply(bootstrap, template or site.template(), vsphere_cluster, cluster)


def new_identity(site):
    """For the namespaces that have the label `identity` with the site's name."""
    kube, login = site.sandbox.kube, {"username": site.user, "password": site.sandbox.vcsim.password}
    spec = {"secretName": site.name, "allowedNamespaces": {"selector": {"matchLabels": {"identity": site.name}}}}
    kube.apply(manifest("v1", "Secret", "capv-system", site.name, stringData=login))
    kube.apply(manifest(CAPV, "VSphereClusterIdentity", None, site.name, spec=spec))
    return {"kind": "VSphereClusterIdentity", "name": site.name}


def allow(site, identity):
    site.patch("Namespace", site.name, {"metadata": {"labels": {"identity": identity["name"]}}})


def test_an_identity_serves_a_namespace_only_once_it_allows_it(new_site):
    site = fragile_site(new_site, cluster=False)
    identity = new_identity(site)
    add_cluster(site, identity)
    site.apply(pool(2))
    site.waiting(f"does not allow the namespace {site.name}")
    assert site.sandbox.vcsim.calls(site.user).logins == 0

    allow(site, identity)

    ends_well(site, 2)


@pytest.mark.long
def test_the_managers_credentials_go_to_the_operators_vcenter_and_to_no_other(new_site):
    site = fragile_site(new_site, cluster=False)
    add_cluster(site, None)
    site.apply(pool(2))
    ends_well(site, 2)

    with second_vcenter(site, site.sandbox.vcsim.password) as (far, _):
        site.apply(pool(1, "far", template="far"))

        site.waiting(f"--shared-vcenter; '{far.server}' is not one of them")
        assert not far.calls().methods


@pytest.mark.long
def test_tenants_with_one_login_and_the_same_names_keep_their_own_rules(new_site):
    first, second = (fragile_site(new_site, cluster=False) for _ in range(2))
    identity = new_identity(first)
    for site in (first, second):
        allow(site, identity)
        add_cluster(site, identity, first.template())  # the same compute cluster, too
        site.apply(pool(2))
    first.booted(4)
    rules = {rule.vms: rule for rule in first.vcenter.rules()}
    assert set(rules) == {frozenset(site.names("Machine")) for site in (first, second)}

    second.delete("MachineSet", "web")

    kept = [rules[frozenset(first.names("Machine"))]]
    first.eventually("only the first tenant's rule to be left", lambda: first.vcenter.rules() == kept)
