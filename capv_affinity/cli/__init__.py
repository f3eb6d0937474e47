"""The `capv-affinity` command. Each subcommand imports the clients that it needs only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial

from capv_affinity.cli.commands import (
    audit,
    check,
    completion,
    conformance,
    explain,
    plan,
    release,
    run,
    snapshot,
    validate,
)
from capv_affinity.cli.examples import add_examples
from capv_affinity.cli.exits import INTERRUPTED, UNUSABLE, UnusableError
from capv_affinity.cli.output import complain, write

__all__ = ["build_parser", "clusterctl_plugin", "kubectl_plugin", "main"]

_NAME = "capv-affinity"
_COMMANDS = (run, plan, validate, snapshot, audit, explain, check, conformance, release, completion)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import; argparse's version action would need it on every run

        write(f"{_NAME} {version(_NAME)}\n")
        parser.exit()


def build_parser(program: str = _NAME) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program, description="Decides where Cluster API's vSphere machines run, before they first boot."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.register(commands)
    for name, each in {"": parser, **commands.choices}.items():
        add_examples(each, name)
        each.epilog = (each.epilog or "").replace(f" {_NAME} ", f" {program} ")
    return parser


def main(arguments: Sequence[str] | None = None, program: str = _NAME) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and arguments[0] == completion.ASK:
            return completion.answer(build_parser(), arguments[1:])
        options = build_parser(program).parse_args(arguments)
        if "check_mode" in options:
            options.check_mode(options)
        return int(options.command(options))
    except UnusableError as error:
        complain(str(error))
        return UNUSABLE
    except KeyboardInterrupt:
        return INTERRUPTED


# Both tools run the program TOOL-capv_affinity, because a dash in a plugin's file name would begin a subcommand.
kubectl_plugin = partial(main, program=f"kubectl {_NAME}")
clusterctl_plugin = partial(main, program=f"clusterctl {_NAME}")
