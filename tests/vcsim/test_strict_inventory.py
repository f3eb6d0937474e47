"""An Inventory becomes a datacenter, and a later one adds to it."""

import base64
import http.client
import json
import ssl
from contextlib import closing

import pytest
from pyVmomi import vim, vmodl

from sandboxlib.vcsim import ControlError

GIB = 2**30


def names(objects):
    return sorted(each.name for each in objects)


def tags_of(vcsim, entity):
    tls = ssl.create_default_context(cadata=vcsim.certificate)
    headers = {"Authorization": "Basic " + base64.b64encode(f"{vcsim.username}:{vcsim.password}".encode()).decode()}
    with closing(http.client.HTTPSConnection(vcsim.host, vcsim.port, context=tls, timeout=30)) as connection:

        def ask(verb, path, body=None):
            connection.request(verb, f"/rest/com/vmware/cis/{path}", json.dumps(body), headers)
            return json.load(connection.getresponse())["value"]

        headers = {"vmware-api-session-id": ask("POST", "session")}
        subject = {"object_id": {"type": entity._wsdlName, "id": entity._moId}}
        ids = ask("POST", "tagging/tag-association?~action=list-attached-tags", subject) or []
        tags = [ask("GET", f"tagging/tag/id:{each}") for each in ids]
        return {ask("GET", f"tagging/category/id:{tag['category_id']}")["name"]: tag["name"] for tag in tags}


def test_each_host_has_its_own_size(site):
    sizes = [{"name": "big", "cpus": 96, "memory": "1.5Ti"}, {"name": "small", "cpus": 4, "memory": "16Gi"}]
    dc = site({"name": "c1", "hosts": sizes})

    for name, size in (("big", (96, 1536 * GIB)), ("small", (4, 16 * GIB))):
        summary, hardware = dc.host(name).summary.hardware, dc.host(name).hardware
        assert (
            (summary.numCpuThreads, summary.memorySize) == (hardware.cpuInfo.numCpuThreads, hardware.memorySize) == size
        )
    assert dc.cluster().summary.numCpuThreads == 100


@pytest.mark.parametrize(
    ("state", "runtime"),
    [
        ("connected", ("connected", "poweredOn", False)),
        ("maintenance", ("connected", "poweredOn", True)),
        ("standby", ("connected", "standBy", False)),
        ("disconnected", ("disconnected", "unknown", False)),
    ],
)
def test_a_hosts_state_shows_in_its_runtime_and_its_summary(site, state, runtime):
    host = site({"name": "c1", "hosts": [{"name": "esx-1", "state": state}]}).host("esx-1")

    for found in (host.runtime, host.summary.runtime):
        assert (found.connectionState, found.powerState, found.inMaintenanceMode) == runtime


def test_a_host_reaches_what_it_lists_or_else_everything(site):
    hosts = [{"name": "open"}, {"name": "narrow", "datastores": ["local"], "networks": ["dmz"]}]
    dc = site({"name": "c1", "hosts": hosts}, datastores=[{"name": "vsan", "free": "20Ti"}])
    wide, narrow = dc.host("open"), dc.host("narrow")

    assert (names(wide.datastore), names(wide.network)) == (["local", "shared", "vsan"], ["VM Network", "dmz"])
    assert (names(narrow.datastore), names(narrow.network)) == (["local"], ["dmz"])
    assert [mount.key for mount in dc.datastore("vsan").host] == [wide]
    assert dc.datastore("vsan").summary.freeSpace == 20 * 1024 * GIB


def test_listed_vms_run_on_their_host_and_use_its_memory(site):
    vms = [{"name": "db-1", "cpus": 8, "memory": "64Gi"}]
    dc = site({"name": "c1", "hosts": [{"name": "esx-1"}, {"name": "esx-2", "vms": vms, "state": "maintenance"}]})
    (vm,) = dc.host("esx-2").vm

    assert (vm.name, vm.runtime.powerState, vm.config.hardware.numCPU) == ("db-1", "poweredOn", 8)
    assert dc.pool().vm == [vm]
    assert dc.host("esx-2").summary.quickStats.overallMemoryUsage == 64 * 1024


def test_a_standalone_host_has_a_plain_compute_resource_that_takes_vms(site):
    dc = site({"name": "alone", "standalone": True, "hosts": [{"name": "esx-1"}]})
    vm = dc.clone("a")
    dc.power_on(vm)

    assert type(dc.cluster()) is vim.ComputeResource
    assert (dc.host_of(vm), dc.events("VmPoweredOnEvent")[0].computeResource.name) == ("esx-1", "alone")


