"""Files as people have them give the same result as a clean one, and a fault is named by file, line and field."""

import io
import json
import re
import subprocess

import pytest
import yaml

from sandboxlib.tools import capv_templates, clusterctl_binary
from tests.builders import apart, policy
from tests.plan.support import compute_cluster, inventory, plan, run, save, site, validate, workers

CLEAN = """\
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  name: web  # café
spec:
  clusterName: prod
  replicas: 2
  template:
    metadata:
      annotations:
        capv-affinity.io/placement: |
          vmAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              topologyKey: host
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: big}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: big
spec:
  template:
    spec: {numCPUs: 8}
"""
HOSTS = """\
apiVersion: capv-affinity.io/v1alpha1
kind: Inventory
computeClusters:
  - name: c1
    drs: manual
    hosts:
      - {name: h1, cpus: 4, memory: 64Gi}
      - {name: h2, cpus: 8, memory: 64Gi}
      - {name: h3, cpus: 8, memory: 64Gi}
"""
OBJECTS = list(yaml.safe_load_all(CLEAN))
SERVED = {"uid": "1", "resourceVersion": "7", "creationTimestamp": None, "managedFields": [{"fieldsV1": {".": {}}}]}
SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "empty documents": lambda text: f"---\n# nothing\n---\n{text}...\n---\n---\n",
    "BOMs joined with cat": lambda text: f"\ufeff---\n\ufeff{text}",
    "JSON with tabs": lambda text: "".join(json.dumps(each, indent="\t") for each in yaml.safe_load_all(text)),
}
WRITTEN_AS = {
    "v1beta1": CLEAN.replace("v1beta2", "v1beta1").replace(
        "apiGroup: infrastructure.cluster.x-k8s.io", "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1"
    ),
    "kubectl get": {
        "apiVersion": "v1",
        "kind": "List",
        "items": [each | {"metadata": each["metadata"] | SERVED, "status": {"replicas": 0}} for each in OBJECTS],
    },
    "a JSON array": json.dumps(OBJECTS),
    "anchors": CLEAN.replace("spec:\n  clusterName: prod", "x: &x {clusterName: prod, replicas: 9}\nspec:\n  <<: *x"),
    "twice": f"{CLEAN}---\n{CLEAN}",
    "a quoted number": CLEAN.replace("replicas: 2", "replicas: '2'"),
}


@pytest.fixture
def clean():
    result = plan(CLEAN, HOSTS)
    assert (result.hosts, len(result.json["rules"])) == ({"web-0": "h2", "web-1": "h3"}, 1)
    return result


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_a_file_is_saved(way, clean):
    assert plan(SAVED_AS[way](CLEAN), SAVED_AS[way](HOSTS)) == clean


@pytest.mark.parametrize("way", WRITTEN_AS)
def test_however_the_objects_are_written(way, clean):
    assert plan(WRITTEN_AS[way], HOSTS) == clean


def test_an_inventorys_numbers_may_come_from_a_spreadsheet(clean):
    assert plan(CLEAN, HOSTS.replace("cpus: 8", "cpus: 8.0")) == clean


def test_a_folder_is_read_at_any_depth_and_may_hold_other_files(clean):
    save("repo/a/b/set.YML", OBJECTS[0])
    save("repo/template.json", json.dumps(OBJECTS[1]))
    save("repo/kustomization.yaml", "kind: Kustomization\nresources: [a]")
    save("repo/values.yaml", "replicas: 3")
    for ignored in ("repo/README.md", "repo/.git/broken.yaml"):
        save(ignored, "[")
    assert run("plan", "-f", "repo", "--inventory", "inventory.yaml", "-o", "json") == clean


@pytest.mark.parametrize(("piped", "files"), [(CLEAN, ("-", "inventory.yaml")), (HOSTS, ("in.yaml", "-"))])
def test_either_may_come_from_standard_input(piped, files, clean, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode("utf-16"))))
    assert run("plan", "-f", files[0], "--inventory", files[1], "-o", "json") == clean
    assert "but not both" in run("plan", "-f", "-", "--inventory", "-").refusal


