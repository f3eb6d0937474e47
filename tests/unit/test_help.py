import re
import shlex
import tomllib

import pytest

from capv_affinity.cli import build_parser, main
from capv_affinity.cli.examples import EXAMPLES
from sandboxlib import ROOT


def printed(capsys, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main(arguments)
    return capsys.readouterr().out


def test_the_version_is_the_packages(capsys):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert printed(capsys, "--version") == f"capv-affinity {version}\n"


@pytest.mark.parametrize("command", EXAMPLES)
def test_help_shows_examples_unwrapped_and_each_is_accepted(capsys, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "50")
    lines = printed(capsys, *command.split(), "--help").partition("\nexamples:\n")[2].splitlines()
    examples = [line.strip() for line in lines if line and not line.strip().startswith("#")]

    assert examples == list(EXAMPLES[command].values())
    for example in examples:
        arguments = shlex.split(re.search(r"capv-affinity ([^|>)]+)", example)[1])
        assert build_parser().parse_args(arguments).command.__name__ == (command or arguments[0])
