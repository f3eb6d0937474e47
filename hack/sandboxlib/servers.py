"""One server at a time, for the tests and benchmarks that need no whole sandbox."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandboxlib import SandboxError, pki
from sandboxlib.sandbox import Sandbox
from sandboxlib.tools import vcsim_binary
from sandboxlib.vcsim import Vcsim


@contextmanager
def apiserver_in(path: Path) -> Iterator[Sandbox]:
    """Only etcd and an empty apiserver run. Parts that are started later end with them."""
    sandbox = Sandbox(path)
    sandbox.folder.reset()
    pki.create(sandbox.folder)
    try:
        sandbox.start("etcd")
        sandbox.start("kube-apiserver")
        yield sandbox
    finally:
        sandbox.down()


@contextmanager
def empty_vcenter(username: str = "tester", password: str = "secret") -> Iterator[Vcsim]:
    command = [str(vcsim_binary()), "-l", "127.0.0.1:0", "-username", username, "-password", password]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""  # printed once it serves
            if not url:
                raise SandboxError("vcsim did not start")
            yield Vcsim(url.replace("https://", f"https://{username}:{password}@"))
        finally:
            process.terminate()
