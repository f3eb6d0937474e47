"""Runs the manual's commands as they stand."""

import os
import subprocess

from sandboxlib import ROOT
from sandboxlib.tools import govc_binary
from tests.docs.pages import PAGES


def shell(site, script, **variables):
    """Run a script as a user of the sandbox would, with an administrator's login for govc."""
    folder = site.sandbox.folder
    env = {"PATH": os.defpath, "HOME": str(folder.state), "NAMESPACE": site.name, **variables}
    if "govc" in script:
        login = (span for span in PAGES[ROOT / "docs/sandbox.md"].spans if span.startswith("GOVC_"))
        script = f"export {' '.join(login)} GOVC_PERSIST_SESSION=false\n{script}"
        env["PATH"] += f":{govc_binary().parent}"
    command = ["sh", "-ec", f'. "$0"\n{script}', folder.env]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return result.stdout


def from_manual(page, start):
    (block,) = (block for block in PAGES[ROOT / "docs" / page].blocks if block.text.startswith(start))
    return block.text