@pytest.mark.parametrize(("typed", "guessed"), [("01", "1"), ("no", "false"), ("1.10", "1.1"), ("1e3", "1000")])
def test_a_tag_or_a_label_stays_the_text_that_was_typed(typed, guessed):
    hosts = HOSTS.replace("h2,", f"h2, tags: {{rack: '{guessed}'}},").replace("h3,", f"h3, tags: {{rack: {typed}}},")
    manifests = CLEAN.replace("replicas: 2", "replicas: 1").replace(
        "      annotations:", f"      labels: {{a: {typed}}}\n      annotations:"
    )
    manifests += f"""---
apiVersion: capv-affinity.io/v1alpha1
kind: PlacementPolicy
metadata: {{name: rack}}
spec:
  machineSelector: {{matchLabels: {{a: '{typed}'}}}}
  hostAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      hostSelectorTerms: [{{matchExpressions: [{{key: tag.vmware.io/rack, operator: In, values: [{typed}]}}]}}]
"""
    assert plan(manifests, hosts).hosts == {"web-0": "h3"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicas: 2", "replicas: -1", "in.yaml:7: MachineSet web: spec.replicas: must be a whole number"),
        ("replicas: 2", "replicas: ${COUNT}", "in.yaml:7: MachineSet web: spec.replicas: the variable ${COUNT} is not"),
        ("Key: host", "Key: ${KEY}", "the variable ${KEY} is not filled in"),
        ("numCPUs: 8", "numCPUs: [8]", "in.yaml:24: VSphereMachineTemplate big: spec.template.spec.numCPUs: must be"),
        ("replicas: 2", "replicas: 2\n  replicas: 3", "in.yaml:8: replicas is given twice"),
        ("  replicas: 2", "\treplicas: 2", "indent with spaces, not tabs"),
        (
            "kind: MachineSet",
            "kind: machinesets",
            "in.yaml:2: kind: unknown kind 'machinesets'; did you mean MachineSet?",
        ),
        (": ", ":\xa0", "replace the no-break spaces"),
        ("apiVersion: cluster", "```yaml\napiVersion: cluster", "remove the ``` of Markdown"),
        ("  name: big\n", "  labels: {}\n", "in.yaml:20: VSphereMachineTemplate: metadata.name: is required"),
        ("kind: MachineSet\n", "", "in.yaml:1: kind: is required"),
        ("placement: |", "placement:", "in.yaml:11: MachineSet web: spec.template.metadata.annotations.capv-"),
        ("---\n", "---\ntext\n---\n", "in.yaml:18: this is not a Kubernetes object"),
    ],
)
def test_a_fault_in_the_manifests_is_named(old, new, message):
    assert message in plan(CLEAN.replace(old, new), HOSTS).refusal
    assert message in validate(CLEAN.replace(old, new)).refusal


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cpus: 4", "cpu: 4", ":7: computeClusters[0].hosts[0].cpu: unknown field; did you mean cpus?"),
        ("cpus: 4", "cpus: four", ":7: computeClusters[0].hosts[0].cpus: must be a whole number, not 'four'"),
        ("cpus: 4", "cpus: 0", ":7: computeClusters[0].hosts[0]: a connected host needs cpus and memory above zero"),
        ("4, memory: 64Gi", "4, memory: 64GB", ":7: computeClusters[0].hosts[0].memory: '64GB' is not a quantity"),
        ("4, memory: 64Gi", "4, memory: 64", "memory: 64 is less than 1Mi; give a unit"),
        ("4, memory: 64Gi", "4", ":7: computeClusters[0].hosts[0].memory: is required"),
        ("drs: manual", "drs: Manual", ":5: computeClusters[0].drs: unknown value 'Manual'; did you mean manual?"),
        ("drs: manual", "drs: ${DRS}", ":5: computeClusters[0].drs: the variable ${DRS} is not filled in"),
        ("h3", "h2", ":9: computeClusters[0].hosts[2].name: the host h2 is listed twice"),
        ("drs: manual", "hostGroups: {a: [h9]}", ":5: computeClusters[0].hostGroups.a[0]: h9 is not a host of this"),
        ("8, memory", "8, vms: [{name: a}], memory", ":9: computeClusters[0].hosts[2].vms[0].name: the VM a is listed"),
        ("Inventory", "Inventry", ":2: kind: must be Inventory"),
        (HOSTS, "", ": is empty, and not an Inventory"),
        (HOSTS, f"{HOSTS}---\n{HOSTS}", ":11: this is a second Inventory"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_fault_in_the_inventory_is_named(old, new, message):
    refusal = plan(CLEAN, HOSTS.replace(old, new) or b"\n").refusal
    assert refusal.startswith("inventory.yaml:")
    assert message in refusal


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "in.yaml:4: is not valid UTF-8; save the file as UTF-8"),
        (b"a: 1\nb: 2\n\x00\x01", "in.yaml:3: holds a zero byte"),
        (json.dumps(OBJECTS, indent=1).replace('"replicas": 2', '"replicas": 2.5'), "in.yaml:10: MachineSet web"),
        (CLEAN.replace("replicas: 2", "replicas: x").replace("\n", "\r\n").encode("utf-16"), "in.yaml:7: "),
    ],
    ids=["Latin-1", "binary", "JSON", "UTF-16"],
)
def test_lines_are_counted_in_any_encoding(content, message):
    assert plan(content).refusal.startswith(message)


def test_one_object_twice_with_different_content_names_both_places():
    files = save("a.yaml", CLEAN), save("b.yaml", "\n" + CLEAN.replace("replicas: 2", "replicas: 3"))
    expected = "b.yaml:2: MachineSet default/web is given twice with different content; first at a.yaml:1"
    assert run("validate", "-f", *files).refusal == expected


