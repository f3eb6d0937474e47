from collections.abc import Iterator
from pathlib import Path

import pytest

from sandboxlib.sandbox import Sandbox
from tests.e2e.support.replicas import Replicas


@pytest.fixture
def replicas(sandbox: Sandbox, tmp_path: Path) -> Iterator[Replicas]:
    replicas = Replicas(sandbox, tmp_path)
    yield replicas
    replicas.close()
