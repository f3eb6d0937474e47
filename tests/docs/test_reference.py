import pytest

from capv_affinity.api import names
from sandboxlib import ROOT

ROWS = [line for line in (ROOT / "docs/reference.md").read_text().splitlines() if line.startswith("| ")]
OURS = [name for name in vars(names).values() if isinstance(name, str) and name.startswith(f"{names.GROUP}/")]


def test_every_field_is_described():
    assert [row for row in ROWS if row.endswith("|  |")] == [], "give the field a docstring"


@pytest.mark.parametrize("name", sorted({*OURS} - {names.API_VERSION}))
def test_a_label_or_annotation_of_ours_is_listed(name):
    assert any(row.startswith(f"| `{name}` |") for row in ROWS), "give the name a docstring"
