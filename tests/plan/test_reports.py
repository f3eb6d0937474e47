"""What `audit` and `explain` make of a fleet. tests/reports has the commands, against real servers."""

from dataclasses import replace

import pytest

from capv_affinity.api import names
from capv_affinity.inventory.model import HostState
from capv_affinity.model.evacuation import EvacuationRecord, Step
from capv_affinity.model.sessions import SessionId
from capv_affinity.reports import audit_table, explanation_table
from capv_affinity.reports.audit import make_audit
from capv_affinity.reports.audit_json import to_json
from capv_affinity.scheduler.topology import CLUSTERNAME, HOSTNAME
from capv_affinity.terminal.styler import Styler
from tests.builders import CAPI, apart, host, hosts, obj, policy
from tests.plan.fleet import CONTROL_PLANE, Fleet
from tests.plan.support import only_on

ETCD = {names.ETCD_CLUSTER: "etcd"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def verdicts(explanation, *fields):
    return {each["host"]: tuple(each[field] for field in fields) for each in explanation.to_json()["hosts"]}


@pytest.mark.parametrize("labels", [CONTROL_PLANE, ETCD], ids=["control plane", "etcd"])
@pytest.mark.parametrize(
    ("at", "fatal_hosts", "fatal_clusters", "at_risk"),
    [
        ("h1 h2 h3", [], ["c1"], False),
        ("h1 h1 x1", ["h1"], ["c1"], True),
        ("h1 h1 h2 h2 x1", [], ["c1"], False),
        ("h1 h1 x1 x1", ["h1", "x1"], ["c1", "c2"], True),
        ("h1", ["h1"], ["c1"], False),
        ("h1 x1", ["h1", "x1"], ["c1", "c2"], False),
    ],
)
def test_a_quorum_needs_more_than_half(labels, at, fatal_hosts, fatal_clusters, at_risk):
    audit = Fleet().pool(*at.split(), labels=labels).audit()
    (quorum,) = (pool["quorum"] for pool in to_json(audit)["pools"])
    assert (quorum["lostWithHosts"], quorum["lostWithComputeClusters"]) == (fatal_hosts, fatal_clusters)
    assert audit.pools[0].is_at_risk(HOSTNAME) == at_risk


def test_workers_share_but_have_no_quorum():
    fleet = Fleet(*(owners := [obj(CAPI, "MachineSet", name) for name in "ab"]))
    for name, at, owner in (("a1", "h1", 0), ("a2", "h1", 0), ("a3", "h2", 0), ("b1", "h1", 1)):
        fleet.add(name, at, owner=owners[owner])
    audit = fleet.audit()
    a, b = to_json(audit)["pools"]
    assert (a["pool"], a["quorum"], b["sharedHosts"]) == ("MachineSet/a", None, [])
    assert [(each["name"], each["machines"]) for each in a["sharedHosts"]] == [("h1", ["a1", "a2"])]
    assert [(each["name"], len(each["machines"])) for each in a["sharedComputeClusters"]] == [("c1", 3)]
    assert not any(pool.is_at_risk(key) for pool in audit.pools for key in (HOSTNAME, CLUSTERNAME))


def test_a_member_that_is_down_leaves_none_to_spare():
    off = Fleet().pool("h1", "h2")
    off.add("off", "h3", labels=CONTROL_PLANE, powered_on=False)
    lost = Fleet(on=[*hosts(2), host("h3", state=HostState.DISCONNECTED)]).pool("h1", "h2", "h3")
    for fleet in (off, lost):
        assert "2/3  lost with h1 or h2" in audit_table.render(fleet.audit(), Styler())
    off.add("off-too", "h3", labels=CONTROL_PLANE, powered_on=False)
    assert "2/4  lost already" in audit_table.render(off.audit(), Styler())


def test_machines_that_come_or_go_are_no_members():
    fleet = Fleet().pool("h1", "h2", "h3")
    fleet.add("new", labels=CONTROL_PLANE)
    fleet.add("old", "h1", labels=CONTROL_PLANE)["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    (pool,) = fleet.audit().pools
    assert (len(pool.members), pool.shared(HOSTNAME)) == (3, {})


def test_a_vm_that_is_not_found_is_never_called_safe():
    fleet = Fleet().pool("h1", "h2", "x1")
    fleet.vms.pop()
    audit = fleet.audit()
    assert "2/3  unknown" in audit_table.render(audit, Styler())
    assert "does not show the VM" in to_json(audit)["problems"][0]["reason"]


def test_hosts_of_one_name_in_two_vcenters_are_two_hosts():
    fleet = Fleet().pool("h1", "h1", "h2")
    snapshot = fleet.snapshot()
    first = replace(snapshot, session=SessionId("a"), states=snapshot.states[:1])
    second = replace(snapshot, session=SessionId("b"), states=snapshot.states[1:])
    audit = make_audit([first, second], [], [])
    assert audit.pools[0].fatal(HOSTNAME) == []
    assert "lost with b/dc/host/c1" in audit_table.render(audit, Styler())


def test_declarations_are_judged_where_there_are_any():
    fleet = Fleet(policy("p", apart() | {"mode": "Observe"})).pool("h1", "h1", "h2", labels={})
    fleet.add("typo", "h3", apart("rack"))
    problems = {each["machine"]: each["reason"] for each in to_json(fleet.audit())["problems"]}
    assert "did you mean tag.vmware.io/rack?" in problems.pop("typo")
    shared = "h1 runs a peer (vmAntiAffinity on vmware.io/hostname); the peer is "
    assert problems == {"m0-0": shared + "m1-1", "m1-1": shared + "m0-0"}


def test_a_machine_that_cannot_be_given_a_host_is_a_problem():
    fleet = Fleet()
    fleet.add("astray", None, apart())["spec"]["failureDomain"] = "nowhere"
    assert [text for _, text in fleet.audit().problems] == ["VSphereDeploymentZone nowhere does not exist"]


def test_a_namespace_that_has_opted_out_is_audited_all_the_same():
    namespace = obj("v1", "Namespace", "default", namespace="", labels={names.IGNORE: ""})
    audit = Fleet(namespace).pool("h1", "h1", "h2", declares=apart()).audit()
    assert (audit.pools[0].is_at_risk(HOSTNAME), audit.problems) == (True, [])


def test_the_audits_table():
    fleet = Fleet(owner := obj(CAPI, "MachineSet", "web")).pool("h1", "h1", "x1")
    fleet.add("off", "h2", owner=owner, powered_on=False)
    assert (
        audit_table.render(fleet.audit(), Styler())
        == """\
Down now: 1 Machine (default/off).
One host failure can end 1 of 1 quorum (default/prod).
One compute cluster failure can end 1 of 1 quorum (default/prod).
After a host failure, HA could not restart 3 of 3 Machines.
Any one pool has room for at least 61 more Machines, even with one host down.

Down now
  MACHINE      HOST  CAUSE
  default/off  h2    powered off

Quorum
  CLUSTER       POOL        UP   IF ONE HOST FAILS  IF ONE COMPUTE CLUSTER FAILS
  default/prod  (no owner)  3/3  lost with h1       lost with c1

If one host fails
  HOST  QUORUMS LOST  MACHINES DOWN  NOT RESTARTED  MEMORY OF THE SURVIVORS
  h1    1             2              2              0%
  x1    0             1              1              none is left

If one compute cluster fails
  COMPUTE CLUSTER  QUORUMS LOST  MACHINES DOWN  NOT RESTARTED  MEMORY OF THE SURVIVORS
  c1               1             2              2              none is left
  c2               0             1              1              none is left

Not restarted after a host failure
  default/m0-0, default/m1-1
    HA is off in compute cluster c1
  default/m2-2
    HA is off in compute cluster c2

Room for more Machines
  CLUSTER       POOL            MORE  WITH ONE HOST DOWN  WHY NO MORE
  default/prod  (no owner)      93    61                  hosts lack memory (capacity.memoryOvercommit)
  default/prod  MachineSet/web  93    61                  hosts lack memory (capacity.memoryOvercommit)

Sharing a host
  CLUSTER       POOL        HOST  MACHINES
  default/prod  (no owner)  h1    2 of 3: m0-0, m1-1

4 Machines in 2 pools, on 4 hosts
"""
    )


def test_a_waiting_machine_gets_each_hosts_reason():
    fleet = Fleet(policy("p", apart()), on=[*hosts(2), host("h3", state=HostState.MAINTENANCE), host("x1", "c2")])
    fleet.pool("h1", "h2", labels={}, declares=only_on("h1", "h2", "h3")).add("new", None, only_on("h1", "h2", "h3"))
    fleet.add("picky", None, only_on("h1"))
    assert fleet.explain("picky").host.name == "h1"  # its pool is another
    explanation = fleet.explain("new")
    assert explanation.reason.startswith("0/3 hosts available")
    peer = "runs a peer (vmAntiAffinity on vmware.io/hostname)"
    assert verdicts(explanation, "verdict", "reasons") == {
        "h1": ("refused", [peer]),
        "h2": ("refused", [peer]),
        "h3": ("refused", ["in maintenance"]),
        "x1": ("notACandidate", []),
    }


def test_scores_add_up_and_the_best_host_is_the_one_chosen():
    term = {"weight": 10, "vmAffinityTerm": {"topologyKey": "host"}}
    fleet = Fleet(policy("p", {"vmAntiAffinity": {PREFERRED: [term]}})).pool("h1", "h1", "h3", labels={})
    fleet.add("new")
    assert (
        explanation_table.render(fleet.explain("new"), Styler())
        == """\
Machine default/new goes to h2
  Size      2 vCPUs, 2Gi
  Policies  PlacementPolicy default/p

     HOST  COMPUTE CLUSTER  SCORE  FREE  VERDICT
  *  h2    c1               0      64Gi  fits
     h3    c1               -20    62Gi  fits, giving up vmAntiAffinity on vmware.io/hostname (weight 10)
     h1    c1               -40    60Gi  fits, giving up vmAntiAffinity on vmware.io/hostname (weight 10)
  Not candidates: 1 host of c2 (see resourcePool and computeClusters)
"""
    )


@pytest.mark.parametrize("mode", ["Enforce", "Observe"])
def test_a_running_machine_is_not_in_its_own_way(mode):
    fleet = Fleet(policy("p", apart() | {"mode": mode})).pool("h1", "h2", "h2", labels={})
    alone, crowded = fleet.explain("m0-0"), fleet.explain("m1-1")
    assert (alone.phase, alone.reason) == ("Placed", None)
    assert [name for name, (verdict,) in verdicts(alone, "verdict").items() if verdict == "fits"] == ["h1", "h3"]
    assert "h2 runs a peer" in crowded.reason
    assert [name for name, (verdict,) in verdicts(crowded, "verdict").items() if verdict == "fits"] == ["h3"]


def test_machines_that_are_decided_together_see_each_other():
    fleet = Fleet(policy("p", apart()))
    for name in "abc":
        fleet.add(name)
    for name in "abc":
        explanation = fleet.explain(name)
        assert [verdict.host for verdict in explanation.verdicts if verdict.fits] == [explanation.host]


def test_a_surge_fits_beside_its_partner_only():
    fleet = Fleet(policy("p", apart() | {"surge": "ShareWithOutgoing"}))
    outdated = {"conditions": [{"type": "UpToDate", "status": "False", "reason": "NotUpToDate"}]}
    for n in (1, 2, 3):
        fleet.add(f"old-{n}", f"h{n}")["status"] = outdated
    fleet.add("new")
    explanation = fleet.explain("new")
    assert (explanation.shares_with, [v.host.name for v in explanation.verdicts if v.fits]) == ("old-1", ["h1"])


def test_an_invalid_declaration_gets_its_error_and_no_verdicts():
    fleet = Fleet()
    fleet.add("typo", None, apart("rack"))
    explanation = fleet.explain("typo")
    assert ("did you mean tag.vmware.io/rack?" in explanation.reason, explanation.verdicts) == (True, [])


def test_an_ungoverned_machine_is_explained_too():
    fleet = Fleet()
    fleet.add("free")
    explanation = fleet.explain("free")
    assert (explanation.reason, sum(verdict.fits for verdict in explanation.verdicts)) == (None, 3)
    assert "is left to CAPV" in explanation_table.render(explanation, Styler())


def test_names_stay_text():
    evil = "x\x1b[2J\x9b\r\u202e"
    fleet = Fleet(policy(evil, apart()), on=[host(evil), host("x1", evil)]).pool(evil, evil)
    fleet.add(evil, evil, {evil: 1}, labels=CONTROL_PLANE)
    pages = [explanation_table.render(fleet.explain(name), Styler()) for name in ("m0-0", evil)]
    for page in (*pages, audit_table.render(fleet.audit(), Styler())):
        assert "x\\x1b[2J" in page
        assert page.replace("\n", "").isprintable()


def test_a_vm_that_blocks_maintenance_is_compliant_and_gets_a_warning():
    on = [host("h1", state=HostState.ENTERING_MAINTENANCE), host("h2")]
    fleet = Fleet(on=on).pool("h1", "h2", labels={}, declares=apart())

    explained, audit = fleet.explain("m0-0").to_json(), to_json(fleet.audit())

    assert explained["compliant"]
    assert explained["reason"].startswith("h1 is entering maintenance, and no other host is valid")
    assert (audit["problems"], audit["warnings"]) == ([], [f"Machine default/m0-0: {explained['reason']}"])


def evacuate(machine, step):
    machine["metadata"].setdefault("annotations", {})[names.EVACUATION] = EvacuationRecord(step, "h1", "h1").to_text()


def test_explain_shows_what_the_placement_says_only_during_an_evacuation():
    fleet, blocked = Fleet(), {"reason": "DrainBlocked", "message": "The budget db keeps the Pod db-0"}
    placement = {"status": {"conditions": [{"type": "Compliant", "status": "True"} | blocked]}}
    machine = fleet.add("a", "h1", {"evacuation": ["Shutdown"]})
    assert "evacuation" not in fleet.explain("a").with_placement(placement).to_json()

    evacuate(machine, Step.DRAINING)

    explanation = fleet.explain("a").with_placement(placement)
    assert explanation.to_json()["evacuation"] == blocked
    assert "DrainBlocked: The budget db keeps the Pod db-0" in explanation_table.render(explanation, Styler())
    assert fleet.explain("a").with_placement(None).evacuation is None


@pytest.mark.parametrize(
    ("step", "cause"),
    [(Step.SHUTTING_DOWN, "shut down by an evacuation, for the maintenance of h1"), (Step.DRAINING, "powered off")],
)
def test_audit_says_which_vms_an_evacuation_has_shut_down(step, cause):
    fleet = Fleet()
    evacuate(fleet.add("a", "h1", {"evacuation": ["Shutdown"]}, powered_on=False), step)

    assert [each["reason"] for each in to_json(fleet.audit())["downMachines"]] == [cause]
