"""The base of every model, and the wording of its errors: name the field, then suggest the nearest valid one."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

_SHOWN_ERRORS = 3
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a mapping",
    "dict_type": "must be a mapping",
    "tuple_type": "must be a list",
    "string_type": "must be text",
}


class InvalidError(ValueError):
    """Something that a user wrote cannot be used. `path` leads to the first field at fault."""

    def __init__(self, message: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.path = path


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    mistaken_for: ClassVar[Mapping[str, str]] = {}
    """Names that people bring from elsewhere, and what the field is called here."""

    @classmethod
    def parse(cls, data: Any, *prefix: str) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problems = [_describe(details, prefix) for details in error.errors()[:_SHOWN_ERRORS]]
            raise InvalidError("; ".join(text for _, text in problems), problems[0][0]) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        if isinstance(data, dict):
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in valid:
                    hint = suggest(key, valid, cls.mistaken_for.get(key))
                    raise PydanticCustomError("unknown_field", "unknown field; {hint}", {"hint": hint, "field": key})
        return data


def suggest(wrong: str, valid: Iterable[str], meant: str | None = None) -> str:
    by_lower_case = {name.lower(): name for name in valid}
    lower = wrong[:200].lower()
    close = get_close_matches(lower, by_lower_case, n=1) or [name for name in by_lower_case if name.startswith(lower)]
    if meant or close:
        return f"did you mean {meant or by_lower_case[close[0]]}?"
    return f"use one of {', '.join(by_lower_case.values())}"


def one_of(value: Any, valid: Iterable[str]) -> Any:
    if value not in (valid := list(valid)):
        raise ValueError(f"unknown value {shorten(str(value))!r}; {suggest(str(value), valid)}")
    return value


def shorten(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def _describe(details: ErrorDetails, prefix: tuple[str, ...]) -> tuple[tuple[str | int, ...], str]:
    path = (*prefix, *details["loc"])
    if details["type"] == "unknown_field":
        path = (*path, details["ctx"]["field"])
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{shorten(part)}" for part in path).removeprefix(".")
    message = (
        details["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("Tuple should", "must")
    )
    message = _PLAIN_WORDS.get(details["type"], message)
    return path, f"{field}: {message}" if field else message
