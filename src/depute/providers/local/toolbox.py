"""The tools as a small model sees them. Every token of a description costs time, and every option errors."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from depute.core.messages import ToolSpec


@dataclass(frozen=True)
class _Simplification:
    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    fixed: dict[str, Any] = field(default_factory=dict)


_SIMPLIFICATIONS = {
    "Grep": _Simplification(
        "Search the text of all files. pattern is one bare word or name.",
        ("pattern",),
        fixed={"output_mode": "content", "head_limit": 20},
    ),
    "Read": _Simplification(
        "Show a file whose path you have seen, from line number offset.", ("file_path",), ("offset",)
    ),
    "Glob": _Simplification("List files by name, such as **/*.py.", ("pattern",)),
    "Bash": _Simplification("Run a shell command.", ("command",)),
    "Edit": _Simplification(
        "Change a file: old_string, copied exactly and without line numbers, becomes new_string.",
        ("file_path", "old_string", "new_string"),
    ),
    "Write": _Simplification("Create a new file.", ("file_path", "content")),
}
_EVERYDAY = frozenset(_SIMPLIFICATIONS)
_SIMPLIFICATIONS |= {
    "WebFetch": _Simplification("Show a web page.", ("url",)),
    "WebSearch": _Simplification("Search the web.", ("query",)),
}
_WEB = re.compile(r"https?://|\b(www|web|website|online|internet|url|WebFetch|WebSearch)\b", re.IGNORECASE)
_CUES = {"NotebookEdit": re.compile(r"ipynb|notebook", re.IGNORECASE), "WebFetch": _WEB, "WebSearch": _WEB}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    is_ours: bool = False
    fixed: dict[str, Any] = field(default_factory=dict)
    """Arguments that every call gets and the model never sees."""

    def signature(self) -> str:
        fields = {"name": self.name, "description": self.description, "parameters": self.schema}
        return json.dumps(fields, ensure_ascii=False)


def worth_showing(specs: tuple[ToolSpec, ...], asked: str) -> list[ToolSpec]:
    """An agent that has every tool sees the rare ones only when what it was asked hints at them."""
    if not {spec.name for spec in specs} >= _EVERYDAY:
        return list(specs)
    return [spec for spec in specs if spec.name not in _CUES or _CUES[spec.name].search(asked)]


def present(spec: ToolSpec) -> Tool:
    """The simple form of one of depute's tools. Any other tool stays as it is, even under such a name."""
    properties = spec.schema.get("properties", {})
    simple = _SIMPLIFICATIONS.get(spec.name)
    if not simple or not (
        set(spec.schema.get("required", ())) <= set(simple.required)
        and properties.keys() >= {*simple.required, *simple.optional, *simple.fixed}
    ):
        return Tool(spec.name, spec.description, spec.schema)
    kept = {name: {"type": "string"} for name in simple.required}
    kept |= {name: {"type": "integer"} for name in simple.optional}
    schema = {"type": "object", "properties": kept, "required": list(simple.required)}
    return Tool(spec.name, simple.description, schema, is_ours=True, fixed=simple.fixed)
