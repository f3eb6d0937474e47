"""What `validate` judges, and what it leaves to `plan`."""

import json

import pytest

from tests.builders import CAPI, CAPV, apart, obj, policy
from tests.plan.support import KUBEADM, control_plane, machine, plan, save, template, validate, workers


def test_validate_checks_what_makes_no_machine_yet():
    manifests = [workers(replicas=0, declares={"podAffinity": {}}), policy("idle", apart("rack"), a="b")]
    problems = validate(manifests, "-o", "json").json["problems"]
    assert [(each["file"], each["kind"], each["name"]) for each in problems] == [
        ("in.yaml", "MachineDeployment", "md"),
        ("in.yaml", "PlacementPolicy", "idle"),
    ]
    assert problems[1]["field"] == "spec.vmAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey"
    assert plan(manifests).code == 1


def test_validate_finds_declarations_that_cannot_hold_together():
    result = validate([workers(declares={"group": {"minMember": 2}}), policy("p", {"group": {"minMember": 3}})])
    assert result.code == 1
    assert "two declarations give different groups" in result.out


def test_validate_does_not_pass_an_empty_export_in_silence():
    assert validate(b"").out.startswith("warning: the input has no object")


def test_validate_does_not_ask_whether_machines_fit():
    assert validate([workers(replicas=10**9, declares=apart()), template()]).out == "No problems\n"


def lines_marked(text, mark):
    return [number for number, line in enumerate(text.splitlines(), 1) if line.endswith(f"# {mark}")]


POLICY = """\
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {name: p}
spec:
  machineSelector: {}
"""
MANY_MISTAKES = f"""\
{POLICY}\
  repar: Migrate  # wrong
  surge: Share  # wrong
  podAffinity: {{}}  # wrong
  group:
    minMember: "3"  # wrong
  topologySpreadConstraints:  # wrong
    topologyKey: host
    maxSkew: 0  # wrong
  hostAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      hostSelectorTerms:
        - matchExpressions:
            - {{key: host, operator: in, values: [a]}}  # wrong
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: md
  annotations:
    capv-affinity.io/placement: |
      mode: enforce  # wrong
      maintainance: Yield  # wrong
      vmAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologykey: host  # wrong
            scope: All  # wrong
          - topologyKey: rack  # wrong
spec:
  clusterName: prod
"""


def test_every_mistake_is_reported_once_on_its_own_line():
    expected = lines_marked(MANY_MISTAKES, "wrong")
    *lines, summary = validate(MANY_MISTAKES).out.splitlines()

    assert [int(line.split(":")[1]) for line in lines] == expected
    assert summary == f"{len(expected)} problems"
    assert lines[0].endswith("PlacementPolicy default/p: spec.repar: unknown field; did you mean repair?")
    assert [each["line"] for each in validate(MANY_MISTAKES, "-o", "json").json["problems"]] == expected


def test_every_unusable_field_is_reported_with_the_invalid_declarations():
    text = f"""\
{MANY_MISTAKES}\
  replicas: many  # wrong
  template:
    metadata:
      labels:
        a: [a]  # wrong
        b: [b]  # wrong
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: machineset  # wrong
---
key: value: other  # wrong
"""
    result = validate(text, "-f", save("later.yaml", POLICY.replace("name: p", "name: q") + "  mode: Off\n"))

    places = [line.split(":")[1:3] for line in result.err.splitlines()]
    assert (result.code, result.out) == (2, "")
    assert sorted(int(line) for file, line in places if file == " in.yaml") == lines_marked(text, "wrong")
    assert [" later.yaml", "6"] in places


def test_the_number_of_errors_is_limited():
    assert validate(json.dumps(["x"] * 5000)).err.endswith("there are more than 1,000 errors\n")
    assert validate([template(additionalDisksGiB=["x"] * 5000)]).err.count("\n") == 100


def test_a_conflict_is_reported_beside_another_mistake():
    groups = workers(declares={"group": {"minMember": 2}}), policy("p", {"group": {"minMember": 3}})

    assert validate([*groups, workers("other", declares={"mode": "Off"})]).out.endswith("\n2 problems\n")


@pytest.mark.parametrize(
    ("value", "code"), [('"1.5"', 1), ("'2'", 1), ("1.5", 0), ("2", 0), ('!!float "2"', 0), ("&ratio 2", 0)]
)
def test_a_quoted_number_in_a_policy_is_a_problem(value, code):
    result = validate(f"{POLICY}  capacity:\n    cpuOvercommit: {value}\n")

    assert result.code == code
    assert (
        "in.yaml:7: PlacementPolicy default/p: spec.capacity.cpuOvercommit: remove the quotes" in result.out
    ) == code


