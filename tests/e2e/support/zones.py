"""Failure domains: one for each compute cluster. CAPV accepts one only when its tags are attached."""

from sandboxlib.kube import Object
from sandboxlib.objects import CAPV, manifest
from tests.e2e.support.builders import compute_cluster
from tests.e2e.support.site import Site


def add_zones(site: Site, *compute_clusters: str) -> dict[str, str]:
    """Tag these compute clusters and make each a ready zone. Returns the compute cluster of each zone."""
    zones = {f"{site.name}-{name}": name for name in compute_clusters}
    site.add_to_vcenter(
        *(compute_cluster(name, [], tags={"k8s-region": site.name, "k8s-zone": zone}) for zone, name in zones.items())
    )
    for zone, name in zones.items():
        site.apply(*_zone(site, zone, name))

    def ready() -> bool:
        return all((site.get("VSphereDeploymentZone", zone) or {}).get("status", {}).get("ready") for zone in zones)

    site.eventually("the zones to be ready", ready)
    return zones


def _zone(site: Site, zone: str, name: str) -> list[Object]:
    domain = {
        "region": {"name": site.name, "type": "ComputeCluster", "tagCategory": "k8s-region"},
        "zone": {"name": zone, "type": "ComputeCluster", "tagCategory": "k8s-zone"},
        "topology": {
            "datacenter": site.name,
            "computeCluster": name,
            "datastore": site.location.datastore,
            "networks": [site.location.network],
        },
    }
    deployment = {
        "server": site.sandbox.vcsim.server,
        "failureDomain": zone,
        "controlPlane": True,
        "placementConstraint": {"resourcePool": site.location.resource_pool(name)},
    }
    return [
        manifest(CAPV, "VSphereFailureDomain", None, zone, spec=domain),
        manifest(CAPV, "VSphereDeploymentZone", None, zone, metadata={"labels": {"site": site.name}}, spec=deployment),
    ]
