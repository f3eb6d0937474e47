"""The chart's webhook configuration, pointed at a port of this machine where nothing listens."""

from sandboxlib import manifests
from sandboxlib.kube import KubeError
from sandboxlib.objects import CAPV, manifest
from sandboxlib.waiting import wait_for

KIND = "MutatingWebhookConfiguration"


def install(servers, configuration, served_namespace):
    servers.kube.apply(manifests.served_locally(servers.folder, "controller", configuration))
    wait_for("the webhook to be called", lambda: is_called(servers, "VSphereVM", served_namespace))


def remove(servers, served_namespace):
    servers.kube.delete(KIND, None, "capv-affinity")
    wait_for("the webhook to be forgotten", lambda: not is_called(servers, "VSphereVM", served_namespace))


def is_called(servers, kind, namespace, **metadata):
    """Whether it stands in the way of creating such an object."""
    try:
        servers.kube.apply(manifest(CAPV, kind, namespace, "probe", metadata=metadata, spec={}), dry_run=True)
    except KubeError as error:
        if "connection refused" not in str(error):
            raise
        return True
    return False
