"""Every finding code is in the manual, and some input produces it. `--strict` and `--allow` act on the codes."""

import pytest

from capv_affinity.api import names
from capv_affinity.api.findings import Code
from capv_affinity.cli import main
from capv_affinity.cli.inputs import load
from capv_affinity.manifests.inventory import read_inventory_file
from capv_affinity.plan.inventory_file import to_inventory
from capv_affinity.plan.planner import make_plan
from tests.builders import CAPI, apart, obj, policy, prefers_apart
from tests.plan import classes
from tests.plan.support import (
    ROOT,
    autoscaled,
    compute_cluster,
    control_plane,
    host,
    inventory,
    machine,
    only_on,
    plan,
    save,
    site,
    template,
    validate,
    workers,
)

RACK = "tag.vmware.io/rack"
DRS = site(drs="fullyAutomated")
RACKS = site(*(host(f"h{n}", tags={"rack": f"r{n}"}) for n in range(4)), drs="fullyAutomated")
EMPTYING = site(host("h1", "a", state="enteringMaintenance"), host("h2", "b"), drs="fullyAutomated")
EKS_ANYWHERE = (ROOT / "examples/distributions/eks-anywhere.yaml").read_text()


def pool(declares=None, replicas=2, **spec):
    return [workers(replicas=replicas, declares=declares), template(**spec)]


def with_spec(made, **fields):
    return made | {"spec": made["spec"] | fields}


def with_metadata(made, **fields):
    return made | {"metadata": made["metadata"] | fields}


def topology(namespace="default", **spec):
    cluster_class = obj(CAPI, "ClusterClass", "small", {"controlPlane": {}} | spec, namespace=namespace)
    return [obj(CAPI, "Cluster", "prod", {"topology": {"class": "small"}}, namespace="team"), cluster_class]


def yielded():
    made = machine("a", apart() | {"maintenance": "Yield"})
    made["metadata"]["annotations"][names.YIELDED] = "h1"
    return [made, machine("b", apart() | {"maintenance": "Yield"})], EMPTYING


def two_large_pools():
    avoids = [workers(a, 12, apart(side=b), labels={"side": a}) for a, b in (("left", "right"), ("right", "left"))]
    return [*avoids, template()], DRS


def eks_anywhere():
    etcd = with_metadata(policy("etcd", apart(), **{names.ETCD_CLUSTER: "prod-etcd"}), namespace="eksa-system")
    save("etcd.yaml", etcd)
    return EKS_ANYWHERE, site("h1", "h2", "h3", "h4"), "-f", "etcd.yaml"


