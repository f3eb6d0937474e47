"""Options that several commands share."""

import argparse
import re
from functools import partial
from typing import Any

from capv_affinity.cli.exits import UnusableError
from capv_affinity.cli.trust import add_shared_options, namespace_name

DEFAULT_SECRET = "capv-affinity-vcenter"
DEFAULT_CLUSTER_NAME = "local"

_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"


def add_manifest_options(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    add_files_option(parser, required=required)
    parser.add_argument(
        "-n", "--namespace", help="for objects that name none; default: default, or the context's with plan --live"
    )


def add_files_option(parser: Any, *, required: bool) -> None:
    parser.add_argument(
        "-f",
        "--filename",
        dest="files",
        nargs="+",
        action="extend",
        required=required,
        metavar="FILE",
        help="manifests in YAML or JSON: files, folders, or - for standard input",
    )


def add_output_option(parser: argparse.ArgumentParser, *formats: str) -> None:
    parser.add_argument("-o", "--output", choices=formats, default=formats[0], help="default: %(default)s")


def add_management_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that reads Machines and then their vCenters."""
    parser.add_argument("-n", "--namespace", help="default: the context's")
    parser.add_argument("--context", help="the kubeconfig context to use")
    add_shared_options(parser)
    add_vcenter_options(parser)


def add_vcenter_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a live vCenter").add_argument
    add("--server", help="host, host:port or URL; default: GOVC_URL or VSPHERE_SERVER")
    add("--username", help="default: GOVC_USERNAME or VSPHERE_USERNAME")
    add("--password", help="other users can see a flag, so prefer GOVC_PASSWORD or VSPHERE_PASSWORD")
    add("--thumbprint", help="of its certificate, SHA-1 or SHA-256; default: VSPHERE_TLS_THUMBPRINT")
    add("--vcenter-ca-file", metavar="FILE", help="PEM certificates to trust; default: GOVC_TLS_CA_CERTS")
    add(
        "--insecure-skip-vcenter-verification",
        action="store_true",
        help="accept any certificate if no thumbprint is given; default: GOVC_INSECURE",
    )


def add_node_options(parser: argparse.ArgumentParser, *refused: str) -> argparse._ArgumentGroup:
    """Add `--nodes` and the options that need it. `refused` are the options that cannot go with it."""
    group = parser.add_argument_group(
        "a cluster without Cluster API",
        "With --nodes, -n names the namespace that capv-affinity is installed in. --shared-vcenter names the "
        "Secret's servers to use, or further servers for your own login.",
    )
    add = group.add_argument
    add("--nodes", action="store_true", help="the machines are this cluster's own Nodes")
    add(
        "--vcenter-secret",
        type=partial(_matching, rf"([a-z0-9]([-a-z0-9]{{0,61}}[a-z0-9])?/)?{_DNS_NAME}", "the name of a Secret"),
        metavar="[NAMESPACE/]NAME",
        help=f"the Secret with each vCenter's login; default: {DEFAULT_SECRET}",
    )
    add(
        "--pool-label",
        type=partial(_matching, rf"({_DNS_NAME}/)?{_LABEL_VALUE}", "the key of a label"),
        metavar="KEY",
        help="Nodes with the same value of this label are one pool; default: by what made them, or by role",
    )
    add(
        "--cluster-name",
        type=partial(_matching, _LABEL_VALUE, "a name of up to 63 letters, digits, dashes and dots"),
        metavar="NAME",
        help=f"what reports, metrics and DRS rules call this cluster; default: {DEFAULT_CLUSTER_NAME}",
    )
    parser.set_defaults(check_mode=partial(_check_mode, parser, group, refused))
    return group


def _check_mode(
    parser: argparse.ArgumentParser,
    group: argparse._ArgumentGroup,
    refused: tuple[str, ...],
    options: argparse.Namespace,
) -> None:
    """Refuse an option that would have no effect, with or without `--nodes`."""
    for action in parser._actions:
        name = action.option_strings[-1] if action.option_strings else action.metavar
        is_misplaced = name in refused if options.nodes else action in group._group_actions
        if is_misplaced and _is_given(action, options):
            cause = "cannot be used with --nodes, which takes all Nodes of one live cluster, and has no webhook or CAPV"
            raise UnusableError(f"{name} {cause if options.nodes else 'needs --nodes'}")
    if options.nodes and options.namespace:
        try:
            namespace_name(options.namespace)
        except argparse.ArgumentTypeError as error:
            raise UnusableError(f"--namespace: {error}") from None


def _is_given(action: argparse.Action, options: argparse.Namespace) -> bool:
    default = action.type(action.default) if callable(action.type) and action.default else action.default
    return bool(value := getattr(options, action.dest)) and value != default


def _matching(pattern: str, meaning: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise argparse.ArgumentTypeError(f"{text!r} is not {meaning}")
    return text