def test_a_missing_file_is_named():
    assert run("validate", "-f", "gone.yaml").refusal == "gone.yaml: No such file or directory"
    assert run("plan", "-f", save("a.yaml", CLEAN), "--inventory", ".").refusal == ".: Is a directory"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "PlacementPolcy"}, "did you mean PlacementPolicy?"),
        ({"apiVersion": "capv-affinity.io/v1"}, "apiVersion: must be capv-affinity.io/v1alpha1"),
        ({"apiVersion": "capv-afinity.io/v1alpha1"}, "apiVersion: must be capv-affinity.io/v1alpha1"),
        ({"apiVersion": "v1alpha1"}, "apiVersion: must be capv-affinity.io/v1alpha1"),
    ],
)
def test_a_policy_with_a_slip_in_its_first_lines_is_not_skipped(change, message):
    assert message in plan([workers(), policy("p", apart()) | change]).refusal


def test_another_projects_placement_policy_is_skipped():
    assert (
        plan([workers(), policy("p", {}) | {"apiVersion": "placement-policy.scheduling.x-k8s.io/v1alpha1"}]).code == 0
    )


def test_validate_names_the_line_inside_an_annotation():
    result = validate(CLEAN.replace("topologyKey", "topolgyKey"))
    assert result.code == 1
    assert re.fullmatch(r"in.yaml:14: MachineSet default/web: .*did you mean topologyKey\?\n1 problem\n", result.out)
    assert result.out.splitlines()[0] in plan(CLEAN.replace("topologyKey", "topolgyKey")).err


VARIABLES = {
    "CLUSTER_NAME": "prod",
    "NAMESPACE": "team",
    "CONTROL_PLANE_MACHINE_COUNT": "3",
    "WORKER_MACHINE_COUNT": "2",
    "VSPHERE_DATACENTER": "dc1",
    "VSPHERE_RESOURCE_POOL": "/dc1/host/c2/Resources",
    "VSPHERE_DATASTORE": "vsan",
}


def filled(*files):
    """As clusterctl does it, which also leaves `$${...}` to the guest."""
    text = "\n---\n".join((capv_templates() / f"{file}.yaml").read_text() for file in files)
    return re.sub(r"(?<!\$)\$\{(\w+)(?::=([^}]*))?\}", lambda found: VARIABLES.get(found[1]) or found[2] or "x", text)


@pytest.mark.parametrize(
    "files",
    [
        ["cluster-template"],
        ["cluster-template-external-loadbalancer"],
        ["cluster-template-ignition"],
        ["cluster-template-node-ipam"],
        ["cluster-template-topology", "clusterclass-template"],
    ],
    ids=lambda files: files[0],
)
def test_capvs_own_templates(files):
    spread = policy("control-planes", apart(), **{"cluster.x-k8s.io/control-plane": ""})
    spread["metadata"]["namespace"] = "team"
    hosts = inventory(compute_cluster("c1", "h1"), compute_cluster("c2", "h2", "h3", "h4", drs="fullyAutomated"))
    result = plan(filled(*files), hosts, "-f", save("policy.yaml", spread))
    governed = {name: row["host"] for name, row in result.rows.items() if row["governed"]}
    assert (result.code, len(result.rows), sorted(governed.values())) == (0, 5, ["h2", "h3", "h4"])
    assert {(row["namespace"], row["clusterName"], row["computeCluster"]) for row in result.rows.values()} == {
        ("team", "prod", "c2")
    }
    assert [rule["members"] for rule in result.json["rules"]] == [list(governed)]
    assert "assuming" not in result.warnings


def test_capvs_template_is_refused_until_its_variables_are_filled():
    result = run("plan", "-f", capv_templates() / "cluster-template.yaml", "--inventory", save("i.yaml", site()))
    assert re.search(r"cluster-template.yaml:\d+: .*the variable \$\{\w+\} is not filled in", result.refusal)


def test_supervisor_mode_is_left_out():
    result = plan(filled("cluster-template-supervisor"))
    assert (result.code, result.rows) == (0, {})
    assert "vmware.infrastructure.cluster.x-k8s.io" in result.warnings


@pytest.mark.parametrize("output", ["table", "json", "yaml"])
def test_half_a_surrogate_pair_can_be_printed(output):
    result = plan(json.dumps(workers("a\ud800b")), output=output)
    assert (result.code, "b-2" in result.out) == (0, True)


def test_a_malformed_time_is_named():
    pool = workers()
    pool["metadata"]["creationTimestamp"] = "yesterday"
    assert "metadata.creationTimestamp: must be a time such as" in plan([pool]).refusal


def test_what_clusterctl_generates_is_planned(tmp_path):
    source = capv_templates() / "cluster-template.yaml"
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", source.read_text()), "x") | VARIABLES
    env = variables | {"HOME": str(tmp_path), "CLUSTERCTL_DISABLE_VERSIONCHECK": "true"}  # which would ask GitHub
    command = [clusterctl_binary(), "generate", "cluster", "prod", f"--from={source}", "--target-namespace=team"]

    generated = subprocess.check_output(command, env=env | {"KUBERNETES_VERSION": "v1.34.3"})

    result = plan(generated, inventory(compute_cluster("c2", "h1")))
    assert (result.code, len(result.rows), set(result.hosts.values())) == (0, 5, {"h1"})
