"""JSON Schemas for Python types."""

from typing import Any

import msgspec


def schema_of(kind: Any) -> dict[str, Any]:
    """With its top-level `$ref` put in place, which providers require. Raises `TypeError` for other types."""
    schema = msgspec.json.schema(kind)
    if reference := schema.pop("$ref", None):
        name = reference.rpartition("/")[2]
        recursive = f'"{reference}"'.encode() in msgspec.json.encode(schema)
        schema |= schema["$defs"][name] if recursive else schema["$defs"].pop(name)
        schema.pop("title", None)
        if not schema["$defs"]:
            del schema["$defs"]
    for about in schema.get("properties", {}).values():
        # Some servers refuse an enum that has no type.
        if "enum" in about and all(isinstance(value, str) for value in about["enum"]):
            about["type"] = "string"
    return schema
