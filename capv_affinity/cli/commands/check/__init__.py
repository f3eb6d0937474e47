"""`capv-affinity check` tests whether the controller has what it needs in Kubernetes and in each vCenter."""

import argparse
import re
from functools import partial
from typing import Any

from capv_affinity.cli.exits import FINE, TROUBLE, UNUSABLE
from capv_affinity.cli.options import add_management_options, add_node_options, add_output_option
from capv_affinity.cli.output import complain, write_report


def register(commands: Any) -> None:
    summary = "check each vCenter's certificate and privileges, Kubernetes permissions, the CRDs and the webhook"
    parser = commands.add_parser("check", help=summary, description=f"{summary}; changes nothing")
    parser.set_defaults(command=check)
    add = parser.add_argument
    add("-A", "--all-namespaces", action="store_true", help="the vCenters of every namespace")
    add("--only", choices=("kubernetes", "vcenter"), help="check just one side")
    add("--observe", action="store_true", help="for `run --observe`, which needs no webhook and writes little")
    add(
        "--service-account",
        type=_service_account,
        metavar="NAMESPACE/NAME",
        help="check its Kubernetes permissions; default: your own",
    )
    add("--watch-filter", default="", metavar="VALUE", help="the controller's --watch-filter, if it has one")
    add("--allow-shutdown", action="store_true", help="the controller has this flag; default: as its Deployment says")
    add_output_option(parser, "table", "json", "yaml")
    add_management_options(parser)
    add = parser.add_argument_group("where VMs will go, for a vCenter that has no Machines yet").add_argument
    for name in ("datacenter", "resource-pool", "folder"):
        variable = name.upper().replace("-", "_")
        add(f"--{name}", metavar="PATH", help=f"default: GOVC_{variable} or VSPHERE_{variable}, else all")
    locations = "--datacenter", "--resource-pool", "--folder"
    add_node_options(parser, "--all-namespaces", "--watch-filter", "--allow-shutdown", "--capv-namespace", *locations)


def check(options: argparse.Namespace) -> int:
    from capv_affinity.cli.commands.check.kubernetes import check_kubernetes, connect
    from capv_affinity.cli.commands.check.logins import check_logins
    from capv_affinity.cli.commands.check.nodes import check_nodes
    from capv_affinity.cli.commands.check.results import Section, Status, render, to_json

    if options.nodes:
        sections = check_nodes(options)
    else:
        client, sections = connect(options), list[Section]()
        if options.only != "vcenter":
            sections.append(("Kubernetes", check_kubernetes(client, options)))
        if options.only != "kubernetes":
            sections += check_logins(client, options)

    statuses = {found.status for _, results in sections for found in results}
    if Status.UNUSABLE in statuses:
        for target, results in sections:
            for found in results:
                if found.status in (Status.UNUSABLE, Status.FAILED):
                    complain(f"{target}: {found.check}: {found.message}")
        return UNUSABLE
    write_report(options.output, partial(render, sections), partial(to_json, sections))
    return TROUBLE if Status.FAILED in statuses else FINE


def _service_account(text: str) -> tuple[str, str]:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9.-]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAMESPACE/NAME, such as capv-affinity-system/capv-affinity")
    namespace, _, name = text.partition("/")
    return namespace, name
