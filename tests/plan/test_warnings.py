"""A warning is given where it holds, and nowhere else."""

import pytest

from capv_affinity.api import names
from tests import builders
from tests.builders import CAPI, REQUIRED, apart, policy
from tests.plan.support import (
    host,
    machine,
    only_on,
    plan,
    site,
    template,
    validate,
    workers,
)


@pytest.mark.parametrize(
    "spec",
    [
        {"rollout": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}},
        {"strategy": {"rollingUpdate": {"maxSurge": "0%"}}},
    ],
    ids=["v1beta2", "v1beta1"],
)
def test_an_upgrade_that_does_not_surge_does_not_wait(spec):
    owner = workers(declares=apart())
    assert "The next upgrade waits" in plan([owner, template()]).warnings

    owner["spec"] |= spec

    assert "The pool runs one short during an upgrade" in plan([owner, template()]).warnings


@pytest.mark.parametrize(("racks", "has_a_rule"), [("aab", True), ("aaa", False)])
def test_ha_is_warned_of_only_where_a_rule_ties_the_vm(racks, has_a_rule):
    hosts = (host(f"h{n}", tags={"rack": rack}) for n, rack in enumerate(racks))
    declares = {"group": {"required": [{"topologyKey": "tag.vmware.io/rack"}]}}

    result = plan([workers(declares=declares), template()], site(*hosts, drs="fullyAutomated"))

    assert bool(result.json["rules"]) == ("a mandatory rule ties" in result.warnings) == has_a_rule


def test_a_split_of_the_hosts_is_reported():
    avoided = {"cluster.x-k8s.io/deployment-name": "web"}
    pools = [workers("db", 3, apart(**avoided)), workers("web", 50), template()]

    assert "stricter than declared" in plan(pools, site(drs="fullyAutomated")).warnings


@pytest.mark.parametrize(
    ("declares", "warning"),
    [(apart(app="typo"), "matches no Machine of the input"), (only_on("h1", "h"), "names h, but no host has that")],
)
def test_a_likely_slip_is_pointed_out(declares, warning):
    result = plan([workers(replicas=1, declares=declares), template()])

    assert (result.code, warning in result.warnings) == (0, True)


def test_a_policy_may_not_use_the_shorthand_that_the_apiserver_refuses():
    result = validate([policy("p", {"vmAntiAffinity": {REQUIRED: {"topologyKey": "host"}}})], "-o", "json")

    assert result.code == 1
    assert result.json["problems"][0]["message"] == f"spec.vmAntiAffinity.{REQUIRED}: must be a list in a policy"


def test_the_wrapper_of_pods_is_not_taken_for_vm_affinity():
    result = validate([workers(declares={"affinity": {"podAntiAffinity": {}}})], "-o", "json")

    assert "with nothing around it" in result.json["problems"][0]["message"]


def test_observe_tells_what_enforcing_would_cost_however_the_vms_stand_today():
    machines = [*map(machine, "abc"), policy("p", apart() | {"mode": "Observe"})]

    def warnings(*spare):
        return plan(machines, site(host("h1", "a", "b"), host("h2", "c"), *map(host, spare))).warnings

    assert "no spare host. Once it is enforced: The next upgrade waits" in warnings("h3")
    assert "no spare" not in warnings("h3", "h4")


@pytest.mark.parametrize(
    ("layers", "warning"),
    [
        ([{"mode": "PlaceOnly"}], "Machines share while a host is in maintenance"),
        ([{"maintenance": "Yield"}, policy("p", {"maintenance": "Hold"})], "Yield in place of every Hold is set"),
    ],
)
def test_the_advice_on_maintenance_fits_what_is_declared(layers, warning):
    fields, *policies = layers

    assert warning in plan([workers(declares=apart() | fields), template(), *policies]).warnings


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        (
            {},
            "local disks, so a host cannot be emptied unless evacuation: [Shutdown] or evacuation: [Migrate] with main",
        ),
        ({"maintenance": "Yield"}, "unless evacuation: [Shutdown] or evacuation: [Migrate] is set"),
        ({"maintenance": "Yield", "evacuation": ["Migrate", "Shutdown"]}, "Machines share while a host is in"),
        ({"maintenance": "Yield", "evacuation": ["Shutdown", "Migrate"]}, "A VM is shut down while its host"),
        ({"evacuation": ["Migrate", "Shutdown"]}, "A VM is shut down while its host"),
    ],
)
def test_yield_alone_is_not_advised_for_local_disks(fields, warning):
    hosts = (host(f"h{n}", datastores=[f"local-{n}"]) for n in (1, 2, 3))
    pool = workers(declares=apart() | {"datastores": ["local-*"]} | fields)

    assert warning in plan([pool, template(datastore="local-1")], site(*hosts)).warnings


def test_yield_is_not_advised_for_passthrough_devices():
    device = {"vendorId": 4318, "deviceId": 7864}
    hosts = (host(f"h{n}", pciDevices=[device]) for n in (1, 2, 3))
    result = plan([workers(declares=apart() | {"maintenance": "Yield"}), template(pciDevices=[device])], site(*hosts))

    assert "passthrough devices, so a host cannot be emptied unless evacuation: [Shutdown] is set" in result.warnings


@pytest.mark.parametrize(
    ("fields", "is_idle"),
    [({"evacuation": ["Migrate"]}, True), ({"repair": "Migrate"}, False), ({"rebalance": "Migrate"}, False)],
)
def test_windows_that_limit_no_pool_are_pointed_out(fields, is_idle):
    windows = policy("p", {"disruptionWindows": [{"schedule": "0 2 * * *", "duration": "4h"}]})
    result = plan([workers(declares=fields), workers("other"), template(), windows])

    assert ("disruptionWindows has no effect without repair or rebalance" in result.warnings) == is_idle


def test_an_annotation_that_reaches_no_machine_is_pointed_out():
    result = plan([workers(), template(), builders.obj(CAPI, "Cluster", "prod", declares=apart())])
    assert "Cluster default/prod: the annotation capv-affinity.io/placement has no effect here" in result.warnings


def test_a_declaration_among_the_labels_is_pointed_out():
    result = validate([workers(labels={names.DECLARATION: "vmAntiAffinity: {}"}), template()])
    assert "MachineDeployment default/md: capv-affinity.io/placement has no effect as a label" in result.out


@pytest.mark.parametrize(
    ("drs", "key", "is_warned"),
    [
        ("fullyAutomated", "host", True),
        ("partiallyAutomated", "host", True),
        ("manual", "host", False),
        ("fullyAutomated", "cluster", False),
    ],
)
def test_place_only_is_warned_of_where_drs_may_choose_another_host_at_power_on(drs, key, is_warned):
    manifests = [workers(replicas=1, declares=apart(key) | {"mode": "PlaceOnly"}), template()]

    assert ("DRS may boot a VM on a host other than" in plan(manifests, site(drs=drs)).warnings) == is_warned