def test_a_quoted_number_is_seen_in_json_and_is_accepted_in_an_annotation():
    quoted, plain = ({"group": {"minMember": count}} for count in ("2", 2))

    assert [validate(json.dumps(policy("p", each))).code for each in (quoted, plain)] == [1, 0]
    assert validate([workers(declares=quoted)]).out == "No problems\n"


@pytest.mark.parametrize(("value", "count"), [("true", 1), ("no", 1), ("01", 1), ('"true"', 0), ("1.2.3", 0)])
def test_a_label_value_that_kubectl_would_not_read_as_text_is_a_warning(value, count):
    result = validate(f"{POLICY}  mode: Enforce\n  clusterSelector: {{matchLabels: {{tier: {value}}}}}\n")

    assert (result.code, result.out.count(f"matchLabels.tier: put {value} in quotes")) == (0, count)


@pytest.mark.parametrize(
    ("fields", "idle"),
    [
        ({"mode": "PlaceOnly", "repair": "Migrate", "maintenance": "Yield"}, ["maintenance: Yield", "repair: Migrate"]),
        ({"mode": "PlaceOnly", "repair": "None", "maintenance": "Hold", "surge": "ShareWithOutgoing"}, []),
        ({"mode": "Observe", "repair": "None", "nodeLabels": ["host"]}, ["nodeLabels", "repair: None"]),
        ({"mode": "Observe", "evacuation": ["Migrate"], "rebalance": "Migrate"}, ["evacuation", "rebalance: Migrate"]),
        ({"mode": "Observe", "evacuation": []}, ["evacuation"]),
        ({"repair": "Migrate", "maintenance": "Yield", "nodeLabels": ["host"]}, []),
    ],
)
def test_a_field_that_the_mode_ignores_is_a_warning(fields, idle):
    for manifest in (workers(declares=apart() | fields), policy("p", apart() | fields)):
        result = validate([manifest], "-o", "json")

        subject = f"{manifest['kind']} default/{manifest['metadata']['name']}"
        assert result.code == 0
        assert result.json["warnings"] == [f"{subject}: {f} has no effect under mode: {fields['mode']}" for f in idle]


def test_a_group_that_can_never_gather_is_a_warning():
    assert "[min-member-unreachable]" in validate([control_plane(declares={"group": {"minMember": 3}})]).out


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("machine.openshift.io/v1beta1", "MachineSet"),
        (CAPI, "MachinePool"),
        ("apps/v1", "Deployment"),
        ("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfigTemplate"),
        (KUBEADM, "KubeadmControlPlaneTemplate"),
        (CAPV, "VSphereMachine"),
        ("v1", "Namespace"),
    ],
)
def test_the_annotation_on_a_kind_that_owns_no_machine_is_a_warning(api_version, kind):
    manifests = [workers(), template(), obj(api_version, kind, "x", {}, declares=apart())]

    for result in (validate(manifests, "-o", "json"), plan(manifests)):
        (finding,) = result.json["findings"]
        assert (result.code, finding["code"], finding["subject"].split()[0]) == (0, "misplaced-declaration", kind)


def test_an_annotation_that_cluster_api_copied_is_no_warning():
    owner = machine("a", apart())
    kinds = (CAPV, "VSphereMachine"), ("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfig")

    assert (
        validate([owner, *(obj(*kind, "a", {}, declares=apart(), owner=owner) for kind in kinds)]).out
        == "No problems\n"
    )


TOPOLOGY = """\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod}
spec:
  topology:
    classRef: {name: small}
    workers:
      machineDeployments:
        - {name: a, class: large}
        - {name: b, class: default}
        - {name: b, class: default}  # wrong
        - {name: c, class: huge}
"""


def test_every_mistake_in_a_topology_is_reported_as_far_as_its_class_is_known():
    cluster_class = obj(CAPI, "ClusterClass", "small", {"workers": {"machineDeployments": [{"class": "default"}]}})
    alone, with_class = (
        validate(TOPOLOGY, "-o", "json", *more) for more in ((), ("-f", save("c.yaml", cluster_class)))
    )

    assert (alone.code, [each["line"] for each in alone.json["problems"]]) == (1, lines_marked(TOPOLOGY, "wrong"))
    assert [(each["line"], each["message"].partition(": ")[2]) for each in with_class.json["problems"]] == [
        (9, "ClusterClass default/small has no class large"),
        (11, "b is listed twice"),
        (12, "ClusterClass default/small has no class huge"),
    ]
    assert "spec.topology: it names no ClusterClass" in validate(TOPOLOGY.replace("{name: small}", "{}")).out
