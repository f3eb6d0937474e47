"""The cache outside the checkout: folders that are filled once, however many processes ask for them."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "capv-affinity"
    return Path(os.environ.get("CAPV_AFFINITY_CACHE") or default).resolve()


def cached(name: str, inputs: Iterable[bytes], fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` makes from these inputs.

    A folder counts only once it has its stamp, so an interrupted `fill` is redone. Filling a temporary folder and
    renaming it would not do: conda packages hold the path that they were installed at.
    """
    digest = hashlib.sha256(b"\0".join(inputs)).hexdigest()[:12]
    folder = cache_folder() / "tools" / f"{name}-{digest}"
    stamp = folder / ".complete"
    if stamp.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists():
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            fill(folder)
            stamp.touch()
    return folder
