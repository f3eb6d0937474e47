import shutil
import subprocess
import sys

import pytest

from sandboxlib import ROOT
from tests.plan.support import Result, run

MAIN = "import sys; from capv_affinity.cli import main; sys.exit(main())"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working folder with the examples."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    return tmp_path


@pytest.fixture
def product(block, checkout):
    """Runs `capv-affinity` as a reader of the block's page has it: with that page's files, and its diffs applied."""
    for each in block.page.blocks:
        if each.file_name:
            (checkout / each.file_name).write_text(each.text)
    diffs = "".join(each.text for each in block.page.blocks if each.language == "diff")
    if not diffs:
        return run
    shutil.copytree(ROOT / "capv_affinity", checkout / "capv_affinity")
    subprocess.run(["git", "init", "--quiet"], check=True)
    subprocess.run(["git", "apply", "--unidiff-zero"], input=diffs, text=True, check=True)
    subprocess.run(
        [sys.executable, "-m", "ruff", "check", f"--config={ROOT}/pyproject.toml", "capv_affinity"], check=True
    )

    def run_the_copy(*arguments):
        done = subprocess.run([sys.executable, "-c", MAIN, *arguments], capture_output=True, text=True)
        return Result(done.returncode, done.stdout, done.stderr)

    return run_the_copy
