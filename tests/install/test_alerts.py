"""The alert rules, as a real Prometheus evaluates them. An alert counts once it is pending: no test waits out `for`."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sandboxlib.waiting import wait_for
from tests.install.prometheus import DASHBOARD, prometheus
from tests.install.rendering import alert_rules, by_kind


def quorum(*, up=0, down=0, unknown=0, shut_down=0, desired=3, survives=None, at_risk=None):
    members = {"members_up": up, "members_down": down, "members_unknown": unknown, "members_desired": desired}
    values = members | {"members": up + down + unknown, "survives_host_failure": survives, "at_risk": at_risk}
    values["members_shut_down"] = shut_down
    labels = '{cluster_namespace="team",cluster_name="prod",quorum="etcd"}'
    return {f"quorum_{name}{labels}": value for name, value in values.items()}


def in_maintenance(reason, cluster="prod"):
    return {f'machines_in_maintenance{{cluster_namespace="team",cluster_name="{cluster}",reason="{reason}"}}': 1}


UNKNOWN = quorum(unknown=3)
LOST = quorum(up=1, down=2, survives=0, at_risk=1)
ONE_DOWN = {"QuorumMemberDown": "etcd members of team/prod", "QuorumIncomplete": "etcd members of team/prod"}
AT_RISK = {"QuorumAtRisk": "etcd quorum of team/prod"}
PROD = '{cluster_namespace="team",cluster_name="prod"}'
HEALTHY = {
    'webhook_up{pod="a"}': 1,
    'webhook_up{pod="b"}': 0,
    'leader{pod="a"}': 1,
    'leader{pod="b"}': 0,
    'vcenter_up{server="one"}': 1,
    f"machines_violating{PROD}": 0,
    f"oldest_wait_seconds{PROD}": 840,
    "cluster_errors_total": 3,
    **quorum(up=3, survives=1, at_risk=0),
    # A control plane of one, which survives no failure, and one in the middle of a rollout.
    **{name.replace("prod", "dev"): n for name, n in quorum(up=1, desired=1, survives=0, at_risk=0).items()},
    **{name.replace("prod", "test"): n for name, n in quorum(up=4, survives=1, at_risk=0).items()},
    # A patch night, on which a member has been off for three hours.
    **{k.replace("prod", "edge"): n for k, n in quorum(up=2, down=1, shut_down=1, survives=0, at_risk=1).items()},
    **in_maintenance("Evacuating", "edge"),
    f"machines_violating{PROD.replace('prod', 'edge')}": 2,
    f"oldest_evacuation_step_seconds{PROD.replace('prod', 'edge')}": 3 * 3600,
}
STUCK = ("DrainBlocked", "GuestNotStopping", "NotBackFromMaintenance", "BlocksMaintenance", "EvacuationWaiting")
TROUBLES = [
    ({f"machines_violating{PROD}": 2}, {"Violation": "team/prod"}),
    ({f"machines_invalid{PROD}": 1}, {"InvalidDeclaration": "team/prod"}),
    ({f"oldest_wait_seconds{PROD}": 960}, {"LongWait": "team/prod"}),
    ({'webhook_up{pod="a"}': 0}, {"WebhookDown": "webhook"}),
    ({'leader{pod="a"}': 0}, {"NoLeader": "leads"}),
    ({'vcenter_up{server="two"}': 0}, {"VCenterDown": "vCenter two"}),
    (quorum(up=4, down=1, desired=5, survives=1, at_risk=0), ONE_DOWN),
    (quorum(up=2, down=1, survives=0, at_risk=1), ONE_DOWN | AT_RISK),
    (quorum(up=2, down=2, survives=0, at_risk=1), ONE_DOWN | AT_RISK | {"QuorumLost": "half of the etcd members"}),
    (quorum(up=3, survives=0, at_risk=1), AT_RISK),
    (quorum(up=2, desired=2, survives=0, at_risk=1), AT_RISK),
    (quorum(up=2, survives=0, at_risk=0), AT_RISK | {"QuorumIncomplete": "team/prod"}),
    (quorum(up=1, down=2, shut_down=1, survives=0, at_risk=1), ONE_DOWN | AT_RISK | {"QuorumLost": "team/prod"}),
    *((in_maintenance(reason), {reason: "team/prod"}) for reason in STUCK),
    ({f"oldest_evacuation_step_seconds{PROD}": 5 * 3600}, {"EvacuationSlow": "team/prod"}),
    (UNKNOWN, {"QuorumIncomplete": "team/prod"}),
    (dict.fromkeys(HEALTHY), {"WebhookDown": "webhook", "NoLeader": "leads"}),
]
"""Samples that differ from the healthy ones, where None is absent; and the alerts, each with a part of its summary."""


@contextmanager
def exporting(samples):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            lines = [f"capv_affinity_{name} {value}\n" for name, value in list(samples.items()) if value is not None]
            self.send_response(200)
            self.end_headers()
            self.wfile.write("".join(lines).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.long
def test_each_trouble_raises_just_its_alerts_and_they_clear_with_it():
    samples = {}

    def shows(expected):
        active = server.alerts()
        return active.keys() == expected.keys() and all(expected[name] in active[name]["summary"] for name in active)

    with exporting(samples) as target, prometheus(target, alert_rules()) as server:
        for trouble, expected in TROUBLES:
            samples |= HEALTHY | trouble
            wait_for(f"the alerts {expected}", lambda expected=expected: shows(expected))
            samples |= dict.fromkeys(trouble) | HEALTHY
            wait_for("no alert", lambda: shows({}))
        samples["cluster_errors_total"] += 1  # this comes last, since it takes two minutes to clear
        wait_for("the alert for a Cluster's error", lambda: shows({"ClusterError": "fails on a Cluster"}))


@pytest.mark.long
def test_a_quorum_alert_keeps_firing_while_vcenter_cannot_be_read_and_ends_with_the_cluster():
    rules, samples = alert_rules(), dict(HEALTHY)
    for rule in rules["groups"][0]["rules"]:
        rule["for"] = "0s"

    def show(change, *expected):
        samples.update(change)
        for _ in range(2):
            server.next_evaluation()
            wait_for(f"the alerts {expected}", lambda: server.alerts().keys() == {f"Quorum{n}" for n in expected})

    with exporting(samples) as target, prometheus(target, rules) as server:
        show(UNKNOWN, "Incomplete")
        show(LOST, "Incomplete", "MemberDown", "AtRisk", "Lost")
        samples.update(UNKNOWN)
        wait_for("the members to be unknown", lambda: server.query("capv_affinity_quorum_members_unknown == 3"))
        show({}, "Incomplete", "MemberDown", "AtRisk", "Lost")
        show(HEALTHY)
        show(LOST, "Incomplete", "MemberDown", "AtRisk", "Lost")
        show(dict.fromkeys(LOST))


def test_an_observer_is_not_missed_as_a_webhook():
    def names(**values):
        return {rule["alert"] for group in alert_rules(**values)["groups"] for rule in group["rules"]}

    assert names() - names(observe=True) == {"CapvAffinityWebhookDown"}


def test_the_dashboard_is_installed_only_on_request_and_as_it_is_written():
    config_map = by_kind({"monitoring": {"dashboard": True, "labels": {"release": "grafana"}}})["ConfigMap"]

    assert json.loads(config_map["data"]["capv-affinity.json"]) == DASHBOARD
    assert {"grafana_dashboard": "1", "release": "grafana"}.items() <= config_map["metadata"]["labels"].items()
    assert "ConfigMap" not in by_kind()
