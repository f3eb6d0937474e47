from generated import ROOT, contents


def test_the_generated_files_are_not_stale():
    stale = [path.name for path, text in contents().items() if not path.exists() or path.read_text() != text]

    assert not stale, "run hack/generate"


def test_every_crd_is_generated():
    assert set(ROOT.glob("crds/*")) <= contents().keys()
