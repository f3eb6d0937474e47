"""`capv-affinity run`: the controller and its webhook."""

import argparse
import signal
import threading
from functools import partial
from pathlib import Path
from typing import Any

from capv_affinity.cli.exits import FINE, UnusableError

_LIVE_READ_TIMEOUT = 5.0


def register(commands: Any) -> None:
    parser = commands.add_parser("run", help="run the controller and its webhook")
    parser.set_defaults(command=run)
    add = parser.add_argument
    add("--context", help="the kubeconfig context to use")
    add("--webhook-addr", type=_address, default=":9443", metavar="HOST:PORT", help="default: %(default)s")
    add(
        "--webhook-cert-dir",
        type=Path,
        default="/etc/capv-affinity/tls",
        metavar="DIR",
        help="holds tls.crt and tls.key; default: %(default)s",
    )
    add(
        "--health-addr",
        type=_address,
        default=":9440",
        metavar="HOST:PORT",
        help="serves /healthz and /readyz; default: %(default)s",
    )
    add(
        "--resync-period",
        type=_seconds,
        default=15.0,
        metavar="SECONDS",
        help="how often an idle controller reads each vCenter; default: %(default)s",
    )
    add(
        "--insecure-skip-vcenter-verification",
        action="store_true",
        help="accept any certificate from a vCenter for which no thumbprint is given",
    )
    add("--observe", action="store_true", help="only report: hold nothing, and write nothing to vCenter")
    add(
        "--repair-cooldown",
        type=_seconds,
        default=600.0,
        metavar="SECONDS",
        help="the rest between two repairs in one Cluster; default: %(default)s",
    )
    add("--log-level", choices=("debug", "info", "warning", "error"), default="info")


def run(options: argparse.Namespace) -> int:
    from capv_affinity.cli.logs import configure_logs
    from capv_affinity.controller.loop import Controller, Settings
    from capv_affinity.kube.client import Client, KubeError
    from capv_affinity.reconcile.world import Options
    from capv_affinity.server.admission import HOOKS, OBSERVING_HOOKS
    from capv_affinity.server.http import Address, ListenError, Server

    configure_logs(options.log_level)
    try:
        client = Client(options.context)
        client.check()
        conduct = Options(options.observe, options.repair_cooldown)
        settings = Settings(options.resync_period, options.insecure_skip_vcenter_verification, conduct)
        controller = Controller(client, settings)
        hooks = OBSERVING_HOOKS if options.observe else HOOKS
        server = Server(partial(client.get, timeout=_LIVE_READ_TIMEOUT), controller.synced.is_set, hooks)
        server.start(Address(*options.webhook_addr), options.webhook_cert_dir, Address(*options.health_addr))
    except (KubeError, ListenError) as error:
        raise UnusableError(str(error)) from None

    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler interrupts the deciding thread, which may hold the very lock that `stop` needs.
        signal.signal(number, lambda *_: threading.Thread(target=controller.stop).start())
    try:
        controller.run()
    finally:
        server.stop()
    return FINE


def _address(text: str) -> tuple[str | None, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT or :PORT")
    return host.strip("[]") or None, int(port)


def _seconds(text: str) -> float:
    try:
        if 0.1 <= float(text) <= 3600:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0.1 to 3600")
