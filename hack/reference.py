"""docs/reference.md, from the typed models, api/names.py and api/findings.py."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise

from capv_affinity.api import names
from capv_affinity.api.declaration import Declaration
from capv_affinity.api.findings import Code
from capv_affinity.api.inventory import InventorySpec
from capv_affinity.api.model import Model
from capv_affinity.api.objects import Json
from capv_affinity.api.placement import PlacementSpec, PlacementStatus
from capv_affinity.api.policy import GlobalPolicySpec, PolicySpec, PolicyStatus
from capv_affinity.providers.capv import capv_names

_NAME = {"type": "string", "minLength": 1, "maxLength": 1024}
_OPENING = f"""\
<!-- Generated from capv_affinity/api by hack/generate. Do not edit. -->

# Reference

This page lists every field of `{names.API_VERSION}`, and [the language](language.md) explains them with examples.
Required fields are in bold. A *name* is text of 1 to {_NAME["maxLength"]:,} characters.
A *quantity* is written as in Kubernetes, such as `512Mi`. A boolean is false by default, unless its entry says
otherwise.
"""

_CHAPTERS: dict[str, tuple[str, tuple[type[Model], ...]]] = {
    "The annotation": (
        f"`{names.DECLARATION}` holds a Declaration, as YAML or JSON. One mapping may stand in place of a list of "
        "terms, spread constraints, group keys or host expressions.",
        (Declaration,),
    ),
    "PlacementPolicy and GlobalPlacementPolicy": (
        "The first is namespaced, and its `spec` is a PolicySpec. The second is cluster-scoped, and has a "
        "GlobalPolicySpec. Both have a PolicyStatus.",
        (PolicySpec, GlobalPolicySpec, PolicyStatus),
    ),
    "Placement": (
        "The controller writes one for each governed Machine, under the Machine's name. "
        "[Troubleshooting](troubleshooting.md) has the reasons of its conditions.",
        (PlacementSpec, PlacementStatus),
    ),
    "Inventory": ("This is a [file](plan.md#the-inventory), not a Kubernetes resource.", (InventorySpec,)),
}
_LOWEST = ("minimum", "ge", "minLength", "minItems")
_HIGHEST = ("maximum", "le", "maxLength", "maxItems", "maxProperties")
_SHORT_ENTRY = 12
"""An entry of up to this many words is repeated, because following a link would take longer than reading it."""

_Shown = dict[str, dict[str, str]]
"""For each type that the page has so far, the entry of each of its fields."""


def page() -> str:
    shown: _Shown = {}
    parts = [_OPENING]
    for title, (opening, models) in _CHAPTERS.items():
        parts.append(f"## {title}\n\n{opening}\n")
        for model in models:
            schema = model.model_json_schema()
            if (base := model.__mro__[1]).__name__ in shown:
                schema = _without_inherited(schema, base)
            parts.extend(_sections(model.__name__, schema, schema.get("$defs", {}), shown))
    return "\n".join((*parts, _marks(), _codes()))


def _without_inherited(schema: Json, base: type[Model]) -> Json:
    inherited = {field.alias for field in base.model_fields.values()}
    own = {name: field for name, field in schema["properties"].items() if name not in inherited}
    return schema | {"properties": own, "description": f"It adds to the fields of {_link(base.__name__)}:"}


def _sections(name: str, schema: Json, definitions: Json, shown: _Shown) -> Iterator[str]:
    """A type, and then the types of its fields. Each is shown once."""
    if name in shown:
        return
    lines = [f"### {name}", ""]
    if "description" in schema:
        lines += [schema["description"], ""]
    fields = {key: _without_null(field) for key, field in schema["properties"].items()}
    entries = {_title(key, schema): _entry(field) for key, field in fields.items()}
    lines += _items(entries, shown)
    shown[name] = entries
    yield "\n".join(lines) + "\n"
    for field in fields.values():
        if part := _referent(field.get("items", field)):
            yield from _sections(part, definitions[part], definitions, shown)


def _items(entries: dict[str, str], shown: _Shown) -> list[str]:
    """One list item for each field. Fields that repeat those of an earlier type share one item that links to it."""
    repeated = {
        earlier: [title for title, entry in entries.items() if theirs.get(title) == entry]
        for earlier, theirs in shown.items()
    }
    words = {earlier: sum(len(entries[title].split()) for title in titles) for earlier, titles in repeated.items()}
    source = max(words, key=words.__getitem__, default=None)
    if source is None or words[source] <= _SHORT_ENTRY:
        return [f"- {title} {entry}" for title, entry in entries.items()]
    own = [f"- {title} {entry}" for title, entry in entries.items() if title not in repeated[source]]
    return [f"- {', '.join(repeated[source])}: See {_link(source)}.", *own]


def _title(key: str, schema: Json) -> str:
    return f"**`{key}`**" if key in schema.get("required", ()) else f"`{key}`"


def _entry(field: Json) -> str:
    return f"({'; '.join(filter(None, (_type(field), _default(field))))}): {_text(field.get('description', ''))}"


def _without_null(field: Json) -> Json:
    (only,) = (choice for choice in field.get("anyOf", [{}]) if choice.get("type") != "null")
    return dict(only | field)


def _referent(field: Json) -> str:
    return str(field.get("$ref", "")).rpartition("/")[2]


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _type(field: Json) -> str:
    """The type with its limits."""
    limits = _limits(field)
    match field:
        case {"$ref": _}:
            return _link(_referent(field))
        case {"enum": values}:
            return ", ".join(f"`{value}`" for value in values)
        case {"const": value}:
            return f"`{value}`"
        case {"type": ["string", "integer"]}:
            return "quantity"
        case {"type": ["string", "array"]}:
            return "text or a list of texts"
        case {"type": "array", "items": items}:
            return " ".join(filter(None, ("list of", limits, _plural(_type(items)))))
        case {"type": "object", "additionalProperties": dict(values)}:
            return " ".join(filter(None, ("map", limits and f"of {limits} keys", "to", _type(values))))
        case {"type": "object"}:
            return "map"
        case {"format": "date-time"}:
            return "time"
        case {"type": "string"} if _NAME.items() <= field.items():
            return "name"
        case {"type": "string"}:
            return f"text of {limits} characters" if limits else "text"
    return f"{field['type']} {limits}".strip()


def _plural(kind: str) -> str:
    return re.sub(r"^(name|text)\b", r"\1s", kind)


def _limits(field: Json) -> str:
    low, high = (next((field[key] for key in keys if key in field), None) for keys in (_LOWEST, _HIGHEST))
    if low is not None and high is not None:
        return f"{low:,}-{high:,}"
    bounds = {">": field.get("exclusiveMinimum"), "≥": low, "≤": high}
    return ", ".join(f"{sign}{bound:,}" for sign, bound in bounds.items() if bound is not None)


def _default(field: Json) -> str:
    """Nothing if the description or the page's opening already gives the default."""
    if re.search(r"Unset,|\bdefault\b", field.get("description", "")):
        return ""
    match field.get("default"):
        case bool(value):
            return "default `true`" if value else ""
        case int(value) | str(value) if value != "":
            return f"default `{value}`"
    return ""


