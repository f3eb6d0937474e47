"""`hack/sandbox up --nodes`, with the manual's own lines."""

import subprocess
from contextlib import closing

import pytest

from sandboxlib import ROOT
from sandboxlib.sandbox import Sandbox
from sandboxlib.vcenter import VCenter
from sandboxlib.waiting import wait_for
from tests.docs.pages import PAGES
from tests.nodes.cluster import MASTERS


def line_with(text):
    (found,) = (
        line.text for block in PAGES[ROOT / "docs/nodes.md"].blocks for line in block.lines if text in line.text
    )
    return found


@pytest.mark.long
def test_the_manuals_lines_store_a_login_and_spread_the_masters(tmp_path):
    sandbox = Sandbox(tmp_path / "sandbox")

    def shell(line):
        subprocess.run(["sh", "-ec", f". {sandbox.folder.env}; {line}"], cwd=tmp_path, check=True)

    subprocess.run([ROOT / "hack/sandbox", "up", "--nodes", "--dir", sandbox.folder.path], check=True)
    try:
        vcsim, create = sandbox.vcsim, line_with("create secret")
        (tmp_path / "password").write_text(f"{vcsim.password}\n")
        create = create.replace("vcenter.example.com", vcsim.server).replace("me@vsphere.local", vcsim.username)
        sandbox.kube.delete("Secret", "capv-affinity-system", "capv-affinity-vcenter")
        shell(f"{create} --from-literal=thumbprint={vcsim.thumbprint}")
        sandbox.stop("controller")
        sandbox.start("controller")

        shell(line_with("kubectl apply"))

        with closing(VCenter(vcsim)) as vcenter:
            wait_for("the rule", lambda: [rule.vms for rule in vcenter.rules()] == [MASTERS])
            assert len({host for vm, host in vcenter.vms().items() if vm in MASTERS}) == 3
        shell(line_with("check --nodes"))
    finally:
        sandbox.down()
