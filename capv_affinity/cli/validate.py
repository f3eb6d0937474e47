"""`capv-affinity validate`: checks declarations, with no inventory and no server."""

import argparse
from typing import Any

from capv_affinity.cli.exits import FINE, TROUBLE
from capv_affinity.cli.garbage import uncollected
from capv_affinity.cli.options import add_manifest_options, add_output_option
from capv_affinity.cli.output import ink_for_stdout, serialise, write
from capv_affinity.terminal.ink import Style
from capv_affinity.terminal.words import counted


def register(commands: Any) -> None:
    summary = "check the declarations in manifests, for a CI pipeline"
    parser = commands.add_parser("validate", help=summary, description=summary)
    parser.set_defaults(command=validate)
    add_manifest_options(parser)
    add_output_option(parser, "table", "json", "yaml")


@uncollected()
def validate(options: argparse.Namespace) -> int:
    from capv_affinity.api.model import spell
    from capv_affinity.cli.inputs import load, reading

    with reading():
        fleet, findings = load(options.files, options.namespace or "default", sample=True)
    warnings = fleet.misplaced if fleet.objects.known else ["the input has no object that could carry a declaration"]
    if options.output == "table":
        ink = ink_for_stdout()
        verdict = ink(counted(len(findings), "problem"), Style.RED) if findings else ink("No problems", Style.GREEN)
        cautions = (ink(f"warning: {text}", Style.YELLOW) for text in warnings)
        write("\n".join((*(ink(str(finding)) for finding in findings), *cautions, verdict)) + "\n")
    else:
        problems = [
            {
                "file": file or None,
                "line": line or None,
                "kind": ref.kind.name,
                "namespace": ref.namespace or None,
                "name": ref.name,
                "field": spell(path) or None,
                "message": message,
            }
            for file, line, (ref, message, path) in findings
        ]
        write(serialise({"problems": problems, "warnings": warnings}, options.output))
    return TROUBLE if findings else FINE
