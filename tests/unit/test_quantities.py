from fractions import Fraction

import pytest

from capv_affinity.api.quantities import parse_quantity


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        ("0", 0),
        (4096, 4096),
        ("256Gi", 256 << 30),
        ("1.5Ki", 1536),
        ("1Ei", 1 << 60),
        ("2k", 2000),
        ("2G", 2 * 10**9),
        ("1E", 10**18),
        ("1E3", 1000),
        ("100m", Fraction(1, 10)),
        ("1e-3", Fraction(1, 1000)),
        (".5", Fraction(1, 2)),
        ("+5.", 5),
    ],
)
def test_a_quantity_is_read_exactly(quantity, value):
    assert parse_quantity(quantity) == value


@pytest.mark.parametrize(
    "quantity", ["", "Gi", "NaN", "inf", "1_000", "1 Gi", "1GB", "1K", "1gi", "1\n", "1e999", None]
)
def test_anything_else_is_refused_with_an_example(quantity):
    with pytest.raises(ValueError, match="is not a quantity such as 512Mi"):
        parse_quantity(quantity)