# The arguments of `plan` for each code.
INPUTS = {
    Code.CHANGE_REFUSED: lambda: [[template(numCPUs=4)], None, "--base", save("base.yaml", pool())],
    Code.DECLARATION_KEPT: lambda: [
        pool(),
        None,
        "--base",
        save("base.yaml", with_metadata(pool(apart())[0], uid="1")),
    ],
    Code.PLACEMENT_REMOVED: lambda: [pool(), None, "--base", save("base.yaml", pool(apart()))],
    Code.INVALID_DECLARATION: lambda: [pool({"podAffinity": {}})],
    Code.MISPLACED_DECLARATION: lambda: [[obj(CAPI, "Cluster", "prod", {}, declares=apart())]],
    Code.INEFFECTIVE_FIELD: lambda: [pool(apart() | {"mode": "PlaceOnly", "repair": "Migrate"})],
    Code.UNQUOTED_TEXT: lambda: [[policy("p", apart(), rack=1)]],
    Code.CANNOT_SCALE_FROM_ZERO: lambda: [[autoscaled(workers(replicas=0, declares=only_on("h9")), 1), template()]],
    Code.AUTOSCALER_MAXIMUM_UNREACHABLE: lambda: [[autoscaled(workers(replicas=1, declares=apart()), 4), template()]],
    Code.POLICY_SELECTS_NOTHING: lambda: [[*pool(), policy("idle", apart(), a="b")]],
    Code.TERM_MATCHES_NOTHING: lambda: [pool(apart(a="b"))],
    Code.UNKNOWN_HOST: lambda: [pool(only_on("h1", "h9"))],
    Code.MIN_MEMBER_UNREACHABLE: lambda: [[control_plane(declares={"group": {"minMember": 3}}), template()]],
    Code.REPAIR_CONTRADICTED: lambda: [[*pool(apart() | {"repair": "Migrate"}), policy("p", {"repair": "Replace"})]],
    Code.EVACUATION_IMPOSSIBLE: lambda: [
        [control_plane(replicas=1, declares={"evacuation": ["Shutdown"]}), template()]
    ],
    Code.EMPTY_INPUT: lambda: [b""],
    Code.NOT_VSPHERE: lambda: [[with_spec(machine("a"), infrastructureRef={"kind": "AWSMachine", "name": "a"})]],
    Code.TEMPLATE_MISSING: lambda: [[workers()]],
    Code.CLASS_WITHOUT_NAMESPACE: lambda: [topology(namespace=None)],
    Code.PATCHES_NOT_EVALUATED: lambda: [topology("team", patches=[{"name": "size", "external": classes.EXTENSION}])],
    Code.PATCH_FAILED: lambda: [classes.manifests(classes.sets("memoryMiB", template="{{ sha256sum .x }}"))],
    Code.PATCH_SELECTS_NOTHING: lambda: [classes.manifests(classes.sets("memoryMiB", value=4096, selects={}))],
    Code.PATCH_FIELD_MISSPELT: lambda: [classes.manifests(classes.sets("memoryMib", value=4096))],
    Code.STRATEGY_REFUSED: lambda: [[with_spec(workers(), strategy={"rollingUpdate": {"maxSurge": 0}}), template()]],
    Code.INVALID_VARIABLE: lambda: [classes.manifests(classes.sets("memoryMiB", value=4096), values={"typo": 1})],
    Code.GENERATED_NAME_SELECTED: lambda: [
        [*classes.manifests(), policy("db", apart(), **{names.DEPLOYMENT_NAME: "shop-db"})]
    ],
    Code.NAMESPACE_OPTED_OUT: lambda: [[*pool(), obj("v1", "Namespace", "default", labels={names.IGNORE: ""})]],
    Code.CLUSTER_PAUSED: lambda: [[*pool(apart()), obj(CAPI, "Cluster", "prod", {"paused": True})]],
    Code.SEVERAL_VCENTERS: lambda: [[*pool(server="a"), workers("other", uses="b"), template("b", server="b")]],
    Code.AMBIGUOUS_RESOURCE_POOL: lambda: [
        pool(resourcePool="*/Resources"),
        inventory(compute_cluster("c1", "h1"), compute_cluster("c2", "h2")),
    ],
    Code.AMBIGUOUS_VM: lambda: [[machine("a"), machine("a", namespace="team")], site(host("h1", "a"))],
    Code.VM_NOT_FOUND: lambda: [[with_spec(machine("a"), providerID="vsphere://42000000-0000-0000-0000-000000000001")]],
    Code.CHOSEN_HOST_NOT_FOUND: lambda: [
        [machine("a", apart()), obj(names.API_VERSION, "Placement", "a", {"host": "h9"})]
    ],
    Code.FRAGILE_QUORUM: lambda: [[control_plane(declares=only_on("h1")), template()]],
    Code.QUORUM_MEMBER_DOWN: lambda: [
        [control_plane(declares=apart()), template()],
        site(host("h1", "cp-0", state="disconnected"), host("h2", "cp-1"), host("h3", "cp-2")),
    ],
    Code.QUORUM_NOT_PLACED: lambda: [[control_plane(), template()]],
    Code.MEMORY_OVERCOMMITTED: lambda: [pool(memoryMiB=40_000), site("h1")],
    Code.DATASTORE_TOO_SMALL: lambda: [
        pool(datastore="small", cloneMode="fullClone", diskGiB=40),
        site(host("h1", datastores=["small"])) | {"datastores": [{"name": "small", "free": "50Gi"}]},
    ],
    Code.DRAIN_OVERLOADS_HOST: lambda: [pool(memoryMiB=40_000), site("h1", "h2"), "--drain", "h1"],
    Code.VIOLATION_EXPECTED: lambda: [pool(apart() | {"mode": "Observe"}, 4)],
    Code.REBALANCE_CONTRADICTED: lambda: [[*pool({"rebalance": "Migrate"}), policy("p", {"rebalance": "Replace"})]],
    Code.WINDOWS_NEVER_OVERLAP: lambda: [
        [
            *pool({"disruptionWindows": [{"schedule": "0 2 * * SAT", "duration": "4h"}]}),
            policy("p", {"disruptionWindows": [{"schedule": "0 2 * * SUN", "duration": "4h"}]}),
        ]
    ],
    Code.REBALANCE_EXPECTED: lambda: [
        [machine(name, prefers_apart() | {"rebalance": "Migrate"}) for name in "ab"],
        site(host("h1", "a", "b"), "h2", drs="disabled"),
    ],
    Code.REPAIR_EXPECTED: lambda: [
        [machine(name, apart() | {"repair": "Migrate"}) for name in "ab"],
        site(host("h1", "a", "b"), "h2"),
    ],
    Code.NODE_LABEL_MISSING: lambda: [pool({"nodeLabels": [RACK]})],
    Code.BLOCKS_MAINTENANCE: lambda: [[machine(name, apart()) for name in "ab"], EMPTYING],
    Code.YIELDED: yielded,
    Code.NO_SPARE_DOMAIN: lambda: [pool(apart(), 3)],
    Code.TOO_FEW_DOMAINS_TO_UPGRADE: eks_anywhere,
    Code.NO_ROOM_TO_UPGRADE: lambda: [pool({"capacity": {"cpuOvercommit": 1}}, 3, numCPUs=16)],
    Code.RULE_RESTRICTS_HA: lambda: [pool(apart(RACK)), RACKS],
    Code.SPREAD_APPROXIMATED: lambda: [pool({"topologySpreadConstraints": [{"topologyKey": "host"}]}), DRS],
    Code.STRICTER_THAN_DECLARED: two_large_pools,
    Code.DRS_MAY_OVERRIDE: lambda: [pool(apart() | {"mode": "PlaceOnly"}), DRS],
}


