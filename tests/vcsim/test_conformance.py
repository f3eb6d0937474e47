"""`capv-affinity conformance`, judged by its report and by what it leaves in vCenter."""

import json
import re
import signal
import subprocess

import pytest
from pyVmomi import SoapStubAdapter

from capv_affinity.cli import main
from capv_affinity.vsphere.conformance.scratch import Scratch
from capv_affinity.vsphere.conformance.trial import PROBES
from sandboxlib import ROOT
from sandboxlib.environment import PRODUCT
from sandboxlib.waiting import wait_for

HOSTS = [{"name": "esx-1", "vms": [{"name": "theirs-1"}]}, {"name": "esx-2", "vms": [{"name": "theirs-2"}]}]


def scratch_site(site, **cluster):
    dc = site({"name": "c1", "hosts": HOSTS} | cluster, datastores=[{"name": "other"}])
    dc.datacenter.vmFolder.CreateFolder("scratch")
    return dc


@pytest.fixture
def dc(site):
    dc = scratch_site(site)
    dc.add_rule("theirs", [dc.vm("theirs-1"), dc.vm("theirs-2")])
    return dc


def arguments(dc, *more):
    vcsim = dc.vcsim
    login = [f"--server={vcsim.server}", f"--username={dc.user}", f"--password={vcsim.password}"]
    place = [f"--folder=/{dc.name}/vm/scratch", "--resource-pool=c1/Resources", "--datastore=shared"]
    return ["conformance", *login, f"--thumbprint={vcsim.thumbprint}", *place, *more]


@pytest.fixture
def run(capsys):
    def run(dc, *more):
        code = main(arguments(dc, "-o", "json", *more))
        output, errors = capsys.readouterr()
        return code, {each["probe"]: each for each in json.loads(output)["probes"]} if output else errors

    return run


def others(probes):
    return {name: probe["verdict"] for name, probe in probes.items() if probe["verdict"] != "holds"}


def remains(dc):
    configuration = dc.cluster().configurationEx
    ours = [*dc.find("vm/scratch").childEntity, *configuration.rule, *configuration.group]
    return [each.name for each in ours if each.name != "theirs"]


def test_every_assumption_holds_and_nothing_else_is_touched_or_left(dc, vcsim, run):
    code, probes = run(dc, "--second-datastore=other")

    assert (code, list(probes), others(probes)) == (0, list(PROBES), {"boot-keeps-rules": "skipped"})
    assert (remains(dc), dc.members()) == ([], {"theirs": ["theirs-1", "theirs-2"]})
    touched = {write.object for write in dc.admin.writes(dc.user)}
    assert {name for name in touched if not name.startswith("capv-conformance-")} == {"scratch", "c1"}
    assert vcsim.calls(dc.user).sessions == 0


def test_a_vcenter_that_does_not_store_mandatory_refutes_nothing(dc, run):
    dc.admin.drop_mandatory("c1")

    code, probes = run(dc, "--probe=rule-round-trip", "--probe=conflicting-rule", "--probe=prompt-updates")

    assert (code, others(probes)) == (0, {})


def test_with_automated_drs_the_other_boot_is_tried(site, run):
    dc = scratch_site(site, drs="fullyAutomated")

    code, probes = run(dc, "--probe=boot-in-place", "--probe=boot-keeps-rules", "--probe=running-move")

    assert (code, len(probes), others(probes)) == (0, 3, {"boot-in-place": "skipped"})


def test_a_scratch_vm_without_tools_as_on_a_real_vcenter_refuses_the_guest_shutdown(dc, run, monkeypatch):
    create = Scratch.vm

    def create_without_tools(scratch, name):
        vm = create(scratch, name)
        dc.admin.set_guest(vm.name, "withoutTools")
        return vm

    monkeypatch.setattr(Scratch, "vm", create_without_tools)

    code, probes = run(dc, "--probe=guest-shutdown")

    assert (code, others(probes), remains(dc)) == (0, {}, [])
    assert [each.change for each in dc.admin.power_changes(dc.user)] == ["powerOn", "powerOff"]


def test_on_a_standalone_host_what_needs_more_is_skipped(site, run):
    code, probes = run(scratch_site(site, standalone=True, hosts=HOSTS[:1]))

    held = set(probes) - set(others(probes))
    assert (code, set(others(probes).values())) == (0, {"skipped"})
    reads = {"maintenance-task", "ended-session", "bulk-tags", "storage-policies"}
    assert held == {"clone-without-host", "boot-in-place", "guest-shutdown", *reads}


def turns_mandatory_off(method, request):
    for change in getattr(request[0], "rulesSpec", ()) if method == "ReconfigureComputeResource_Task" else ():
        if change.info:
            change.info.mandatory = False


def forgets_the_host(method, request):
    if method == "RelocateVM_Task":
        request[0].host = request[0].pool = None


def copies_parents(method, request):
    if method == "RelocateVM_Task":
        request[0].diskMoveType = None


def ignores_locators(method, request):
    if method == "RelocateVM_Task":
        request[0].disk = []


