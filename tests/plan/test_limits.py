"""Input that is too large is refused before it costs much."""

import io
import os

import pytest

from capv_affinity.api import names
from capv_affinity.manifests import files
from tests.plan.support import plan, run, save, site, validate, workers

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "aliases expand to more than 2,000,000 values"),
        ("[" * 100_000 + "]" * 100_000, "nested deeper than 100 levels"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested deeper than 100 levels"),
        ("- " * 100_000, "nested deeper than 100 levels"),
    ],
    ids=["aliases", "brackets", "JSON", "dashes"],
)
def test_a_file_that_would_exhaust_us_is_refused(text, message):
    assert message in plan(text).refusal
    assert message in plan([workers()], text).refusal


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "aliases expand to more than 100,000 values"),
        ("[" * 1000, "nested deeper than 100 levels"),
        ("#" * 70_000, "is larger than the limit of 64 KiB"),
    ],
    ids=["aliases", "brackets", "size"],
)
def test_an_annotation_that_would_exhaust_us_is_refused(text, message):
    assert f"{names.DECLARATION}: {message}" in validate([workers(declares=text)]).refusal


def test_replicas_are_added_up():
    refusal = plan([workers("a", 100_000), workers("b", 100_001)]).refusal
    assert "MachineDeployment b: spec.replicas: the replicas of the input add up to 200,001" in refusal
    assert "must be a whole number of up to 18 digits" in plan([workers(replicas="9" * 5000)]).refusal


def test_a_large_file_is_refused_unread():
    os.truncate(save("large.yaml", ""), files.MAX_BYTES + 1)
    assert run("validate", "-f", "large.yaml").refusal == "large.yaml: the input is larger than the limit of 512 MiB"


def test_a_stream_without_an_end_is_refused(monkeypatch):
    class Endless(io.RawIOBase):
        def read(self, size=-1):
            return b"- a\n" * (size // 4)

    monkeypatch.setattr("sys.stdin", type("Stdin", (), {"buffer": Endless()}))
    result = run("plan", "-f", "-", "--inventory", save("i.yaml", site()))
    assert "standard input: the input has more than the limit of" in result.refusal


def test_the_files_of_a_folder_count_together(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    for name in "abc":
        save(f"folder/{name}.yaml", "#" * 400)
    assert run("validate", "-f", "folder").refusal.startswith("folder/c.yaml: the input is larger")
