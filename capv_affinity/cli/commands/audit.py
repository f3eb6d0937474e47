"""`capv-affinity audit` shows what each failure would take down, and how many more Machines fit."""

import argparse
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from capv_affinity.cli.exits import FINE, TROUBLE, UnusableError
from capv_affinity.cli.garbage import uncollected
from capv_affinity.cli.options import add_files_option, add_management_options, add_node_options, add_output_option
from capv_affinity.cli.output import complain, ink_for_stdout, write, write_page, write_report

if TYPE_CHECKING:
    from capv_affinity.model.machine import Machine
    from capv_affinity.reports.audit import Audit, Scope


def register(commands: Any) -> None:
    summary = "show what the failure of a host, rack or zone would take down, and how many more Machines fit"
    parser = commands.add_parser("audit", help=summary, description=f"{summary}; needs nothing installed")
    parser.set_defaults(command=audit)
    add = parser.add_argument
    add("-A", "--all-namespaces", action="store_true", help="in every namespace")
    add(
        "--cluster",
        action="append",
        default=[],
        metavar="[NAMESPACE/]NAME",
        help="report only on this Cluster; may be repeated",
    )
    add(
        "--by",
        action="append",
        default=[],
        metavar="KEY",
        help="also fail each domain of this topology key, such as tag.vmware.io/rack; may be repeated",
    )
    add(
        "--fail-on",
        default="host",
        metavar="KEY",
        help="exit 1 if one domain of this topology key could end a quorum that placement can protect; "
        "default: %(default)s",
    )
    add("--keep-going", action="store_true", help="report on the others when a vCenter cannot be read, and exit 1")
    add_output_option(parser, "table", "wide", "json", "yaml", "html")
    offline = parser.add_argument_group("instead of a management cluster, the input of plan")
    add_files_option(offline, required=False)
    offline.add_argument("--inventory", metavar="FILE", help="an Inventory; without it, a live vCenter is read")
    add_management_options(parser)
    add_node_options(parser, "--all-namespaces", "--cluster", "--filename", "--inventory", "--capv-namespace")


def audit(options: argparse.Namespace) -> int:
    from capv_affinity.reports.audit_json import to_json
    from capv_affinity.reports.audit_table import render
    from capv_affinity.reports.verdict import Severity, verdict

    if options.inventory is not None and not options.files:
        raise UnusableError("--inventory needs the manifests too; name them with -f")
    fail_on = _key("--fail-on", options.fail_on)
    keys = (*(_key("--by", text) for text in options.by), fail_on)
    with uncollected():
        result, has_problems = _gather(options, keys)
        _require_keys(result, keys)
        if options.output == "wide":
            write(render(result, ink_for_stdout(), fail_on=fail_on, wide=True))
        elif options.output == "html":
            from capv_affinity.reports.page.render import audit_page

            write_page(audit_page(result, time.time(), fail_on=fail_on, keys=keys, is_planned=bool(options.files)))
        else:
            write_report(options.output, partial(render, result, fail_on=fail_on), partial(to_json, result))
    is_critical = any(statement.severity is Severity.CRITICAL for statement in verdict(result, fail_on))
    return TROUBLE if is_critical or has_problems else FINE


def _gather(options: argparse.Namespace, keys: tuple[str, ...]) -> tuple["Audit", bool]:
    """Return the audit, and whether its input has problems that the audit's verdict may not show."""
    if options.nodes:
        from capv_affinity.cli.nodes.reports import audit_nodes

        return audit_nodes(options, keys)
    return _of_files(options, keys) if options.files else (_of_cluster(options, keys), False)


def _of_cluster(options: argparse.Namespace, keys: tuple[str, ...]) -> "Audit":
    from capv_affinity.api import names
    from capv_affinity.api.conditions import Condition
    from capv_affinity.cli.logins import read_snapshots, tag_warnings
    from capv_affinity.cli.management import blind_spots, open_cluster
    from capv_affinity.providers.capv.expansion.fleet import every_machine
    from capv_affinity.reports.audit import Problem, make_audit

    client, namespace, objects = open_cluster(options, everywhere=options.all_namespaces)
    if namespace and names.NAMESPACE not in objects.unknown and not objects.get(names.NAMESPACE, "", namespace):
        raise UnusableError(f"there is no namespace {namespace}")  # otherwise a typo would pass a CI check
    everyone = every_machine(objects)
    scope = _scope(options.cluster, keys, everyone)
    machines = list(filter(scope.includes, everyone))
    snapshots, failures = read_snapshots(client, objects, machines, everyone, options, try_tags=True)
    if failures and not (options.keep_going and snapshots):
        causes = "; ".join(sorted(set(failures.values())))
        raise UnusableError(causes + (". --keep-going reports on the other vCenters" if snapshots else ""))
    failures |= {machine: found.message for machine in machines if isinstance(found := machine.access, Condition)}
    warnings = blind_spots(objects)
    if not machines:
        warnings.append(
            "there are no vSphere Machines" + (f" in the namespace {namespace}; try -A" if namespace else "")
        )
    warnings += tag_warnings(snapshots, keys)
    return make_audit(snapshots, [Problem(*each) for each in failures.items()], warnings, scope)


def _of_files(options: argparse.Namespace, keys: tuple[str, ...]) -> tuple["Audit", bool]:
    """Return the audit, and whether the files have invalid declarations."""
    from capv_affinity.cli.inputs import load_plan_input
    from capv_affinity.model.peers import is_tag
    from capv_affinity.plan.planner import make_plan
    from capv_affinity.reports.audit import audit_of_plan

    fleet, problems, inventory = load_plan_input(options, try_tags=True)
    if not inventory.has_tags and any(map(is_tag, keys)):
        raise UnusableError(f"cannot read vSphere tags: {inventory.tag_error}")
    scope = _scope(options.cluster, keys, fleet.machines)
    report = make_plan(fleet, inventory, time.time())
    for problem in problems:
        complain(str(problem))
    return audit_of_plan(report, report.input_warnings, scope), bool(problems)


def _key(flag: str, text: str) -> str:
    from capv_affinity.api.topology import canonical_key

    try:
        return canonical_key("cluster" if text == "compute-cluster" else text)
    except ValueError as error:
        cause = "give one key, and repeat --by for more" if "," in text else error
        raise UnusableError(f"{flag}: {cause}") from None


def _scope(wanted: Sequence[str], keys: tuple[str, ...], machines: Sequence["Machine"]) -> "Scope":
    from capv_affinity.api.model import nearest
    from capv_affinity.reports.audit import Scope

    known, chosen = {machine.identity[:2] for machine in machines}, set()
    for text in wanted:
        if not (found := {(namespace, name) for namespace, name in known if text in (name, f"{namespace}/{name}")}):
            meant = nearest(text, ("/".join(each) if "/" in text else each[1] for each in known))
            advice = f"; did you mean {meant}?" if meant else ""
            raise UnusableError(f"--cluster: no vSphere Machine belongs to a Cluster {text!r}{advice}")
        chosen |= found
    return Scope(keys, frozenset(chosen))


def _require_keys(result: "Audit", keys: Sequence[str]) -> None:
    """Refuse a key that no host has. Otherwise a typo would pass a CI check."""
    from capv_affinity.api.model import nearest

    for key in keys:
        if result.hosts and key not in result.keys:
            meant = nearest(key, {label for host in result.hosts for label in host.domains}, cutoff=0.85)
            raise UnusableError(f"no host has the topology key {key}" + (f"; did you mean {meant}?" if meant else ""))
