"""Reading the inline declaration."""

import json

import pytest

from capv_affinity.api.declaration import parse_annotation
from capv_affinity.api.model import InvalidError
from tests.builders import REQUIRED, apart

TERM = f"vmAntiAffinity.{REQUIRED}[0]"
EXPRESSION = f"{TERM}.labelSelector.matchExpressions[0]"


def with_term(text):
    return f"vmAntiAffinity:\n  {REQUIRED}:\n    - {text}"


def with_selector(text):
    return with_term(f"{{topologyKey: host, labelSelector: {text}}}")


def with_expression(text):
    return with_selector(f"{{matchExpressions: [{text}]}}")


@pytest.mark.parametrize(
    ("text", "same_as"),
    [
        (with_term("topologyKey: host"), apart("vmware.io/hostname")),
        (with_term("topologyKey: kubernetes.io/hostname"), apart("vmware.io/hostname")),
        (with_term("topologyKey: cluster"), apart("vmware.io/clustername")),
        (f"vmAntiAffinity: {{{REQUIRED}: {{topologyKey: host}}}}", apart()),
        (f"---\n{with_term('topologyKey: host')}\n---\n", apart()),
        (with_selector("{matchLabels: {a: no, b: 01, c: }}"), apart(a="no", b="01", c="")),
    ],
)
def test_different_spellings_are_one_declaration(text, same_as):
    assert parse_annotation(text) == parse_annotation(json.dumps(same_as))


def test_an_empty_selector_is_not_the_same_as_none():
    assert parse_annotation(with_selector("{}")) != parse_annotation(with_term("topologyKey: host"))


@pytest.mark.parametrize(
    ("text", "field", "problem"),
    [
        ("vmantiaffinity: {}", "vmantiaffinity", "unknown field; did you mean vmAntiAffinity?"),
        ("podAntiAffinity: {}", "podAntiAffinity", "did you mean vmAntiAffinity?"),
        ("vm_anti_affinity: {}", "vm_anti_affinity", "did you mean vmAntiAffinity?"),
        ("zzz: {}", "zzz", "use one of "),
        ("vmAntiAffinity: yes", "vmAntiAffinity", "must be a mapping"),
        ("vmAntiAffinity:", "vmAntiAffinity", "must be a mapping"),
        ("vmAntiAffinity: {required: []}", "vmAntiAffinity.required", f"did you mean {REQUIRED}?"),
        (f"vmAntiAffinity: {{{REQUIRED}: host}}", f"vmAntiAffinity.{REQUIRED}", "must be a list"),
        (with_term("{}"), f"{TERM}.topologyKey", "is required"),
        (with_term("topologykey: host"), f"{TERM}.topologykey", "did you mean topologyKey?"),
        (with_term("topologyKey: [host]"), f"{TERM}.topologyKey", "must be text"),
        (with_term("topologyKey: vmware.io/hostnme"), f"{TERM}.topologyKey", "did you mean vmware.io/hostname?"),
        (with_term("topologyKey: Cluster"), f"{TERM}.topologyKey", "did you mean cluster?"),
        (with_selector("{role: db}"), f"{TERM}.labelSelector.role", "unknown field"),
        (with_selector("{matchLabels: {a: b c}}"), f"{TERM}.labelSelector.matchLabels.a", "not a valid label value"),
        (with_expression("{key: a b, operator: Exists}"), f"{EXPRESSION}.key", "not a valid label key"),
        (with_expression("{key: a, operator: in, values: [b]}"), f"{EXPRESSION}.operator", "did you mean In?"),
        (with_expression("{key: a, operator: In}"), EXPRESSION, "In and NotIn need values"),
        (with_expression("{key: a, operator: Exists, values: [b]}"), EXPRESSION, "take none"),
    ],
)
def test_a_mistake_is_named_by_its_field_with_the_nearest_valid_one(text, field, problem):
    with pytest.raises(InvalidError) as raised:
        parse_annotation(text)

    assert str(raised.value).startswith(f"{field}: ")
    assert problem in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("# a comment", "is empty"),
        ("host", "must be a mapping"),
        ("{}\n---\n{}", "holds several documents"),
        ("vmAntiAffinity: {}\nvmAntiAffinity: {}", "line 2: vmAntiAffinity is given twice"),
        ("#" * 70_000, "is larger than 64 KiB"),
    ],
    ids=lambda text: text[:24],
)
def test_an_annotation_that_is_no_single_mapping_is_refused(text, message):
    with pytest.raises(InvalidError, match=message):
        parse_annotation(text)


@pytest.mark.parametrize("text", ["x" * 900 + ": 1", with_term("topologyKey: " + "x" * 300)], ids=["field", "value"])
def test_a_message_does_not_repeat_a_long_mistake_in_full(text):
    with pytest.raises(InvalidError) as raised:
        parse_annotation(text)

    assert "x" * 100 not in str(raised.value)