def _marks() -> str:
    """The names under our group, each of which has a docstring that begins with what it is on."""
    lines = ["## Labels and annotations", ""]
    for module in (names, capv_names):
        for pair in pairwise(ast.parse(inspect.getsource(module)).body):
            match pair:
                case ast.Assign(targets=[ast.Name(id=name)]), ast.Expr(value=ast.Constant(value=str(text))):
                    if (key := getattr(module, name)).startswith(f"{names.GROUP}/") or key == names.MAY_MOVE:
                        lines.append(_mark(f"`{key}`", text))
    foreign = (value for value in vars(names).values() if isinstance(value, str))
    evacuating = f"As `{names.FOR_EVACUATION}`, set by `evacuation`."
    written = {
        names.PAUSED: f"Annotation on a VSphereMachine or VSphereVM. As `{capv_names.PAUSED_BY_US}`, our hold.",
        names.REMEDIATE: f"Annotation on a Machine. As `{names.REMEDIATE_BY_US}`, set by `repair` or `rebalance`.",
        names.SKIP_REMEDIATION: "Annotation on a Machine.",
    }
    read = sorted({name for name in foreign if name.startswith("cluster.x-k8s.io/")} - written.keys())
    return "\n".join(
        (
            *lines,
            _mark(f"`{names.NODE_LABEL_PREFIX}NAME`", "Label on a Machine and its Node: a key of `nodeLabels`."),
            *(_mark(f"`{name}`", f"{text} {evacuating}") for name, text in written.items()),
            "",
            f"These names of Cluster API are only read: {', '.join(f'`{name}`' for name in read)}.\n",
        )
    )


def _codes() -> str:
    lines = ["## Finding codes", "", "Each warning of `plan` and `validate` has one of these codes.", ""]
    (enum,) = ast.parse(inspect.getsource(Code)).body
    assert isinstance(enum, ast.ClassDef)
    for pair in pairwise(enum.body):
        match pair:
            case ast.Assign(value=ast.Constant(value=str(code))), ast.Expr(value=ast.Constant(value=str(text))):
                lines.append(_mark(f"`{code}`", text))
    return "\n".join(lines) + "\n"


def _mark(name: str, meaning: str) -> str:
    return f"- {name}: {_text(meaning)}"


def _text(description: str) -> str:
    return " ".join(description.split()).replace("<", "&lt;")
