import pytest


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    """So that errors have short file names."""
    monkeypatch.chdir(tmp_path)
