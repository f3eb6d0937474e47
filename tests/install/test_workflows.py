"""The GitHub workflows, which nothing here can run."""

import subprocess

from sandboxlib import ROOT
from sandboxlib.tools import program


def test_the_workflows_pass_actionlint():
    workflows = sorted(ROOT.glob(".github/workflows/*"))

    result = subprocess.run([program("actionlint"), *workflows], capture_output=True, text=True, cwd=ROOT)

    assert (result.returncode, result.stdout + result.stderr) == (0, "")
