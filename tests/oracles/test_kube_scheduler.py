"""The hosts that pass our filters are the Nodes that pass kube-scheduler's, but for the intended differences.

kube-scheduler hands an extender exactly the feasible Nodes. Ours notes them and vetoes them all, so no probe is ever
bound and many share one state. With no feasible Node the extender is not asked.
"""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sandboxlib.kube import condition
from sandboxlib.kube_scheduler import kube_scheduler
from sandboxlib.waiting import wait_for
from tests.oracles import pods
from tests.oracles.cases import Cases, seeds
from tests.scenario import feasible_hosts

SHARED_WITH_PODS = ("apart", "together", "spread", "host_affinity", "capacity", "compute_clusters", "untagged")


class Extender(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        metadata = asked["Pod"]["metadata"]
        self.server.feasible[metadata["namespace"], metadata["name"]] = set(asked["NodeNames"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"NodeNames": []}')

    def log_message(self, *_):
        pass


@pytest.fixture
def extender():
    with ThreadingHTTPServer(("127.0.0.1", 0), Extender) as server:
        server.feasible = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def comparable(seed):
    """A taint hides a Node's Pods from a spread as well as the Node, so a host that is down is left empty."""
    scenario = Cases(seed, SHARED_WITH_PODS).probes(12)
    used = {vm.host for vm in scenario.vms}
    return replace(scenario, hosts=[replace(h, state="connected") if h.name in used else h for h in scenario.hosts])


def load(scheduler, scenarios):
    vms = [(case, vm, scenario.hosts) for case, scenario in scenarios.items() for vm in scenario.vms]
    for namespace in {f"{case}-{vm.namespace}" for case, vm, _ in vms}:
        scheduler.add_namespace(namespace)
    scheduler.create("Node", (pods.node(case, host) for case, each in scenarios.items() for host in each.hosts))
    scheduler.create("Pod", (pods.pod(*each) for each in vms))
    for case, vm, _ in vms:
        if vm.deleting:
            scheduler.kube.delete("Pod", f"{case}-{vm.namespace}", vm.name)


def decide_all(scheduler, port):
    scheduler.start(
        {
            "percentageOfNodesToScore": 100,
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [
                {
                    "urlPrefix": f"http://127.0.0.1:{port}",
                    "filterVerb": "filter",
                    "nodeCacheCapable": True,
                    "httpTimeout": "5m",
                }
            ],
        }
    )

    def all_are_refused():
        assert scheduler.process.running(), scheduler.process.tail()
        probes = (pod for pod in scheduler.kube.items("Pod") if not pod["spec"].get("nodeName"))
        return all(condition(pod, "PodScheduled").get("reason") == "Unschedulable" for pod in probes)

    wait_for("kube-scheduler to try every probe", all_are_refused, timeout=600, interval=1)


@pytest.mark.parametrize("chunk", seeds(50), ids=str)
def test_the_feasible_hosts_are_kube_schedulers(chunk, extender, tmp_path):
    scenarios = {f"seed{seed}": comparable(seed) for seed in chunk}
    with kube_scheduler(tmp_path) as scheduler:
        load(scheduler, scenarios)
        decide_all(scheduler, extender.server_port)

    ours, theirs = {}, {}
    for case, scenario in scenarios.items():
        ours |= {(case, name): hosts for name, hosts in feasible_hosts(scenario).items()}
        for vm in (vm for vm in scenario.vms if not vm.host):
            nodes = extender.feasible.get((f"{case}-{vm.namespace}", vm.name), ())
            hosts = (host for host in scenario.hosts if f"{case}-{host.name}" in nodes)
            theirs[case, vm.name] = {host.name for host in hosts if pods.has_the_keys_to_keep_apart(vm, host)}
    print(f"{len(theirs)} probes, {sum(map(bool, theirs.values()))} with a feasible host")
    assert ours == theirs
