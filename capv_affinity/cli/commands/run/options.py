"""The options of `capv-affinity run`."""

import argparse
import re
from pathlib import Path

from capv_affinity.cli.trust import add_shared_options, namespace_name


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--context", help="the kubeconfig context to use")
    add("--observe", action="store_true", help="only report: hold nothing, and write nothing to vCenter")
    add(
        "--repair-cooldown",
        type=_seconds,
        default=600.0,
        metavar="SECONDS",
        help="the pause between two repairs in one Cluster; default: %(default)s",
    )
    add("--log-level", choices=("debug", "info", "warning", "error"), default="info")

    add = parser.add_argument_group("evacuation").add_argument
    add(
        "--allow-shutdown",
        action="store_true",
        help="allow evacuation by Shutdown, which drains Nodes with the workload clusters' kubeconfigs",
    )
    add(
        "--evacuation-settle-time",
        type=_seconds,
        default=60.0,
        metavar="SECONDS",
        help="how long a quorum member has to be back before the next may go down; default: %(default)s",
    )

    add = parser.add_argument_group("scope").add_argument
    add("-n", "--namespace", type=_optional_namespace, default="", help="see only this namespace; default: all")
    add(
        "--namespace-selector",
        default="",
        metavar="SELECTOR",
        help="govern only the namespaces that this label selector matches",
    )
    add(
        "--watch-filter",
        type=_label_value,
        default="",
        metavar="VALUE",
        help="see only the Machines whose VSphereMachine has the label cluster.x-k8s.io/watch-filter with this value",
    )

    vcenter = parser.add_argument_group("vCenter")
    add_shared_options(vcenter)
    add = vcenter.add_argument
    add(
        "--vcenter-ca-file",
        type=_ca_file,
        default="",
        metavar="FILE",
        help="certificate authorities, in PEM, for a vCenter without a thumbprint; default: the system's",
    )
    add(
        "--insecure-skip-vcenter-verification",
        action="store_true",
        help="accept any certificate from a vCenter for which no thumbprint is given",
    )
    add(
        "--resync-period",
        type=_seconds,
        default=15.0,
        metavar="SECONDS",
        help="how often an idle controller reads each vCenter; default: %(default)s",
    )

    add = parser.add_argument_group("leader election").add_argument
    add("--leader-elect", action="store_true", help="decide only while holding the Lease capv-affinity")
    add(
        "--leader-elect-namespace",
        type=namespace_name,
        metavar="NAME",
        help="where the Lease is; default: the Pod's own, else capv-affinity-system",
    )
    add(
        "--leader-elect-lease-duration",
        type=_whole_seconds,
        default=15,
        metavar="SECONDS",
        help="how long a standby waits for a silent leader; default: %(default)s",
    )

    add = parser.add_argument_group("listeners").add_argument
    add("--webhook-addr", type=_address, default=":9443", metavar="HOST:PORT", help="default: %(default)s")
    add(
        "--webhook-cert-dir",
        type=Path,
        default="/etc/capv-affinity/tls",
        metavar="DIR",
        help="holds tls.crt and tls.key; default: %(default)s",
    )
    add("--no-webhook", action="store_true", help="serve no webhook, and need no certificate")
    add(
        "--health-addr",
        type=_address,
        default=":9440",
        metavar="HOST:PORT",
        help="serves /healthz and /readyz; default: %(default)s",
    )
    add(
        "--metrics-addr",
        type=lambda text: None if text == "0" else _address(text),
        default=":8080",
        metavar="HOST:PORT",
        help="serves /metrics, unless it is 0; default: %(default)s",
    )


def _address(text: str) -> tuple[str | None, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT or :PORT")
    return host.strip("[]") or None, int(port)


def _seconds(text: str) -> float:
    try:
        if 0.1 <= float(text) <= 3600:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0.1 to 3600")


def _whole_seconds(text: str) -> int:
    if not re.fullmatch("[0-9]{1,4}s?", text) or not 2 <= int(text.removesuffix("s")) <= 3600:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of seconds from 2 to 3600")
    return int(text.removesuffix("s"))


def _optional_namespace(text: str) -> str:
    return text and namespace_name(text)


def _label_value(text: str) -> str:
    if not re.fullmatch(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not the value of a label")
    return text


def _ca_file(text: str) -> str:
    if text:
        from capv_affinity.vsphere.connection import trusting
        from capv_affinity.vsphere.errors import VCenterError

        try:
            trusting(text)
        except VCenterError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
    return text
