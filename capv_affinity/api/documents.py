"""Reads YAML, and so JSON, without guessing types and within limits.

Every scalar but null stays the text that was typed, so a label value of `01` or `no` survives; whoever reads a number
converts it. A duplicate key is an error and not a silent overwrite.
"""

from collections.abc import Iterator
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_ALIASED_NODES = 100_000

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class DocumentError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def load_documents(text: str) -> Iterator[Any]:
    try:
        events = yaml.parse(text, Loader=_Parser)
        builder = _Builder(events)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield builder.document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise DocumentError(
            mark.line + 1 if mark else 1, " ".join(filter(None, (error.problem, error.context)))
        ) from None
    except yaml.reader.ReaderError as error:
        raise DocumentError(text.count("\n", 0, error.position) + 1, str(error.reason)) from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = 0
        self._aliased = 0

    def document(self) -> Any:
        self._anchors.clear()
        return self._node(next(self._events), 0)

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise DocumentError(_line(event), f"nested deeper than {MAX_DEPTH} levels")
        before = self._nodes
        self._nodes += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - before
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            key, value = self._node(event, depth), self._node(next(self._events), depth)
            if not isinstance(key, str):
                raise DocumentError(_line(event), "a key must be text")
            if key == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise DocumentError(_line(event), "only mappings can be merged with <<")
                    merged = source | merged
            elif key in own:
                raise DocumentError(_line(event), f"{key} is given twice")
            else:
                own[key] = value
        return merged | own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise DocumentError(_line(event), f"*{event.anchor} refers to no anchor that is complete")
        value, size = self._anchors[event.anchor]
        self._nodes += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_NODES:
            raise DocumentError(_line(event), f"aliases expand to more than {MAX_ALIASED_NODES:,} values")
        return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
