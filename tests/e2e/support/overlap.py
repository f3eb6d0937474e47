"""Runs scenarios side by side in threads, since each mostly waits.

All are started when pytest reaches the first. Each test's own turn then only collects its result, so selection,
reports and -x work as usual.
"""

import inspect
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandboxlib.sandbox import Sandbox
from tests.e2e.support.site import Sites

AT_ONCE = 10


class Overlap:
    def __init__(self, sandbox: Sandbox, tests: Iterable[pytest.Function]) -> None:
        self._sandbox = sandbox
        self._abandoned = threading.Event()
        self._pool = ThreadPoolExecutor(AT_ONCE, "scenario")
        slow_first = sorted(tests, key=lambda test: not test.get_closest_marker("overlap").kwargs.get("slow"))
        self._runs = {test: self._pool.submit(self._run, test) for test in slow_first}

    def finish(self, test: pytest.Function) -> None:
        """Wait for that test, and raise what it raised."""
        __tracebackhide__ = True
        self._runs[test].result()

    def close(self) -> None:
        self._abandoned.set()
        self._pool.shutdown(cancel_futures=True)

    def _run(self, test: pytest.Function) -> None:
        sites = Sites(self._sandbox, self._abandoned)
        given = {"new_site": sites, **(test.callspec.params if hasattr(test, "callspec") else {})}
        wanted = inspect.signature(test.obj).parameters
        if others := wanted.keys() - given.keys():
            pytest.fail(f"a test that overlaps takes new_site and its parameters only, not {', '.join(others)}")
        try:
            test.obj(**{name: given[name] for name in wanted})
        finally:
            sites.close()
