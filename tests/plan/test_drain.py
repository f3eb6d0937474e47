"""`--drain` of whole domains, VMs that cannot be migrated, and the load afterwards."""

import pytest

from capv_affinity.cli import main
from tests import builders
from tests.builders import RACK, apart
from tests.plan.support import ROOT, control_plane, host, plan, site, template, workers

GPU = {"vendorId": 0x10DE, "deviceId": 0x1EB8}
RACKS = site(*(host(f"h{n}", tags={"rack": rack}) for n, rack in enumerate("aabb", 1)), drs="fullyAutomated")


def steps(result, *fields):
    return [tuple(step[field] for field in ("machine", "outcome", *fields)) for step in result.json["drain"]]


def test_a_domain_is_drained_as_its_hosts_together_are():
    manifests = [workers(declares=apart()), template()]

    result = plan(manifests, RACKS, "--drain", f"{RACK}=a")

    assert result == plan(manifests, RACKS, "--drain", "h1", "--drain", "h2")
    assert (result.code, steps(result, "to")) == (1, [("md-0", "moves", "h4"), ("md-1", "blocked", None)])


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("rack=a", f"unknown topology key 'rack'; did you mean {RACK}?"),
        (f"{RACK}=c", f"no host has {RACK}=c; its values are a, b"),
        ("zone=a", "no host has topology.kubernetes.io/zone"),
    ],
)
def test_a_domain_that_does_not_exist_is_refused(text, refusal):
    assert plan([workers(), template()], RACKS, "--drain", text).refusal == f"--drain: {refusal}"


@pytest.mark.parametrize("declares", [None, apart() | {"maintenance": "Yield"}])
def test_a_vm_with_a_passthrough_device_is_blocked_although_another_host_has_one(declares):
    hosts = site(host("h1", pciDevices=[GPU]), host("h2", pciDevices=[GPU]), drs="fullyAutomated")

    result = plan([workers(replicas=1, declares=declares), template(pciDevices=[GPU])], hosts, "--drain", "h1")

    assert (result.code, steps(result, "to", "withYield")) == (1, [("md-0", "blocked", None, None)])
    assert "passthrough PCI device" in result.json["drain"][0]["reason"]


def test_a_vm_with_a_vgpu_moves_with_a_note():
    hosts = site(*(host(name, vgpuProfiles=["t4"]) for name in ("h1", "h2")), drs="fullyAutomated")

    result = plan([workers(replicas=1), template(pciDevices=[{"vGPUProfile": "t4"}])], hosts, "--drain", "h1")

    assert steps(result, "to") == [("md-0", "moves", "h2")]
    assert "only if vMotion is enabled for vGPUs" in result.json["drainNotes"][0]


def test_a_vm_on_a_disconnected_host_cannot_move():
    hosts = site(host("h1", "md-0", state="disconnected"), "h2")

    result = plan([workers(replicas=1), template()], hosts, "--drain", "h1")

    assert steps(result, "reason") == [("md-0", "blocked", "h1 is disconnected")]


@pytest.mark.parametrize(
    ("replicas", "mandatory", "expected"),
    [(1, False, ("moves", "n2", False)), (2, False, ("moves", "s1", True)), (2, True, ("blocked", None, False))],
)
def test_only_a_mandatory_rule_keeps_a_vm_in_its_failure_domain(replicas, mandatory, expected):
    vms = ["md-0", "md-1"][:replicas]
    rule = {"name": "north", "type": "vmHost", "vms": vms, "hosts": ["n1", "n2"], "mandatory": mandatory}
    north = host("n1", "md-0"), host("n2", *vms[1:])
    groups = {"north": ["n1", "n2"]}
    hosts = site(*north, host("s1", memory="512Gi"), drs="fullyAutomated", hostGroups=groups, rules=[rule])
    pool = workers(replicas=replicas, declares=apart())
    pool["spec"]["template"]["spec"]["failureDomain"] = "north"

    result = plan([pool, template(), *builders.zone("north", "c1", host_group="north")], hosts, "--drain", "n1")

    assert steps(result, "to", "leavesFailureDomain") == [("md-0", *expected)]


