"""What a real apiserver makes of the chart."""

from functools import partial

import pytest

from sandboxlib import manifests
from sandboxlib.chart import CHART, NAMESPACE, helm
from sandboxlib.kube import KubeError
from sandboxlib.objects import manifest
from sandboxlib.waiting import wait_for
from tests.install import dead_webhook
from tests.install.rendering import EVERYTHING, SELECTOR, by_kind, container_of, rendered

OBSERVE = {"observe": True}


def test_helm_installs_upgrades_and_uninstalls_and_policies_outlive_it(servers, new_namespace):
    kube, home = servers.kube, new_namespace()
    run = partial(helm, f"--namespace={home}", kubeconfig=servers.folder.kubeconfig)

    kinds = {*by_kind(), *by_kind(EVERYTHING)}

    def present():
        return {kind for kind in kinds if kube.get(kind, home, "capv-affinity")}

    run("install", "ours", CHART, values=OBSERVE)
    assert present() == by_kind(OBSERVE).keys()
    policy = manifest("capv-affinity.io/v1alpha1", "PlacementPolicy", home, "mine", spec={"machineSelector": {}})
    wait_for("the CRD to be served", lambda: kube.apply(policy), tolerate=(KubeError,))

    run("upgrade", "ours", CHART, values=EVERYTHING)  # whose webhook is for a namespace that does not exist
    assert present() == by_kind(EVERYTHING).keys()

    run("uninstall", "ours")
    assert present() == set()
    assert kube.get("PlacementPolicy", home, "mine")


@pytest.mark.parametrize("values", [{}, OBSERVE, EVERYTHING], ids=["default", "observe", "everything"])
def test_the_pod_is_admitted_at_the_restricted_level(servers, values):
    objects = by_kind(values)
    (namespace,) = (obj for obj in manifests.shipped() if obj["kind"] == "Namespace")
    servers.kube.apply(namespace)
    servers.kube.apply(objects["ServiceAccount"])
    pod = manifest("v1", "Pod", NAMESPACE, "replica", **objects["Deployment"]["spec"]["template"])

    servers.kube.apply(pod, dry_run=True)

    del pod["spec"]["securityContext"]
    with pytest.raises(KubeError, match='violates PodSecurity "restricted'):
        servers.kube.apply(pod, dry_run=True)


def granted(servers, values):
    """Applies the roles, and returns a way to ask the apiserver what they allow."""
    objects = [obj for obj in rendered(values) if "Role" in obj["kind"]]
    servers.kube.apply(manifest("v1", "Namespace", None, NAMESPACE))
    for obj in objects:
        servers.kube.apply(obj)

    def may(verb, resource, name="", namespace=NAMESPACE):
        resource, _, group = resource.partition(".")
        attributes = {"verb": verb, "group": group, "resource": resource, "name": name, "namespace": namespace}
        spec = {"user": f"system:serviceaccount:{NAMESPACE}:capv-affinity", "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return servers.kube.request("POST", path, {"spec": spec})["status"]["allowed"]

    return may


def test_the_controller_cannot_list_secrets_destroy_machines_or_take_another_lease(servers):
    may = granted(servers, {})
    wait_for("the roles", lambda: may("get", "secrets") and may("patch", "leases.coordination.k8s.io", "capv-affinity"))

    assert not any(may(verb, "secrets") for verb in ("list", "watch", "create", "patch"))
    assert not any(may("delete", kind) for kind in ("machines.cluster.x-k8s.io", "clusters.cluster.x-k8s.io"))
    assert not may("delete", "vspherevms.infrastructure.cluster.x-k8s.io")
    assert not may("patch", "mutatingwebhookconfigurations.admissionregistration.k8s.io", namespace="")
    assert not may("patch", "leases.coordination.k8s.io", "another")
    assert not may("create", "leases.coordination.k8s.io", namespace="kube-system")


def test_the_webhook_is_called_for_just_the_namespaces_that_the_controller_selects(servers, new_namespace):
    values = {"namespaceSelector": SELECTOR}
    fitting = {"tier": "prod", "site": "b", "paid": ""}
    served = new_namespace(**fitting)
    misfits = ({"tier": "dev"}, {"site": "c"}, {"zone": "c"}, {"legacy": "yes"})
    others = [new_namespace(), new_namespace(tier="prod", site="a"), *(new_namespace(**fitting | m) for m in misfits)]
    opted_out = new_namespace(**fitting, **{"capv-affinity.io/ignore": ""})
    (argument,) = (each for each in container_of(values)["args"] if "selector" in each)
    dead_webhook.install(servers, by_kind(values)[dead_webhook.KIND], served)

    called = {name for name in (served, opted_out, *others) if dead_webhook.is_called(servers, "VSphereMachine", name)}
    selected = {obj["metadata"]["name"] for obj in servers.kube.items("Namespace", None, argument.partition("=")[2])}

    dead_webhook.remove(servers, served)
    assert called == selected - {opted_out} == {served}


def test_one_namespace_and_a_watch_filter_narrow_the_webhook_too(servers, new_namespace):
    served, other = new_namespace(), new_namespace()
    dead_webhook.install(servers, by_kind({"watchNamespace": served, "watchFilter": "blue"})[dead_webhook.KIND], served)

    called = {
        (namespace, colour)
        for namespace in (served, other)
        for colour in ("blue", "green")
        if dead_webhook.is_called(
            servers, "VSphereMachine", namespace, labels={"cluster.x-k8s.io/watch-filter": colour}
        )
    }

    dead_webhook.remove(servers, served)
    assert called == {(served, "blue")}
