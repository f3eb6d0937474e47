"""`capv-affinity release` removes our holds, from one Machine or from all Machines when uninstalling."""

import argparse
import re
from typing import Any

from capv_affinity.cli.exits import FINE, UnusableError
from capv_affinity.cli.options import add_node_options, add_vcenter_options
from capv_affinity.cli.output import complain, write
from capv_affinity.cli.trust import add_shared_options
from capv_affinity.terminal.styler import printable

_NOTHING_HELD = "Nothing is held, so nothing was changed."


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "release",
        help="let held Machines boot unplaced, or clean up after run --nodes",
        description="Let held Machines boot wherever vCenter puts them, and undo their evacuations. "
        "This needs neither the controller nor vCenter. With --nodes, remove our labels and annotations from all "
        "Nodes, and delete their Placements.",
    )
    parser.set_defaults(command=release)
    add = parser.add_argument
    add("machines", nargs="*", type=_name, metavar="MACHINE")
    add("--cluster", type=_name, metavar="NAME", help="every Machine of this Cluster")
    where = parser.add_mutually_exclusive_group().add_argument
    where(
        "-n",
        "--namespace",
        type=_name,
        help="default: the context's. Given alone, it releases the whole namespace and opts it out",
    )
    where("-A", "--all-namespaces", action="store_true", help="in every namespace; the webhook stays")
    where("--all", action="store_true", help="remove the webhook and every hold")
    add("--remove-rules", action="store_true", help="also remove our DRS rules and groups, which does need vCenter")
    add("--dry-run", action="store_true", help="say what would change, and change nothing")
    add("--context", help="the kubeconfig context to use")
    add_vcenter_options(parser)
    add_shared_options(parser)
    add_node_options(parser, "MACHINE", "--cluster", "--all-namespaces", "--capv-namespace").add_argument(
        "--wait", type=_seconds, metavar="SECONDS", help="first wait this long at most for the controller to stop"
    )


def release(options: argparse.Namespace) -> int:
    if options.nodes:
        from capv_affinity.cli.commands.release.nodes import release_nodes

        report, idle = release_nodes(options), "Nothing of ours was found, so nothing was changed."
        return _tell(report.changes, report.warnings, report.failures, dry_run=options.dry_run, idle=idle)
    _check(options)

    from capv_affinity.cli.commands.release.rules import remove_rules
    from capv_affinity.cli.management import TRY_NODES
    from capv_affinity.kube.client import Client, KubeError, NotServedError
    from capv_affinity.kube.context import namespace_of_context
    from capv_affinity.providers.capv.release import Selection
    from capv_affinity.providers.capv.release_evacuations import EvacuationRelease
    from capv_affinity.providers.capv.release_job import NothingThereError, Release

    opts_out = bool(options.namespace) and not (options.machines or options.cluster)
    try:
        client = Client(options.context)
        everywhere = options.all or options.all_namespaces
        namespace = "" if everywhere else options.namespace or namespace_of_context(options.context)
        selection = Selection(namespace, options.cluster or "", frozenset(options.machines))
        job = Release(client, selection, dry_run=options.dry_run)
        job.check_selection()
    except NotServedError as error:
        raise UnusableError(f"{error} {TRY_NODES}") from None
    except (KubeError, NothingThereError) as error:
        raise UnusableError(str(error)) from None

    try:
        # Stop the webhook from acting first, or it would add new holds while we remove them.
        if options.all:
            job.remove_webhook()
        elif opts_out:
            job.opt_out()
        else:
            job.exempt()
        job.lift_holds()
        job.clear_conditions()
        if options.all or opts_out or options.remove_rules:
            job.retract_moves()
        was_evacuating = EvacuationRelease(client, selection, job.report, dry_run=options.dry_run).run()
        if was_evacuating and not opts_out and (where := job.running_controller()):
            job.report.warnings.append(
                f"the controller still runs in {where}, and will evacuate a host again that is entering maintenance; "
                "cancel the maintenance, or give the Machines the annotation capv-affinity.io/do-not-disrupt"
            )
        if options.remove_rules:
            remove_rules(client, selection, options, job.report)
    except NotServedError as error:  # Running this again would not help.
        _tell(job.report.changes, job.report.warnings, job.report.failures, dry_run=options.dry_run, idle="")
        raise UnusableError(f"{error} {TRY_NODES}") from None
    except KubeError as error:
        job.report.failures.append(str(error))
    if (options.all or options.remove_rules) and not opts_out and (where := job.running_controller()):
        job.report.warnings.append(
            f"the controller still runs in {where}, and will go on pausing new Machines and writing rules; "
            "stop it, and run this again"
        )
    return _tell(job.report.changes, job.report.warnings, job.report.failures, dry_run=options.dry_run)


def _tell(
    changes: list[str], warnings: list[str], failures: list[str], *, dry_run: bool, idle: str = _NOTHING_HELD
) -> int:
    lines = [f"{change} (dry run)" if dry_run else change for change in changes]
    for warning in warnings:
        complain(f"warning: {warning}")
    if failures:
        for line in (*lines, *failures):
            complain(line)
        raise UnusableError("some changes failed; it is safe to run this again")
    write("".join(f"{printable(line)}\n" for line in lines or [idle] if line))
    return FINE


def _check(options: argparse.Namespace) -> None:
    if options.all and (options.machines or options.cluster):
        raise UnusableError("--all is for every Machine, so it takes no MACHINE and no --cluster")
    if options.machines and options.all_namespaces:
        raise UnusableError("a MACHINE is named within one namespace: use -n, not -A")
    if options.machines and options.remove_rules:
        raise UnusableError("a rule covers several Machines: use --remove-rules with --cluster, -n or --all")
    if not (options.machines or options.cluster or options.namespace or options.all_namespaces or options.all):
        raise UnusableError(
            "say what to release: MACHINE, --cluster NAME, -n NAMESPACE, -A or --all; or --nodes, after run --nodes"
        )


def _seconds(text: str) -> int:
    if not re.fullmatch("[0-9]{1,4}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of seconds below 10,000")
    return int(text)


def _name(text: str) -> str:
    """Validate a name. An empty name, such as from an unset shell variable, must not select everything."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a Kubernetes name")
    return text
