"""Each command of the manual is run here, or is accounted for in elsewhere.py."""

import io
import re
import shutil
from fnmatch import fnmatchcase

import pytest

from benchmarks.__main__ import BENCHMARKS
from benchmarks.__main__ import parser as benchmark_parser
from capv_affinity.cli import build_parser
from sandboxlib import ROOT
from sandboxlib.__main__ import parser as sandbox_parser
from tests.docs.elsewhere import COMMANDS, ILLUSTRATIONS, RunBy
from tests.docs.pages import BLOCKS, PAGES, is_offline, words

STATUS = "echo $?"
PARSERS = {"capv-affinity": build_parser(), "hack/sandbox": sandbox_parser(), "hack/benchmark": benchmark_parser()}
READERS_OWN = {"policy.yaml": "examples/layers.yaml", "site.yaml": "examples/inventories/sandbox.yaml"}
"""Stand-ins for the files that a reader brings."""
PIPED = ROOT / "examples/recipes/prod.yaml"
ALL = sorted({command for block in BLOCKS for command in block.commands} - {STATUS})
ELSEWHERE = [command for command in ALL if not is_offline(command)]
PROSE = [block for block in BLOCKS if block.language not in ("sh", "console", "yaml", "diff")]


def agrees(shown, printed):
    """`...` stands for anything, and on a line of its own for any number of lines."""
    pattern = re.escape(shown).replace(re.escape("...\n"), "(?:.*\n)*?").replace(re.escape("..."), ".*")
    return re.fullmatch(pattern, printed) is not None


@pytest.mark.parametrize("block", [block for block in BLOCKS if any(map(is_offline, block.commands))], ids=str)
def test_a_command_that_needs_no_server_does_what_is_shown(block, product, monkeypatch):
    for name, source in READERS_OWN.items():
        shutil.copy(source, name)
    for line, following in zip(block.lines, [*block.lines[1:], None], strict=True):
        for command in filter(is_offline, line.commands):
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PIPED.read_bytes())))

            result = product(*words(command)[1:])

            expected = int(following.shown) if following and following.text == STATUS else 0
            assert (result.code, result.err) == (expected, ""), result.out
            assert line.shown is None or agrees(line.shown, result.out), result.out


def test_output_that_differs_is_noticed():
    assert agrees("a\n...\nd ...\n", "a\nb\nc\nd e\n")
    assert not agrees("a\n...\nc\n", "a\nb\nd\n")
    assert not agrees("a\n", "a\nb\n")


def test_every_other_command_is_accounted_for():
    unlisted = [command for command in ELSEWHERE if not any(fnmatchcase(command, listed) for listed in COMMANDS)]

    assert not unlisted, "add them to tests/docs/elsewhere.py"


def test_every_other_block_is_accounted_for():
    unlisted = [str(block) for block in PROSE if not block.text.startswith(ILLUSTRATIONS)]

    assert not unlisted, "mark them as sh, console or yaml, or add them to tests/docs/elsewhere.py"


def test_nothing_is_listed_that_the_manual_has_dropped():
    assert [listed for listed in COMMANDS if not any(fnmatchcase(command, listed) for command in ELSEWHERE)] == []
    assert [start for start in ILLUSTRATIONS if not any(block.text.startswith(start) for block in PROSE)] == []


@pytest.mark.parametrize("named", sorted({by for by in COMMANDS.values() if isinstance(by, RunBy)}), ids="::".join)
def test_a_test_that_is_named_exists(named):
    assert f"\ndef {named.test}(" in (ROOT / "tests" / named.file).read_text()


def assert_is_accepted(command):
    program, *arguments = words(command)
    options = PARSERS[program].parse_args(arguments)
    if program == "hack/benchmark":
        assert set(options.names) <= BENCHMARKS.keys()


@pytest.mark.parametrize("command", [command for command in ELSEWHERE if words(command)[0] in PARSERS])
def test_a_command_of_ours_is_accepted_by_its_parser(command):
    assert_is_accepted(command)


def commands_in_sentences():
    """Those with arguments. One that breaks off after a name or a flag is only a mention."""
    spans = {span for page in PAGES.values() for span in page.spans if span.partition(" ")[0] in PARSERS}
    return sorted(span for span in spans if len(span.split()) > 2 and not span.endswith(("--help", "--inventory")))


@pytest.mark.parametrize("command", commands_in_sentences())
def test_a_command_in_a_sentence_is_accepted_by_its_parser(command):
    assert_is_accepted(command)


def test_the_files_that_commands_name_exist():
    ours = re.compile(r"(\.ci|charts|crds|deploy|examples|hack|tests)(/|$)|Containerfile")
    named = {word for command in ALL for word in words(command) if ours.match(word)}

    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []
