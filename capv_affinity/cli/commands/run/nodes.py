"""Sets up the replica of `run --nodes`."""

import argparse
from collections.abc import Callable
from functools import partial

from capv_affinity.cli.nodes.settings import provider_of, secret_of, trust_of
from capv_affinity.controller.loop import Settings
from capv_affinity.controller.replica import Replica
from capv_affinity.kube.client import Client
from capv_affinity.kube.lease import Lease
from capv_affinity.model.snapshot import Options
from capv_affinity.providers.nodes.credentials import endpoint_for
from capv_affinity.providers.nodes.known_vcenters import KnownVCenters


def node_replica(
    client: Client, lease: Lease | None, options: argparse.Namespace, step_options: Options
) -> tuple[Replica, Callable[[], str | None]]:
    """Return the replica and its readiness check. It is not ready until the Secret has named a vCenter."""
    secret, trust = secret_of(options), trust_of(options)
    vcenters = KnownVCenters(client, secret, trust)
    settings = Settings(
        provider=provider_of(options, vcenters.accesses),
        find_endpoint=partial(endpoint_for, secret=secret, trust=trust),
        resync_period=options.resync_period,
        options=step_options,
    )
    replica = Replica(client, settings, lease)
    vcenters.follow(options.resync_period, replica.wake, replica.stopping)
    return replica, lambda: replica.why_not_ready() or vcenters.trouble()
