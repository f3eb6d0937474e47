"""vCenter's tasks."""

import time
from collections.abc import Callable
from typing import Any

from pyVmomi import vim

from capv_affinity.vsphere.collector import collect
from capv_affinity.vsphere.errors import TransportError, from_fault
from capv_affinity.vsphere.session import Session

FINISHED = ("success", "error")


def run_task(session: Session, start: Callable[[], Any], patience: float) -> None:
    """Start a task, once, and wait for it. Giving up does not stop it: the next reading shows it as running."""
    task = session.call(start)
    deadline, pause = time.monotonic() + patience, 0.02
    while time.monotonic() < deadline and not session.closing.wait(pause):
        row = collect(session, [task], {vim.Task: ["info.state", "info.error"]}).get(task._moId)
        match row.values.get("info.state") if row else None:
            case "success":
                return
            case "error" if row and row.values.get("info.error"):
                raise session.named(from_fault(row.values["info.error"]))
        pause = min(pause * 2, 2.0)
    raise TransportError(f"task {task._moId} is still running")
