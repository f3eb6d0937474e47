import pytest

from generated import ROOT, contents


@pytest.fixture(scope="module")
def generated():
    return contents()


def test_the_generated_files_are_not_stale(generated):
    stale = [str(path) for path, text in generated.items() if not path.exists() or path.read_text() != text]

    assert not stale, "run hack/generate"


@pytest.mark.parametrize("folder", ["crds", "deploy", "charts/capv-affinity/files/crds"])
def test_a_generated_folder_holds_nothing_else(generated, folder):
    assert set((ROOT / folder).iterdir()) <= generated.keys()
