"""The base class of every model. Its error messages name the field, then suggest the nearest valid name."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import islice, pairwise
from textwrap import dedent
from typing import Any, ClassVar, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError
from pydantic_core.core_schema import no_info_before_validator_function

FieldPath = tuple[str | int, ...]

_SHOWN_ERRORS = 3
_EVERY_MISTAKE = object()
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a mapping",
    "dict_type": "must be a mapping",
    "tuple_type": "must be a list",
    "string_type": "must be text",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
}


class InvalidError(ValueError):
    """A user's input is invalid. `path` leads to the first invalid field."""

    def __init__(self, message: str, path: FieldPath = ()) -> None:
        super().__init__(message)
        self.path = path


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True)

    mistaken_for: ClassVar[Mapping[str, str]] = {}
    """Names that people bring from elsewhere, and what the field is called here."""

    @classmethod
    def parse(cls, data: Any, *prefix: str) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problems = [_describe(details, prefix) for details in islice(_causes(error), _SHOWN_ERRORS)]
            raise InvalidError("; ".join(text for _, text in problems), problems[0][0]) from None

    @classmethod
    def mistakes(cls, data: Any, *prefix: str) -> list[InvalidError]:
        """Return one error for each invalid field. Unlike `parse`, this goes on after an unknown field."""
        try:
            cls.model_validate(data, context=_EVERY_MISTAKE)
        except ValidationError as error:
            return [InvalidError(text, path) for path, text in (_describe(each, prefix) for each in _causes(error))]
        return []

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Describe each field by its docstring. `use_attribute_docstrings` would parse the source at every start."""
        found = handler(schema)
        properties = handler.resolve_ref_schema(found).get("properties", {})
        for name, text in _docstrings(cls).items():
            if field := cls.model_fields.get(name):
                properties[field.alias or name].setdefault("description", text)
        return found

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, dict):
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            if (
                info.context is _EVERY_MISTAKE
            ):  # pydantic refuses each unknown field, and gives us the hint as its value
                return data | {key: suggest(key, valid, cls.mistaken_for.get(key)) for key in data if key not in valid}
            for key in data:
                if key not in valid:
                    hint = suggest(key, valid, cls.mistaken_for.get(key))
                    raise PydanticCustomError("unknown_field", "unknown field; {hint}", {"hint": hint, "field": key})
        return data


def _docstrings(model: type[Model]) -> dict[str, str]:
    found = {}
    for base in (base for base in reversed(model.__mro__) if issubclass(base, Model)):
        (definition,) = ast.parse(dedent(inspect.getsource(base))).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = inspect.cleandoc(text)
    return found


def nearest(wrong: str, valid: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {name.lower(): name for name in valid}
    lower = wrong[:200].lower()
    close = get_close_matches(lower, by_lower_case, n=1, cutoff=cutoff)
    close = close or [name for name in by_lower_case if lower and name.startswith(lower)]
    return by_lower_case[close[0]] if close else None


def suggest(wrong: str, valid: Sequence[str], meant: str | None = None) -> str:
    meant = meant or nearest(wrong, valid)
    return f"did you mean {meant}?" if meant else f"use one of {', '.join(valid)}"


def _check_choice(value: Any, valid: Sequence[str]) -> Any:
    if isinstance(value, list | dict):
        given = "list" if isinstance(value, list) else "mapping"
        raise ValueError(f"takes one value, not a {given}; use one of {', '.join(valid)}")
    if value not in valid:
        raise ValueError(f"unknown value {shorten(str(value))!r}; {suggest(str(value), valid)}")
    return value


class Suggesting:
    """Annotates a Literal, so that the error for a wrong value suggests the nearest valid one."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return no_info_before_validator_function(partial(_check_choice, valid=get_args(source)), handler(source))


def shorten(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def spell(path: FieldPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{shorten(key)}" for key in path).removeprefix(".")


def _causes(error: ValidationError) -> Iterator[ErrorDetails]:
    """Leave out errors that follow from others: a misspelt field is also missing, and a bad item is not counted."""
    errors = error.errors()
    hints = {(each["loc"][:-1], each["input"]) for each in errors if each["type"] == "extra_forbidden"}
    parents = {each["loc"][:end] for each in errors for end in range(len(each["loc"]))}
    for each in errors:
        kind, path = each["type"], each["loc"]
        is_misspelt = kind == "missing" and (path[:-1], suggest("", (), str(path[-1]))) in hints
        if not is_misspelt and not (kind == "too_short" and path in parents):
            yield each


def _describe(details: ErrorDetails, prefix: tuple[str, ...]) -> tuple[FieldPath, str]:
    path = (*prefix, *details["loc"])
    if details["type"] == "unknown_field":
        path = (*path, details["ctx"]["field"])
    field = spell(path)
    message = (
        details["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("Tuple should", "must")
    )
    if details["type"] == "extra_forbidden":
        message = f"unknown field; {details['input']}"
    if details["type"] in ("too_short", "too_long"):
        message = message.partition(" after validation")[0]
    message = _PLAIN_WORDS.get(details["type"], message)
    return path, f"{field}: {message}" if field else message
