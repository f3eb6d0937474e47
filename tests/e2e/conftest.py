"""The end-to-end tests share one sandbox, in which each has a namespace and a datacenter to itself.

For daily work, name a running sandbox's folder in CAPV_AFFINITY_SANDBOX, and none is started.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from sandboxlib.kube import Object
from sandboxlib.sandbox import Sandbox
from tests.e2e.support.builders import compute_cluster
from tests.e2e.support.site import Site


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Tests that start a sandbox of their own go before the shared one is up, so that two never run at once."""
    ours = [index for index, item in enumerate(items) if Path(__file__).parent in item.path.parents]
    ordered = sorted((items[index] for index in ours), key=lambda item: "shared_sandbox" in item.fixturenames)
    for index, item in zip(ours, ordered, strict=True):
        items[index] = item


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    if folder := os.environ.get("CAPV_AFFINITY_SANDBOX"):
        sandbox = Sandbox(Path(folder))
        assert sandbox.running(), f"CAPV_AFFINITY_SANDBOX names {folder}, where no sandbox runs"
        yield sandbox
        return
    sandbox = Sandbox(tmp_path_factory.mktemp("sandbox"))
    sandbox.up()
    yield sandbox
    sandbox.down()


@pytest.fixture
def sandbox(shared_sandbox: Sandbox) -> Iterator[Sandbox]:
    """A test may stop, kill and start parts. One that it leaves down is started again, and fails the test."""
    before = shared_sandbox.running()
    yield shared_sandbox
    down = [name for name in before if not shared_sandbox.processes[name].running()]
    tails = [shared_sandbox.processes[name].tail() for name in down]
    for name in down:
        shared_sandbox.start(name)
    assert not down, "\n".join(tails)


@pytest.fixture
def new_site(sandbox: Sandbox) -> Iterator[Callable[..., Site]]:
    """Makes a site with these compute clusters and namespace labels, and no Cluster yet."""
    sites: list[Site] = []

    def make(*compute_clusters: Object, labels: dict[str, str] | None = None) -> Site:
        sites.append(Site(sandbox, list(compute_clusters), labels or {}))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(new_site: Callable[..., Site]) -> Site:
    """The usual site: the compute cluster c1 with three hosts and DRS, and the Cluster prod."""
    site = new_site(compute_cluster("c1", drs="fullyAutomated"))
    site.add_cluster()
    return site
