"""Checks what `evacuation: [Shutdown]` needs outside vCenter: the controller's flag, and each workload cluster."""

import argparse
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus

from capv_affinity.api.names import Kind
from capv_affinity.api.objects import Ref, dig
from capv_affinity.cli.commands.check.results import Result, Status, lack
from capv_affinity.kube.client import Client, KubeError
from capv_affinity.kube.context import own_namespace
from capv_affinity.kube.workload.connection import call
from capv_affinity.kube.workload.rights import missing_rights
from capv_affinity.model.machine import Machine
from capv_affinity.policy.disruption import Way
from capv_affinity.providers.capv.kubeconfigs import kubeconfig_for

_DEPLOYMENT = Kind("apps", "Deployment")
_FLAG = "--allow-shutdown"
_AT_ONCE = 32


def check_shutdown(client: Client, machines: Sequence[Machine], options: argparse.Namespace) -> list[Result]:
    has_nodes: dict[tuple[str, str], bool] = {}
    for machine in machines:
        if Way.SHUTDOWN in machine.effective_policy.disruption.ways:
            cluster = machine.identity.namespace, machine.identity.cluster
            has_nodes[cluster] = has_nodes.get(cluster) or bool(machine.automation and machine.automation.node)
    if not has_nodes:
        return []
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        clusters = threads.map(lambda each: _workload_cluster(client, each, has_nodes[each]), sorted(has_nodes))
        return [_flag(client, options), *clusters]


def _flag(client: Client, options: argparse.Namespace) -> Result:
    if options.allow_shutdown:
        return Result("shutdown", Status.OK, f"the controller is taken to run with {_FLAG}")
    ref = Ref(_DEPLOYMENT, options.service_account[0] if options.service_account else own_namespace(), "capv-affinity")
    deployment = None
    with suppress(KubeError):
        deployment = client.get(ref)
    needs = f"evacuation: [Shutdown] is declared, and needs {_FLAG} (the chart's evacuation.allowShutdown)"
    if deployment is None:
        return Result("shutdown", Status.WARNING, f"{needs}; {ref} cannot be read, so give that flag here if it is set")
    containers = dig(deployment, "spec", "template", "spec", "containers")
    if any(_FLAG in (*each.get("command", ()), *each.get("args", ())) for each in containers):
        return Result("shutdown", Status.OK, f"{ref} runs with {_FLAG}")
    return Result("shutdown", Status.FAILED, f"{needs}, which {ref} lacks", (str(ref),))


def _workload_cluster(client: Client, key: tuple[str, str], has_nodes: bool) -> Result:
    """A Cluster that has no Nodes yet may have no kubeconfig or apiserver either, so it gives only a warning."""
    namespace, name = key
    cluster = f"Cluster {namespace}/{name}"

    def result(status: Status, message: str) -> Result:
        return Result("workload cluster", status, f"{cluster}: {message}", (cluster,))

    kubeconfig = None
    try:
        kubeconfig = kubeconfig_for(client, namespace, name)
        missing = call(kubeconfig, missing_rights)
    except KubeError as error:
        if kubeconfig is None and error.status == HTTPStatus.FORBIDDEN:  # the controller's account may have the right
            return result(Status.WARNING, f"not checked: {error}")
        return result(lack(in_use=has_nodes), f"its Nodes cannot be drained: {error}")
    if missing:
        return result(lack(in_use=has_nodes), f"its kubeconfig may not: {'; '.join(missing)}")
    return result(Status.OK, "its kubeconfig may cordon and drain Nodes")
