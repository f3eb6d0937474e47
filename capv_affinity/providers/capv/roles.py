"""Reads from a Machine's labels whether it belongs to a control plane or to etcd."""

from collections.abc import Mapping

from capv_affinity.api import names
from capv_affinity.model.machine import WORKER, Role


def read_role(labels: Mapping[str, str]) -> Role:
    """Rancher labels every member of etcd, so its other control-plane Machines need no majority."""
    rancher_etcd = labels.get(names.RKE_ETCD_ROLE) == "true"
    rancher_control_plane = labels.get(names.RKE_CONTROL_PLANE_ROLE) == "true"
    is_control_plane = rancher_control_plane or names.CONTROL_PLANE in labels
    is_etcd = rancher_etcd or names.ETCD_CLUSTER in labels
    if not is_control_plane and not is_etcd:
        return WORKER
    if rancher_etcd or rancher_control_plane:
        return Role(is_control_plane, is_etcd, "etcd" if rancher_etcd else "")
    return Role(is_control_plane, is_etcd, "controlPlane" if is_control_plane else "etcd")
