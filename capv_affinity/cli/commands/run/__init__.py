"""`capv-affinity run` starts the controller and its webhook."""

import argparse
from functools import partial
from typing import TYPE_CHECKING, Any

from capv_affinity.cli.commands.run.options import add_run_options
from capv_affinity.cli.exits import FINE, UnusableError
from capv_affinity.cli.options import add_node_options
from capv_affinity.cli.trust import shared_from

if TYPE_CHECKING:
    from capv_affinity.controller.loop import Settings
    from capv_affinity.kube.client import Client
    from capv_affinity.model.snapshot import Options

_LIVE_TIMEOUT = 2.5
"""Seconds for each apiserver request of the webhook, which has eight seconds for up to two reads and one write."""


def register(commands: Any) -> None:
    parser = commands.add_parser("run", help="run the controller and its webhook")
    parser.set_defaults(command=run)
    add_run_options(parser)
    webhook = "--webhook-addr", "--webhook-cert-dir"
    add_node_options(parser, "--namespace-selector", "--watch-filter", "--capv-namespace", "--allow-shutdown", *webhook)


def run(options: argparse.Namespace) -> int:
    from capv_affinity.cli.commands.run.logs import configure_logs
    from capv_affinity.cli.commands.run.nodes import node_replica
    from capv_affinity.controller.replica import Replica, favour_latency
    from capv_affinity.kube.client import Client, KubeError
    from capv_affinity.kube.context import own_namespace
    from capv_affinity.kube.lease import Lease
    from capv_affinity.providers.capv.admission import routes
    from capv_affinity.server.http import Address, ListenError, Server
    from capv_affinity.server.webhook import Webhook

    settings = None if options.nodes else settings_from(options)
    configure_logs(options.log_level)
    try:
        client = Client(options.context)
        client.check()
    except KubeError as error:
        raise UnusableError(str(error)) from None
    lease = None
    if options.leader_elect:
        home = options.leader_elect_namespace or (options.nodes and options.namespace) or own_namespace()
        lease = Lease(client, home, options.leader_elect_lease_duration)

    favour_latency()
    if settings is None:
        replica, why_not_ready = node_replica(client, lease, options, step_options(options))
    else:
        replica = Replica(client, settings, lease)
        why_not_ready = replica.why_not_ready
    server = Server()
    try:
        if settings and not options.no_webhook:
            read, patch = partial(client.get, timeout=_LIVE_TIMEOUT), partial(client.patch, timeout=_LIVE_TIMEOUT)
            webhook = Webhook(routes(read, patch, settings.scope, observing=options.observe))
            server.serve_webhook(Address(*options.webhook_addr), webhook, options.webhook_cert_dir)
        if options.metrics_addr:
            server.serve_metrics(Address(*options.metrics_addr))
        server.serve_health(Address(*options.health_addr), alive=replica.why_not_alive, ready=why_not_ready)
        if settings:
            _warn_if_not_served(client, settings)
        if not replica.run():
            raise UnusableError("the Lease has been lost, so another replica may be the leader")
    except ListenError as error:
        raise UnusableError(str(error)) from None
    finally:
        server.stop()
    return FINE


def _warn_if_not_served(client: "Client", settings: "Settings") -> None:
    """This only warns, because Cluster API may still be being installed."""
    import structlog

    from capv_affinity.cli.management import TRY_NODES
    from capv_affinity.kube.client import KubeError, NotServedError

    try:
        for kind in settings.provider.hold_kinds:
            client.resource(kind)
    except KubeError as error:
        if isinstance(error, NotServedError):
            structlog.get_logger().warning("waiting for a CRD", error=f"{error} {TRY_NODES}")


def step_options(options: argparse.Namespace) -> "Options":
    from capv_affinity.model.snapshot import Options

    return Options(
        options.observe,
        options.repair_cooldown,
        allows_shutdown=options.allow_shutdown,
        settle_time=options.evacuation_settle_time,
    )


def settings_from(options: argparse.Namespace) -> "Settings":
    from capv_affinity.api.model import InvalidError
    from capv_affinity.controller.loop import Settings
    from capv_affinity.kube.scope import Scope, parse_selector
    from capv_affinity.providers.capv.credentials import endpoint_for
    from capv_affinity.providers.capv.kubeconfigs import kubeconfig_for
    from capv_affinity.providers.capv.narrowing import Narrowing
    from capv_affinity.providers.capv.provider import CAPV

    try:
        selector = parse_selector(options.namespace_selector)
    except InvalidError as error:
        raise UnusableError(f"--namespace-selector: {error}") from None
    scope, insecure = (
        Scope(options.namespace, selector, options.watch_filter),
        options.insecure_skip_vcenter_verification,
    )
    return Settings(
        provider=CAPV,
        find_endpoint=partial(
            endpoint_for, insecure=insecure, ca_bundle=options.vcenter_ca_file, shared=shared_from(options)
        ),
        resync_period=options.resync_period,
        options=step_options(options),
        scope=scope,
        narrow=Narrowing(scope).of,
        find_kubeconfig=kubeconfig_for,
    )