@pytest.mark.parametrize(
    ("declares", "other", "used", "warning"),
    [
        (apart("host", a="b"), "8Gi", 40, None),
        (apart("host", a="b"), "40Gi", 72, "uses 112% of its memory, so it is overcommitted"),
        ({"capacity": {"memoryOvercommit": 1.5}}, "40Gi", 72, None),
        ({"capacity": {"memoryOvercommit": 0.5}}, "8Gi", 40, "uses 62% of its memory, which passes capacity.memory"),
        ({"capacity": {"cpuOvercommit": 0.25}}, "8Gi", 40, "uses 50% of its CPUs, which passes capacity.cpuOvercommit"),
    ],
)
def test_the_load_afterwards_counts_other_vms_and_warns_of_a_ceiling(declares, other, used, warning):
    hosts = site(host("h1", "md-0", {"name": "db", "cpus": 4, "memory": other}), host("h2", "md-1"))

    result = plan([workers(replicas=2, declares=declares), template(memoryMiB=16384)], hosts, "--drain", "h1")

    sizes = {"cpus": 16, "usedCpus": 8, "memoryMiB": 64 << 10, "usedMemoryMiB": used << 10}
    assert result.json["drainLoad"] == [{"host": "h2", **sizes, "passesCeiling": bool(warning)}]
    found = [each["message"] for each in result.json["findings"] if each["code"] == "drain-overloads-host"]
    assert [warning in message for message in found] == [True] * bool(warning)
    assert result.code == 0


def test_each_vm_shows_its_way_and_why_it_passed_over_an_earlier_one():
    declares = apart() | {"evacuation": ["Migrate", "Shutdown"]}
    hosts = site(*(host(f"h{n}") for n in range(1, 5)))

    result = plan([workers(declares=declares), template()], hosts, "--drain", "h1", "--drain", "h2")

    assert (result.code, steps(result, "way", "to")) == (
        0,
        [("md-0", "moves", "Migrate", "h4"), ("md-1", "stops", "Shutdown", None)],
    )
    assert result.json["drain"][1]["reason"].startswith("Migrate is not possible: no other host is valid")
    assert result.json["drainNotes"] == [
        "Shutdown needs a controller with --allow-shutdown, and VMware Tools in the guest"
    ]


@pytest.mark.parametrize(
    ("drs", "declares", "expected"),
    [
        ("fullyAutomated", {"evacuation": ["Shutdown"], "maintenance": "Yield"}, ("yields", "DRS", "h2")),
        ("disabled", {"evacuation": ["Migrate"], "maintenance": "Yield"}, ("yields", "Migrate", "h2")),
        ("disabled", {"evacuation": ["Migrate", "Replace"]}, ("blocked", None, None)),
        ("disabled", {"maintenance": "Yield"}, ("yields", None, "h2")),
    ],
)
def test_the_way_without_a_spare_host(drs, declares, expected):
    result = plan([workers(declares=apart() | declares), template()], site("h1", "h2", "h3", drs=drs), "--drain", "h1")

    assert steps(result, "way", "to") == [("md-0", *expected)]


@pytest.mark.parametrize(
    ("ways", "expected"), [(["Migrate", "Shutdown"], ("stops", None)), (["Replace"], ("replaced", "h2"))]
)
def test_a_vm_with_a_passthrough_device_takes_a_way_that_needs_no_vmotion(ways, expected):
    hosts = site(host("h1", pciDevices=[GPU]), host("h2", pciDevices=[GPU]), drs="fullyAutomated")
    manifests = [workers(replicas=1, declares={"evacuation": ways}), template(pciDevices=[GPU])]

    assert steps(plan(manifests, hosts, "--drain", "h1"), "to") == [("md-0", *expected)]


def test_a_planned_vm_migrates_with_its_local_disks():
    inventory = (ROOT / "examples/inventories/local-disks.yaml").read_bytes()
    text = (ROOT / "examples/local-disks.yaml").read_text()
    manifests = text.replace("evacuation: [Shutdown]", "maintenance: Yield\n          evacuation: [Migrate]").encode()

    result = plan(manifests, inventory, "--drain", "esx-3")

    assert steps(result, "way") == [("edge-2", "yields", "Migrate")]


def test_the_warning_about_a_missing_spare_host_knows_of_a_shutdown():
    result = plan([workers(declares=apart() | {"evacuation": ["Shutdown"]}), template()], site("h1", "h2", "h3"))

    (finding,) = result.json["findings"]
    assert "A VM is shut down while its host is in maintenance" in finding["message"]


def test_the_page_shows_a_shutdown(capsys):
    files = ["-f", ROOT / "examples/local-disks.yaml", "--inventory", ROOT / "examples/inventories/local-disks.yaml"]

    assert main(["plan", *map(str, files), "--drain", "esx-1", "-o", "html"]) == 0
    assert '<td class="warning">Stops</td>' in capsys.readouterr().out


@pytest.mark.parametrize(("state", "code", "outcome"), [("connected", 0, "stops"), ("disconnected", 1, "blocked")])
def test_a_member_is_not_shut_down_while_another_is_down(state, code, outcome):
    hosts = site(host("h1", "cp-0"), host("h2", "cp-1"), host("h3", "cp-2", state=state))

    result = plan([control_plane(declares={"evacuation": ["Shutdown"]}), template()], hosts, "--drain", "h1")

    assert (result.code, steps(result, "way")) == (code, [("cp-0", outcome, "Shutdown")])
