"""One part's process, which outlives the command that started it."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from sandboxlib.folder import Folder
from sandboxlib.waiting import TimedOutError, wait_for

# A pid file can outlive its process, and the number be given to another. Ours carry this in their environment.
MARK = "CAPV_AFFINITY_SANDBOX_PID_FILE"

# Parts get nothing else of the user's: no proxy, no kubeconfig, no credentials for a real vCenter.
INHERITED = ("HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "TMPDIR")

# Memory for CPU, which is what a busy sandbox runs out of.
GO_TUNING = {"GOGC": "400", "GOMEMLIMIT": "1500MiB"}


class Process:
    def __init__(self, folder: Folder, name: str) -> None:
        self._pid_file = folder.pid(name)
        self._log = folder.log(name)
        self._child: subprocess.Popen[bytes] | None = None

    def spawn(self, command: Sequence[str | Path], env: Mapping[str, str]) -> None:
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                command,
                env={**inherited, **GO_TUNING, **env, MARK: str(self._pid_file)},
                cwd=self._log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._pid_file.write_text(f"{self._child.pid}\n")

    def running(self) -> bool:
        return self._find() is not None

    def stop(self, grace: float = 10) -> None:
        """Ask the process to end, and kill it after `grace` seconds; at once if that is 0."""
        if process := self._find():
            with suppress(psutil.NoSuchProcess):
                if grace:
                    process.terminate()
                    with suppress(TimedOutError):
                        wait_for("a clean stop", lambda: _ended(process), timeout=grace, interval=0.02)
                process.kill()
            wait_for(f"process {process.pid} to end", lambda: _ended(process), interval=0.02)
        if self._child:
            self._child.wait()
        self._pid_file.unlink(missing_ok=True)

    def tail(self, lines: int = 20) -> str:
        text = self._log.read_text(errors="replace") if self._log.exists() else ""
        return "\n".join([f"The end of {self._log}:", *(f"  {line[:400]}" for line in text.splitlines()[-lines:])])

    def _find(self) -> psutil.Process | None:
        if self._child and self._child.poll() is None:
            return psutil.Process(self._child.pid)
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            if process.environ().get(MARK) == str(self._pid_file):
                return process
        return None


def _ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
