"""A whole management cluster on this machine: Kubernetes, Cluster API, CAPV, a simulated vCenter and capv-affinity."""

import argparse
import shlex
import signal
import sys
from pathlib import Path

from sandboxlib import ROOT, SandboxError
from sandboxlib.demo import DemoFailedError, run_demo
from sandboxlib.folder import PARTS
from sandboxlib.inventory import read_inventory
from sandboxlib.sandbox import Sandbox


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="hack/sandbox", description=__doc__)
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, job: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=job, description=job)
        command.add_argument("--dir", type=Path, default=ROOT / ".sandbox", help="its folder (default: .sandbox)")
        return command

    up = add("up", "install what is missing, start everything, wait until it is ready")
    up.add_argument("--inventory", type=Path, metavar="FILE", help="build the vCenter from this Inventory")
    up.add_argument("--nodes", action="store_true", help="no Cluster API: running VMs, their Nodes, and run --nodes")
    add("down", "stop what up started")
    for command in add("stop", "stop one part"), add("start", "start one part that was stopped or killed"):
        command.add_argument("name", metavar="NAME", choices=PARTS, help=", ".join(PARTS))
    add("demo", "up, apply the examples, show hosts and rules as vCenter has them, down")
    return root


def run(arguments: argparse.Namespace) -> None:
    sandbox = Sandbox(arguments.dir)
    match arguments.command:
        case "up":
            sandbox.up(arguments.inventory and read_inventory(arguments.inventory), for_nodes=arguments.nodes)
            print(f"The sandbox is ready. To use it:\n\n  . {shlex.quote(str(sandbox.folder.env))}\n")
        case "down":
            sandbox.down()
        case "stop":
            sandbox.stop(arguments.name)
        case "start":
            sandbox.start(arguments.name)
        case "demo":
            run_demo(sandbox)


def main() -> int:
    arguments = parser().parse_args()
    for ending in (signal.SIGTERM, signal.SIGHUP):  # Parts have their own sessions, so only we can stop them.
        signal.signal(ending, signal.default_int_handler)
    try:
        run(arguments)
    except (SandboxError, OSError) as error:
        print(f"hack/sandbox: {error}", file=sys.stderr)
        return 1 if isinstance(error, DemoFailedError) else 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
