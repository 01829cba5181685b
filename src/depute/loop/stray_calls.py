"""Noticing a tool call that arrived as text, as one does from a server that cannot parse its model's calls.

Such a call is never run: the text may be a quotation from a file.
"""

import json
import re
from collections.abc import Collection

from depute.core.rules import fold
from depute.core.text import FENCED_CODE

# How open models mark a call. A report that quotes one puts it in a fence, or within a sentence.
_MARKUP = re.compile(
    r"^(?:<tool_call>|<tools>|<function_calls>|<function=|<invoke name=|<\|python_tag\|>|\[TOOL_CALLS\])",
    re.MULTILINE,
)
_ARGUMENTS = frozenset({"arguments", "parameters", "input"})


def holds_a_call(text: str, tools: Collection[str]) -> bool:
    if not tools:
        return False
    is_marked = _MARKUP.search(re.sub(FENCED_CODE, "", text))
    return bool(is_marked) or fold(_last_called(text)) in map(fold, tools)


def _last_called(text: str) -> str:
    """The tool that is named, if the text ends with a call as bare JSON."""
    _, brace, rest = f"\n{text}".rpartition("\n{")
    try:
        value = json.loads(brace + rest.rstrip("]` \n"))
    except (ValueError, RecursionError):
        return ""
    return str(value.get("name")) if brace and not _ARGUMENTS.isdisjoint(value) else ""
