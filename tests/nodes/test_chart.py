"""The chart with `nodes.enabled`. test_controller.py runs the controller and the hook with what it renders."""

import json
import subprocess
from collections import Counter

import pytest

from capv_affinity.cli import build_parser
from sandboxlib import ROOT, SandboxError, manifests, nodes
from sandboxlib.chart import NAMESPACE
from sandboxlib.objects import manifest
from sandboxlib.tools import kubernetes_binary
from tests.install.rendering import EVERYTHING, alert_rules, rendered

ON = {"nodes": {"enabled": True}}
ALL_VALUES = {name: value for name, value in EVERYTHING.items() if not name.startswith(("watch", "names", "webhook"))}
ALL_VALUES |= {"nodes": {"enabled": True, "secret": "kube-system/creds", "poolLabel": "a/b", "clusterName": "prod"}}


def pod_of(objects):
    (template,) = (obj["spec"]["template"] for obj in objects if obj["kind"] in ("Deployment", "Job"))
    return template


def test_nothing_of_cluster_api_or_cert_manager_is_needed_and_one_secret_is_read():
    objects = nodes.rendered(ALL_VALUES) + nodes.rendered(ALL_VALUES, hook=True)
    rules = [(obj["metadata"].get("namespace"), rule) for obj in objects for rule in obj.get("rules", ())]

    assert not {obj["kind"] for obj in objects} & {"MutatingWebhookConfiguration", "Service", "Certificate", "Issuer"}
    assert {group for _, rule in rules for group in rule["apiGroups"]} == {
        "",
        "capv-affinity.io",
        "coordination.k8s.io",
    }
    on_secrets = [
        (where, rule["resourceNames"], rule["verbs"]) for where, rule in rules if "secrets" in rule["resources"]
    ]
    assert on_secrets == [("kube-system", ["creds"], ["get"])] * 2


@pytest.mark.parametrize("hook", [False, True], ids=["controller", "hook"])
def test_a_pod_gets_its_values_is_restricted_and_leaves_its_user_to_the_platform(apiserver, hook):
    objects = nodes.rendered(ALL_VALUES | {"priorityClassName": ""}, hook=hook)
    pod, (namespace,) = pod_of(objects), manifests.read(ROOT / "deploy/nodes/namespace.yaml")
    for obj in (namespace, *(obj for obj in objects if obj["kind"] == "ServiceAccount")):
        apiserver.kube.apply(obj)

    apiserver.kube.apply(manifest("v1", "Pod", NAMESPACE, "replica", **pod), dry_run=True)

    assert not [field for field in ("runAsUser", "runAsGroup", "fsGroup") if field in json.dumps(pod)]
    (volume,) = pod["spec"]["volumes"]
    assert volume["configMap"]["name"] in [
        obj["metadata"]["name"] for obj in objects if "ca.crt" in obj.get("data", ())
    ]
    arguments = [each for each in pod["spec"]["containers"][0]["args"] if "ca-file" not in each]  # It is not here.
    options = build_parser().parse_args(arguments)
    options.check_mode(options)
    assert (options.vcenter_secret, options.pool_label, options.cluster_name) == ("kube-system/creds", "a/b", "prod")
    assert (len(options.shared_vcenter), options.insecure_skip_vcenter_verification) == (2, True)


@pytest.mark.parametrize("values", [ON | {"observe": True}, {"nodes": {"enabled": True, "cleanUp": False}}, {}])
def test_there_is_no_hook_unless_there_is_something_to_remove(values):
    assert nodes.rendered(values, hook=True) == []


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (ON | {"watchFilter": "blue"}, "watchFilter cannot be used with nodes.enabled"),
        (ON | {"namespaceSelector": {"matchLabels": {"a": "b"}}}, "namespaceSelector cannot be used"),
        (ON | {"evacuation": {"allowShutdown": True}}, "evacuation.allowShutdown cannot be used"),
        (ON | {"rbac": {"ownerGroups": ["example.com"]}}, "rbac.ownerGroups cannot be used"),
        ({"nodes": {"secret": "creds"}}, "nodes.secret needs nodes.enabled"),
        ({"nodes": {"enabled": True, "secret": "a/b/c"}}, "(?s)schema.*secret"),
    ],
)
def test_a_value_that_cannot_work_is_refused_by_name(values, cause):
    with pytest.raises(SandboxError, match=cause):
        rendered(values)


def test_the_alerts_and_the_dashboard_speak_of_nodes_and_leave_out_waiting_and_the_webhook():
    (usual,), (group,) = alert_rules()["groups"], alert_rules(**ON)["groups"]
    (text,) = (
        text for obj in nodes.rendered(ALL_VALUES) for name, text in obj.get("data", {}).items() if "json" in name
    )

    left_out = {rule["alert"] for rule in usual["rules"]} - {rule["alert"] for rule in group["rules"]}
    assert {"CapvAffinityWebhookDown", "CapvAffinityLongWait"} <= left_out
    for each in (json.dumps(group), text):
        assert not [
            word for word in ("Machine", "webhook", "CAPV", "audit --namespace", "boot", "drain") if word in each
        ]
    widths = Counter()
    for panel in json.loads(text)["panels"]:
        assert panel["gridPos"]["x"] == widths[panel["gridPos"]["y"]]
        widths[panel["gridPos"]["y"]] += panel["gridPos"]["w"]
    assert set(widths.values()) == {24}


def test_kustomize_gives_the_charts_objects_without_the_hook():
    def names(objects):
        return {(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]) for obj in objects}

    text = subprocess.check_output([kubernetes_binary("kubectl"), "kustomize", ROOT / "deploy/nodes"], text=True)

    expected = names(rendered(ON)) - names(nodes.rendered(ON, hook=True))
    assert names(manifests.parse(text)) == expected | {("Namespace", None, NAMESPACE)}