def test_a_host_offers_its_pci_devices_and_vgpu_profiles(site):
    gpu = {"name": "gpu", "pciDevices": [{"vendorId": 4318, "deviceId": 7864}], "vgpuProfiles": ["grid_t4-4q"]}
    dc = site({"name": "c1", "hosts": [gpu, {"name": "plain"}]})
    config = dc.host("gpu").config
    (device,), (passthrough,) = dc.host("gpu").hardware.pciDevice, config.pciPassthruInfo

    assert (device.vendorId, device.deviceId) == (4318, 7864)
    assert (passthrough.id, passthrough.passthruEnabled, passthrough.passthruActive) == (device.id, True, True)
    assert list(config.sharedPassthruGpuTypes) == ["grid_t4-4q"]
    assert dc.host("plain").hardware.pciDevice == []


def test_tags_are_attached_and_follow_a_later_inventory(site, vcsim):
    hosts = [{"name": "esx-1", "tags": {"rack": "a", "row": "1"}}]
    dc = site({"name": "c1", "datacenterTags": {"k8s-region": "r"}, "tags": {"k8s-zone": "z"}, "hosts": hosts})
    assert tags_of(vcsim, dc.host("esx-1")) == {"rack": "a", "row": "1"}

    dc.apply({"name": "c1", "hosts": [{"name": "esx-1", "tags": {"rack": "b"}}]})

    found = [tags_of(vcsim, each) for each in (dc.datacenter, dc.cluster(), dc.host("esx-1"))]
    assert found == [{"k8s-region": "r"}, {"k8s-zone": "z"}, {"rack": "b"}]


def test_the_same_inventory_twice_adds_nothing(site):
    hosts = [{"name": "esx-1", "vms": [{"name": "prod/db"}]}]
    cluster = {"name": "c1", "hosts": hosts, "hostGroups": {"g": ["esx-1"]}, "resourcePools": ["a/b"]}
    dc = site(cluster)

    dc.apply(cluster)

    assert names(dc.datacenter.vmFolder.childEntity) == ["prod%2fdb", "template"]
    assert (names(dc.cluster().host), names(dc.pool().resourcePool)) == (["esx-1"], ["a"])
    assert [names(group.host) for group in dc.cluster().configurationEx.group] == [["esx-1"]]


def test_adding_a_host_leaves_the_clusters_drs_and_rules(site):
    dc = site({"name": "c1", "drs": "manual", "hosts": [{"name": "esx-1"}]})
    dc.add_rule("r", [dc.clone("a"), dc.clone("b")])

    dc.apply({"name": "c1", "hosts": [{"name": "esx-2"}]})

    drs = dc.cluster().configurationEx.drsConfig
    assert (names(dc.cluster().host), list(dc.rules())) == (["esx-1", "esx-2"], ["r"])
    assert (drs.enabled, drs.defaultVmBehavior) == (True, "manual")


@pytest.mark.parametrize(
    ("cluster", "complaint"),
    [
        ({"drs": "on"}, "drs cannot be"),
        ({"hots": []}, "unknown field"),
        ({"hosts": [{"name": "h", "memory": "lots"}]}, "not a quantity"),
        ({"hosts": [{"name": "h", "state": "off"}]}, "state cannot be"),
        ({"hostGroups": {"g": ["ghost"]}}, "no host ghost"),
        ({"standalone": True}, "exactly one host"),
    ],
)
def test_a_bad_inventory_is_refused_with_the_cause(site, cluster, complaint):
    with pytest.raises(ControlError, match=complaint):
        site({"name": "c1", **cluster})


@pytest.mark.parametrize(
    ("change", "path"),
    [
        pytest.param(lambda dc, vms: dc.add_rule("r", vms), "configurationEx", id="a rule"),
        pytest.param(lambda dc, vms: dc.wait(dc.host("esx-2").Disconnect()), "runtime.connectionState", id="a loss"),
        pytest.param(
            lambda dc, vms: dc.wait(dc.host("esx-2").EnterMaintenanceMode(0)), "runtime.inMaintenanceMode", id="a patch"
        ),
        pytest.param(lambda dc, vms: dc.apply({"name": "c1", "hosts": [{"name": "new"}]}), "name", id="a new host"),
    ],
)
def test_a_client_that_waits_for_updates_hears_of_changes(site, change, path):
    dc = site()
    vms = [dc.clone("a"), dc.clone("b")]
    query = vmodl.query.PropertyCollector
    kind = vim.ClusterComputeResource if path == "configurationEx" else vim.HostSystem
    view = dc.content.viewManager.CreateContainerView(dc.datacenter, [kind], True)
    contents = query.ObjectSpec(obj=view, skip=True, selectSet=[query.TraversalSpec(type=type(view), path="view")])
    collector = dc.content.propertyCollector.CreatePropertyCollector()
    collector.CreateFilter(
        query.FilterSpec(objectSet=[contents], propSet=[query.PropertySpec(type=kind, pathSet=[path])]), True
    )
    version = collector.WaitForUpdatesEx().version

    change(dc, vms)

    (heard,) = collector.WaitForUpdatesEx(version, query.WaitOptions(maxWaitSeconds=10)).filterSet
    assert {each.name for update in heard.objectSet for each in update.changeSet} == {path}
