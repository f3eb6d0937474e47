"""The `capv-affinity` command. Each subcommand imports the clients that it needs only when it runs."""

import argparse
from collections.abc import Sequence

from capv_affinity.cli import plan, run, snapshot, validate
from capv_affinity.cli.exits import INTERRUPTED, UNUSABLE, UnusableError
from capv_affinity.cli.output import complain

__all__ = ["main"]

_COMMANDS = (run, plan, validate, snapshot)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="capv-affinity", description="Decides where Cluster API's vSphere machines run, before they first boot."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.register(commands)
    options = parser.parse_args(arguments)
    try:
        return int(options.command(options))
    except UnusableError as error:
        complain(str(error))
        return UNUSABLE
    except KeyboardInterrupt:
        return INTERRUPTED
