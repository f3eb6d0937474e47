"""`capv-affinity explain` shows each host's verdict and score for one Machine."""

import argparse
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from capv_affinity.cli.exits import FINE, TROUBLE, UnusableError
from capv_affinity.cli.options import add_management_options, add_node_options, add_output_option
from capv_affinity.cli.output import write_report

if TYPE_CHECKING:
    from capv_affinity.reports.explanation import Explanation


def register(commands: Any) -> None:
    summary = "show each host's verdict and score for one Machine, waiting or running"
    parser = commands.add_parser("explain", help=summary, description=summary)
    parser.set_defaults(command=explain)
    parser.add_argument("machine", metavar="MACHINE", help="its name, or namespace/name; with --nodes, a Node's name")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="look for it in every namespace")
    add_output_option(parser, "table", "json", "yaml")
    add_management_options(parser)
    add_node_options(parser, "--all-namespaces", "--capv-namespace")


def explain(options: argparse.Namespace) -> int:
    from capv_affinity.reports.explanation_table import render

    if options.nodes:
        from capv_affinity.cli.nodes.reports import explain_node

        result = explain_node(options)
    else:
        result = _of_machine(options)
    write_report(options.output, partial(render, result), result.to_json)
    return TROUBLE if result.reason else FINE


def _of_machine(options: argparse.Namespace) -> "Explanation":
    from capv_affinity.api.conditions import Condition
    from capv_affinity.api.names import PLACEMENT
    from capv_affinity.cli.logins import read_snapshots
    from capv_affinity.cli.management import blind_spots, open_cluster
    from capv_affinity.providers.capv.expansion.fleet import every_machine
    from capv_affinity.reports.explanation import Explanation, NoSuchMachineError, explain_machine, machine_named

    prefix, _, name = options.machine.rpartition("/")
    if prefix and prefix != "machine.cluster.x-k8s.io":  # `kubectl get -o name` prints this prefix
        options.namespace, options.all_namespaces = prefix, False
    client, namespace, objects = open_cluster(options, everywhere=options.all_namespaces)
    machines = every_machine(objects)
    try:
        machine = machine_named(machines, name, namespace)
    except NoSuchMachineError as error:
        raise UnusableError(str(error)) from None

    if isinstance(access := machine.access, Condition):
        result = Explanation(machine, reason=access.message)
    else:
        snapshots, failures = read_snapshots(
            client, objects, [each for each in machines if each.access == access], machines, options
        )
        if failures:
            raise UnusableError(failures[machine])
        result = explain_machine(snapshots[0], machine)
    placement = objects.get(PLACEMENT, machine.identity.namespace, machine.name)
    return replace(result.with_placement(placement), warnings=blind_spots(objects))
