import shutil
import subprocess
import sys

import pytest

from generated import ROOT, contents


@pytest.fixture(scope="module")
def generated():
    return contents()


def test_the_generated_files_are_not_stale(generated):
    stale = [str(path) for path, text in generated.items() if not path.exists() or path.read_text() != text]

    assert not stale, "run hack/generate"


@pytest.mark.parametrize("folder", ["crds", "deploy", "charts/capv-affinity/files/crds"])
def test_a_generated_folder_holds_nothing_else(generated, folder):
    assert {path for path in (ROOT / folder).rglob("*") if path.is_file()} <= generated.keys()


def test_the_generator_mends_what_is_stale(generated, tmp_path):
    for folder in ("charts", "crds", "deploy", "docs", "hack", "schemas"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    copies = {tmp_path / path.relative_to(ROOT): text for path, text in generated.items()}
    for stale in ("crds/placements.yaml", "docs/reference.md"):
        (tmp_path / stale).write_text("stale")

    subprocess.run([sys.executable, tmp_path / "hack/generated.py"], check=True)

    assert [copy for copy, text in copies.items() if copy.read_text() != text] == []
