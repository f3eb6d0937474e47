"""How each part is started, and how it shows that it is ready."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import urllib3

from sandboxlib import ROOT, commands, manifests, nodes, pki
from sandboxlib.folder import Folder
from sandboxlib.inventory import TEMPLATE
from sandboxlib.kube import Kube, KubeError
from sandboxlib.objects import CAPV, manifest
from sandboxlib.tools import MANAGERS
from sandboxlib.vcsim import Vcsim

NOT_YET = (KubeError, OSError, urllib3.exceptions.HTTPError)
PROBE_NAMESPACE = "sandbox-probe"


@dataclass(frozen=True)
class Launch:
    command: commands.Command
    ready: Callable[[], object]
    """True once the part is ready. Until then it may also raise one of NOT_YET."""
    env: dict[str, str] = field(default_factory=dict)


def prepare(name: str, folder: Folder, kube: Kube, flags: tuple[str, ...] = ()) -> Launch:
    """Put in place what the part needs. Safe to repeat."""
    settings = folder.settings
    ready: Callable[[], object]
    match name:
        case "etcd":
            ready = partial(_answers, f"http://{settings.address('etcd')}/health")
            return Launch(commands.etcd(folder), ready, {"ETCD_UNSUPPORTED_ARCH": "arm64"})
        case "vcsim":
            return Launch(commands.vcsim(folder), Vcsim(settings.vcsim_url).ready)
        case "kube-apiserver":
            return Launch(commands.kube_apiserver(folder), partial(kube.request, "GET", "/readyz"))
        case "kube-controller-manager":
            return Launch(commands.kube_controller_manager(folder), _after_logging(folder, name, "Caches are synced"))
        case "guests":
            ready = _after_logging(folder, name, "Guests are ready")
            return Launch(commands.guests(folder), ready, {"PYTHONPATH": str(ROOT / "hack")})
        case "controller" if nodes.is_for_nodes(folder):
            command, env = nodes.controller(folder, kube, nodes.VALUES)
            return Launch(command, partial(_answers, f"http://{settings.address('controller-health')}/readyz"), env)
        case "controller":
            return _controller(folder, kube, observing="--observe" in flags)
        case _:
            assert name in MANAGERS
            if name == "capv":
                _give_capv_credentials(folder, kube)
            ready = partial(_answers, f"http://{settings.address(f'{name}-health')}/readyz")
            return Launch(commands.manager(folder, name), ready, {"POD_NAMESPACE": "capv-system"})


def _give_capv_credentials(folder: Folder, kube: Kube) -> None:
    """The Secret that clusterctl makes, and the file that a Pod would mount from it."""
    text = json.dumps({"username": folder.settings.username, "password": folder.settings.password})
    (folder.state / "capv-credentials.json").write_text(text)
    kube.apply(manifest("v1", "Namespace", None, "capv-system"))
    name = "capv-manager-bootstrap-credentials"
    kube.apply(manifest("v1", "Secret", "capv-system", name, stringData={"credentials.yaml": text}))


def _controller(folder: Folder, kube: Kube, *, observing: bool) -> Launch:
    if not folder.thumbprint.exists():  # Kept, so that the controller can be started while vcsim is down.
        folder.thumbprint.write_text(Vcsim(folder.settings.vcsim_url).thumbprint)
    manifests.install_controller(folder, kube)
    kube.apply(manifest("v1", "Namespace", None, PROBE_NAMESPACE))
    account = kube.path("ServiceAccount", "capv-affinity-system", "capv-affinity")
    answer = kube.request("POST", f"{account}/token", {"spec": {"expirationSeconds": 365 * 24 * 3600}})
    kubeconfig = folder.state / "controller.kubeconfig"
    kubeconfig.write_text(pki.kubeconfig(folder, {"token": answer["status"]["token"]}))

    def ready() -> bool:
        answers = _answers(f"http://{folder.settings.address('controller-health')}/readyz")
        return answers and (observing or _holds_clones(kube))

    return Launch(commands.controller(folder), ready, {"KUBECONFIG": str(kubeconfig)})


def _holds_clones(kube: Kube) -> bool:
    """The apiserver takes a moment to act on a webhook configuration, and a Machine made in it would slip through."""
    spec = {"template": TEMPLATE, "network": {"devices": [{"networkName": "probe", "dhcp4": True}]}}
    admitted = kube.apply(manifest(CAPV, "VSphereMachine", PROBE_NAMESPACE, "probe", spec=spec), dry_run=True)
    return "cluster.x-k8s.io/paused" in admitted["metadata"].get("annotations", {})


def _answers(url: str) -> bool:
    return urllib3.request("GET", url, timeout=5, retries=False).status == 200


def _after_logging(folder: Folder, name: str, text: str) -> Callable[[], bool]:
    """For a part without a port. What its earlier runs logged does not count."""
    log = folder.log(name)
    start = log.stat().st_size if log.exists() else 0
    return lambda: text.encode() in log.read_bytes()[start:]