# tests/reports/test_live_plan.py has the code that needs an apiserver.
@pytest.mark.parametrize("code", [code for code in Code if code is not Code.KIND_UNREADABLE])
def test_a_code_is_produced_and_is_in_the_manual(code):
    assert code in INPUTS, "add an input that produces it"

    arguments = INPUTS[code]()
    result = (validate(*arguments, "-o", "json") if code is Code.UNQUOTED_TEXT else plan(*arguments)).json

    assert code in [finding["code"] for finding in result["findings"]]
    assert [finding["message"] for finding in result["findings"]] == result["warnings"]
    assert f"\n- `{code}`: " in (ROOT / "docs/reference.md").read_text(), "give it a docstring, and run hack/generate"


def test_a_finding_keeps_its_identity_when_a_count_changes():
    def findings(replicas):
        fleet, _ = load([save("in.yaml", pool(replicas=replicas, memoryMiB=40_000))], "default")
        hosts = to_inventory(read_inventory_file(save("site.yaml", site("h1"))), fleet.locations)
        return make_plan(fleet, hosts, 0).findings

    (before,), (after,) = findings(2), findings(3)

    assert before.message != after.message
    assert before.identity == after.identity


TWO_WARNINGS = [*pool(apart(), 3), policy("idle", apart(), a="b")]


@pytest.mark.parametrize(
    ("flags", "rejected"),
    [
        ("", ""),
        ("--strict", "--allow no-spare-domain --allow policy-selects-nothing"),
        ("--strict --allow no-spare-domain", "--allow policy-selects-nothing"),
        ("--strict --allow no-spare-domain --allow policy-selects-nothing", ""),
    ],
)
def test_strict_fails_a_plan_on_each_code_that_is_not_allowed(flags, rejected):
    result = plan(TWO_WARNINGS, None, *flags.split())

    assert (result.code, result.err.partition("accept them with ")[2].strip()) == (int(bool(rejected)), rejected)
    assert result.out == plan(TWO_WARNINGS).out


def test_strict_passes_a_plan_without_warnings():
    assert plan(pool(apart()), None, "--strict").code == 0


def test_allowing_a_code_accepts_no_invalid_declaration():
    assert plan(pool({"podAffinity": {}}, 0), None, "--strict", "--allow=invalid-declaration").code == 1


def test_validate_is_strict_on_request():
    (manifests,) = INPUTS[Code.MISPLACED_DECLARATION]()
    flags = [], ["--strict"], ["--strict", "--allow", "misplaced-declaration"]

    assert [validate(manifests, *each).code for each in flags] == [0, 1, 0]
    (finding,) = validate(manifests, "-o", "json").json["findings"]
    assert (finding["code"], finding["subject"]) == ("misplaced-declaration", "Cluster default/prod")
    assert f"warning: {finding['message']} [misplaced-declaration]\n" in validate(manifests).out


def test_the_table_shows_each_code():
    assert "selects no Machine of the input [policy-selects-nothing]\n" in plan(TWO_WARNINGS, output="table").out


@pytest.mark.parametrize(
    ("given", "hint"),
    [("no-spare-host", "did you mean no-spare-domain?"), ("yielded,empty-input", "repeat --allow for each code")],
)
def test_an_unknown_code_is_refused(given, hint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["validate", "-f", "in.yaml", "--allow", given])

    assert f"--allow: unknown code {given!r}; {hint}" in capsys.readouterr().err
