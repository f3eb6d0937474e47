"""An application in a site's workload cluster, with a disruption budget."""

from sandboxlib.kube import Object, condition
from sandboxlib.objects import manifest
from tests.e2e.support.site import Site

APP = "shop"


def deploy(site: Site, replicas: int, min_available: int) -> None:
    """Returns once every replica is Ready, and the budget has counted them."""
    selector = {"matchLabels": {"app": APP}}
    pod = {"metadata": {"labels": {"app": APP}}, "spec": {"containers": [{"name": APP, "image": APP}]}}
    pods = {"replicas": replicas, "selector": selector, "template": pod}
    budget = {"selector": selector, "minAvailable": min_available}
    site.apply(
        manifest("apps/v1", "ReplicaSet", None, APP, spec=pods),
        manifest("policy/v1", "PodDisruptionBudget", None, APP, spec=budget),
    )
    healthy(site, replicas)


def healthy(site: Site, replicas: int) -> None:
    def counted() -> bool:
        return site.get("PodDisruptionBudget", APP).get("status", {}).get("currentHealthy") == replicas

    site.eventually(f"{replicas} Pods to be healthy", counted)


def on(site: Site, machine: str) -> list[Object]:
    return [pod for pod in site.items("Pod") if pod["spec"].get("nodeName") == node_name(site, machine)]


def node_name(site: Site, machine: str) -> str:
    return f"{machine}.{site.name}"


def is_ready(obj: Object) -> bool:
    return condition(obj, "Ready").get("status") == "True"
