"""The arguments of a tool call, which arrive as the text that a model wrote."""

import json
from typing import Any

from depute.core.errors import ToolError


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        # Not strict, because models put raw line breaks in strings.
        arguments = json.loads(text.strip() or "{}", strict=False)
        json.dumps(arguments, ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    return arguments


def arguments_in(text: str) -> dict[str, Any]:
    """For those who only watch a call. Empty where the loop would refuse it."""
    try:
        return parse_arguments(text)
    except ToolError:
        return {}