def forgets_the_uuid(method, request):
    if method == "CloneVM_Task":
        request[2].config.instanceUuid = None


def drops_edits(method, request):
    if method == "ReconfigureComputeResource_Task":
        request[0].rulesSpec = [change for change in request[0].rulesSpec if change.operation != "edit"]


@pytest.mark.parametrize(
    ("quirk", "probe", "detail"),
    [
        (turns_mandatory_off, "rule-round-trip", "was not stored as it was sent"),
        (forgets_the_host, "stopped-move", "it is on esx-1, not esx-2"),
        (forgets_the_host, "running-move", "it is on esx-1, not esx-2"),
        (forgets_the_host, "prompt-updates", "a move was not shown"),
        (copies_parents, "linked-clone-to-datastore", "its parent disk was copied"),
        (ignores_locators, "volume-stays", "the attached disk has moved"),
        (forgets_the_uuid, "clone-without-host", "another instance UUID"),
        (drops_edits, "rule-edit", "other values for: vms"),
    ],
)
def test_a_vcenter_that_behaves_otherwise_is_found_out(dc, run, monkeypatch, quirk, probe, detail):
    """The quirk changes requests on their way out."""
    invoke = SoapStubAdapter.InvokeMethod

    def quirky(stub, target, method, request):
        quirk(method.wsdlName, request)
        return invoke(stub, target, method, request)

    monkeypatch.setattr(SoapStubAdapter, "InvokeMethod", quirky)

    code, probes = run(dc, f"--probe={probe}", "--second-datastore=other")

    assert (code, others(probes), remains(dc)) == (1, {probe: "refuted"}, [])
    assert detail in probes[probe]["detail"]


@pytest.mark.parametrize("privilege", ["Resource.ColdMigrate", "VirtualMachine.Inventory.Create"])
def test_a_missing_privilege_settles_nothing_and_is_named(dc, vcsim, capsys, privilege):
    vcsim.withhold(dc.user, [privilege])

    assert main(arguments(dc, "--probe=stopped-move")) == 1

    assert re.search(rf"unsettled +stopped-move .*\n.* {privilege} is missing on", capsys.readouterr().out)


def paused_in_a_probe(dc):
    """A run that has two VMs and a rule, and waits for the task that makes one more rule."""
    dc.vcsim.inject("ReconfigureComputeResource_Task", delay=0.01, times=1, user=dc.user)
    dc.vcsim.inject("ReconfigureComputeResource_Task", hold=60, times=1, user=dc.user)
    command = [PRODUCT, *arguments(dc, "--probe=vm-host-rule", "--probe=destroyed-member")]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_for("the second edit", lambda: len(dc.cluster().recentTask) == 3, timeout=60, interval=0.05)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_cleans_up(dc, vcsim, number):
    with paused_in_a_probe(dc) as process:
        assert len(remains(dc)) == 5
        process.send_signal(number)
        assert "cleaning up" in process.stderr.readline()
        vcsim.clear_faults()

        assert (*process.communicate(timeout=60), process.returncode) == ("", "", 130)

    assert (remains(dc), vcsim.calls(dc.user).sessions) == ([], 0)


def test_what_a_killed_run_leaves_stops_the_next_until_it_is_cleaned(dc, vcsim, run):
    with paused_in_a_probe(dc) as process:
        process.kill()
    vcsim.clear_faults()
    code, errors = run(dc)
    assert (code, "--clean" in errors) == (2, True)
    dc.wait(dc.find("vm/scratch").MoveInto([dc.vm("theirs-1")]))

    assert run(dc, "--clean") == (0, "")

    assert (remains(dc), list(dc.rules())) == (["theirs-1"], ["theirs"])


def test_what_cannot_be_removed_is_named_and_ends_the_run(dc, vcsim, run):
    vcsim.inject("Destroy_Task", task_fault="FileLocked", user=dc.user)

    code, errors = run(dc)

    assert (code, len(remains(dc))) == (2, 2)
    assert all(name in errors for name in [*remains(dc), "--clean"])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("--folder=/{}/vm", "not a folder below"),
        ("--folder=/{}/vm/*", "not a folder below"),
        ("--folder=/{}/vm/full", "holds inner; name an empty one"),
        ("--resource-pool=c2/Resources", "resource pool"),
        ("--datastore=nowhere", "datastore"),
        ("--second-datastore=shared", "same as the first"),
        ("--probe=all", "there is no probe all"),
        ("--password=hunter2", "was refused"),
    ],
)
def test_a_mistake_is_exit_2_before_anything_is_made(dc, run, mistake, cause):
    dc.datacenter.vmFolder.CreateFolder("full").CreateFolder("inner")

    code, errors = run(dc, mistake.format(dc.name))

    assert (code, cause in errors, dc.admin.writes(dc.user)) == (2, True, [])


def test_the_manual_has_every_probe_and_no_other():
    page = (ROOT / "docs/assumptions.md").read_text()

    assert re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE) == list(PROBES)
