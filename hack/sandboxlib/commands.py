"""The command line of each part."""

import sys
from pathlib import Path

from sandboxlib.environment import PRODUCT
from sandboxlib.folder import Folder
from sandboxlib.tools import kubernetes_binary, manager_folder, vcsim_binary

Command = list[str | Path]

EVACUATION_FLAGS = ("--allow-shutdown", "--evacuation-settle-time=2")


def etcd(folder: Folder) -> Command:
    client, peer = (f"http://{folder.settings.address(port)}" for port in ("etcd", "etcd-peer"))
    return [
        kubernetes_binary("etcd"),
        f"--data-dir={folder.state / 'etcd'}",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--logger=zap",
        # This etcd cannot be asked for a watch's progress, for which the apiserver's cache waits up to 3 s.
        # A shorter interval costs CPU: at 250 ms, an idle sandbox took 40% of a core.
        "--experimental-watch-progress-notify-interval=1s",
    ]


def kube_apiserver(folder: Folder) -> Command:
    return [
        kubernetes_binary("kube-apiserver"),
        f"--etcd-servers=http://{folder.settings.address('etcd')}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={folder.settings.ports['kube-apiserver']}",
        f"--tls-cert-file={folder.pki / 'tls.crt'}",
        f"--tls-private-key-file={folder.pki / 'tls.key'}",
        f"--client-ca-file={folder.pki / 'ca.crt'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={folder.pki / 'sa.key'}",
        f"--service-account-signing-key-file={folder.pki / 'sa.key'}",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--disable-admission-plugins=TaintNodesByCondition",  # No node controller runs to lift the taint.
        "--feature-gates=WatchList=false,MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        f"--audit-policy-file={Path(__file__).with_name('audit.yaml')}",
        f"--audit-log-path={folder.audit_log}",
        "--shutdown-watch-termination-grace-period=1s",
    ]


def kube_controller_manager(folder: Folder) -> Command:
    controllers = "garbage-collector", "namespace", "serviceaccount", "replicaset", "disruption"
    return [
        kubernetes_binary("kube-controller-manager"),
        f"--kubeconfig={folder.kubeconfig}",
        f"--controllers={','.join(f'{name}-controller' for name in controllers)}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]


def manager(folder: Folder, name: str) -> Command:
    own = {
        "capi": ["--feature-gates=ClusterTopology=true"],
        "kubeadm-control-plane": ["--feature-gates=ClusterTopology=true"],
        "capv": [f"--credentials-file={folder.state / 'capv-credentials.json'}", "--insecure-diagnostics"],
    }
    return [
        manager_folder(name) / "manager",
        f"--kubeconfig={folder.kubeconfig}",
        "--leader-elect=false",
        f"--diagnostics-address={folder.settings.address('capv-metrics') if name == 'capv' else 0}",
        f"--health-addr={folder.settings.address(f'{name}-health')}",
        f"--webhook-port={folder.settings.ports[f'{name}-webhook']}",
        f"--webhook-cert-dir={folder.pki}",
        "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
        *own.get(name, []),
    ]


def vcsim(folder: Folder) -> Command:
    settings = folder.settings
    return [
        vcsim_binary(),
        *("-l", settings.address("vcsim")),
        *("-username", settings.username),
        *("-password", settings.password),
        *("-inventory", folder.inventory),
    ]


def guests(folder: Folder) -> Command:
    return [sys.executable, "-P", "-u", "-m", "sandboxlib.guests", folder.path]


def controller(folder: Folder) -> Command:
    return [
        PRODUCT,
        "run",
        *("--webhook-addr", folder.settings.address("controller-webhook")),
        *("--webhook-cert-dir", folder.pki),
        *("--health-addr", folder.settings.address("controller-health")),
        *("--metrics-addr", folder.settings.address("controller-metrics")),
        *("--shared-vcenter", f"{folder.settings.address('vcsim')}={folder.thumbprint.read_text()}"),
        *EVACUATION_FLAGS,
    ]
