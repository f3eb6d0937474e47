"""The demo: apply the examples as a user would, then show and check what vCenter made of them."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from operator import attrgetter

from sandboxlib import ROOT, SandboxError
from sandboxlib.kube import condition
from sandboxlib.sandbox import Sandbox
from sandboxlib.tools import kubernetes_binary
from sandboxlib.vcenter import Host, VCenter
from sandboxlib.waiting import TimedOutError, wait_for

REASON = "0/3 hosts available:"


class DemoFailedError(SandboxError):
    pass


@dataclass(frozen=True)
class Example:
    file: str
    pool: str
    title: str
    domain: Callable[[Host], str]
    has_rule: bool


EXAMPLES = (
    Example("examples/hosts-with-drs.yaml", "web", "apart by host, DRS on", attrgetter("name"), True),
    Example("examples/hosts-without-drs.yaml", "db", "apart by host, DRS off", attrgetter("name"), False),
    Example("examples/compute-clusters.yaml", "etcd", "apart by compute cluster", attrgetter("compute_cluster"), False),
)


def run_demo(sandbox: Sandbox) -> None:
    print("Starting Kubernetes, Cluster API, CAPV, a simulated vCenter and capv-affinity", file=sys.stderr)
    sandbox.up()
    try:
        with closing(VCenter(sandbox.vcsim)) as vcenter:
            _show_pools(sandbox, vcenter)
            _show_a_wait(sandbox, vcenter)
    except TimedOutError as error:
        raise DemoFailedError(f"{error}. {sandbox.processes['controller'].tail()}") from error
    finally:
        sandbox.down()


def _show_pools(sandbox: Sandbox, vcenter: VCenter) -> None:
    for example in EXAMPLES:
        _kubectl(sandbox, "apply", "-f", example.file)
    wait_for("nine VMs to power on", lambda: len(vcenter.first_boots()) == 9, interval=0.5, timeout=180)
    boots, rules = vcenter.first_boots(), vcenter.rules()
    rows = [["IN VCENTER", "VM", "COMPUTE CLUSTER", "FIRST BOOT ON", "DRS RULE"]]
    for example in EXAMPLES:
        for index, vm in enumerate(_members(example, boots)):
            names = ", ".join(rule.name for rule in rules if vm in rule.vms) or "-"
            rows.append(["" if index else example.title, vm, boots[vm].compute_cluster, boots[vm].name, names])
    print(f"\n{_table(rows)}\n", flush=True)

    _check(vcenter.vms() == boots, "every VM is where it first booted")
    for example in EXAMPLES:
        vms = _members(example, boots)
        _check(len({example.domain(boots[vm]) for vm in vms}) == 3, f"{example.pool} is {example.title}")
        found = [(rule.kind, rule.enabled, rule.mandatory, sorted(rule.vms)) for rule in rules if rule.vms & set(vms)]
        wanted = [("antiAffinity", True, True, vms)] if example.has_rule else []
        _check(found == wanted, f"{example.pool} has {'one mandatory' if example.has_rule else 'no'} rule")


def _show_a_wait(sandbox: Sandbox, vcenter: VCenter) -> None:
    def settled() -> bool:
        placements = sandbox.kube.items("Placement", "default")
        waiting = [each for each in placements if condition(each, "Scheduled").get("message", "").startswith(REASON)]
        placed = [each for each in placements if condition(each, "Compliant").get("status") == "True"]
        phases = sorted(each.get("status", {}).get("phase", "") for each in placements)
        return len(waiting) == 1 and len(placed) >= 9 and phases == ["Pending"] + ["Placed"] * 9

    _kubectl(sandbox, "scale", "machineset", "web", "--replicas=4")
    wait_for(f'nine Placements to be Placed, and a tenth to say "{REASON}"', settled, interval=0.5)
    shown = _kubectl(sandbox, "get", "placements")
    print(shown, end="", flush=True)
    _check(REASON in shown, "kubectl shows why the fourth Machine waits")
    _check(len(vcenter.vms()) == 9, "the fourth Machine is not cloned")


def _members(example: Example, boots: dict[str, Host]) -> list[str]:
    return sorted(vm for vm in boots if vm.startswith(f"{example.pool}-"))


def _kubectl(sandbox: Sandbox, *arguments: str) -> str:
    print("$ kubectl", *arguments, flush=True)
    own = {"KUBECONFIG": str(sandbox.folder.kubeconfig), "KUBECACHEDIR": str(sandbox.folder.state / "kubectl-cache")}
    command = [str(kubernetes_binary("kubectl")), "--request-timeout=60s", *arguments]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | own, capture_output=True, text=True)
    if result.returncode:
        raise DemoFailedError(f"kubectl failed: {result.stderr.strip()}")
    return result.stdout


def _check(holds: bool, claim: str) -> None:
    if not holds:
        raise DemoFailedError(f"it is not true that {claim}")


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
