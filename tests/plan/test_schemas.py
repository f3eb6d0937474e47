"""The JSON Schemas agree with the commands."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from capv_affinity.api import names
from tests.builders import REQUIRED, apart, policy
from tests.plan.support import ROOT, host, plan, site, validate, workers


def errors(schema, value):
    schema = json.loads((ROOT / "schemas" / f"{schema}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return [error.message for error in Draft202012Validator(schema).iter_errors(value)]


def declared_in(value):
    if isinstance(value, dict):
        if str(value.get("apiVersion")) == names.API_VERSION and "kind" in value:
            yield value["kind"].lower(), value
        elif names.DECLARATION in value:
            yield "declaration", yaml.safe_load(value[names.DECLARATION])
        else:
            yield from declared_in(list(value.values()))
    elif isinstance(value, list):
        for part in value:
            yield from declared_in(part)


def test_the_schemas_accept_the_examples():
    files = (ROOT / "examples").rglob("*.yaml")
    found = list(declared_in([list(yaml.load_all(file.read_text(), yaml.CSafeLoader)) for file in files]))
    schemas = {path.stem: json.loads(path.read_text()) for path in (ROOT / "schemas").iterdir()}
    assert {schema for schema, _ in found} == schemas.keys()
    for schema, value in found:
        Draft202012Validator(schemas[schema]).validate(value)


@pytest.mark.parametrize(
    "declaration",
    [
        {"podAntiAffinity": {}},
        apart("rack"),
        {"vmAffinity": {REQUIRED: [{}]}},
        {"vmAffinity": {REQUIRED: [{"topologyKey": "host", "scope": "World"}]}},
        {"capacity": {"memoryOvercommit": 0}},
        {"topologySpreadConstraints": [{"topologyKey": "host", "maxSkew": 0}]},
    ],
    ids=str,
)
def test_a_mistake_in_a_declaration_is_refused_by_both(declaration):
    assert errors("declaration", declaration)
    assert errors("placementpolicy", policy("p", declaration))
    assert validate([workers(declares=declaration), policy("p", declaration)]).out.endswith("2 problems\n")


@pytest.mark.parametrize(
    "inventory",
    [
        site(drs="on"),
        site(host("h1", cpu=2)),
        site(host("h1", cpus=-1)),
        site(host("h1", memory="64GB")),
        site(host("h1", state="down")),
        site({"name": "h1"}),
    ],
)
def test_a_mistake_in_an_inventory_is_refused_by_both(inventory):
    assert errors("inventory", inventory)
    assert plan([workers()], inventory).refusal


def test_without_their_mistakes_those_are_accepted():
    assert errors("inventory", site()) == errors("placementpolicy", policy("p", apart())) == []
    assert plan([workers(), policy("p", apart())], site()).code == 0
