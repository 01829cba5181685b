"""Noticing a tool call that arrived as text, as one does from a server that cannot parse its model's calls.

Such a call is never run: the text may be a quotation from a file.
"""

import re
from collections.abc import Collection

# The forms that open models write: JSON, bare or in tags, and two kinds of XML.
_OPENING = re.compile(
    r'"name"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters|input)"\s*:'
    r'|<function=([\w-]+)>|<invoke name="([\w-]+)">'
)
_CLOSINGS = ("}", "}]", "tool_call>", "function>", "function_calls>", "invoke>")


def ends_in_a_call(text: str, tools: Collection[str]) -> bool:
    """A report that quotes a call goes on to say something about it."""
    if not text.rstrip("` \n").replace("}\n]", "}]").endswith(_CLOSINGS):
        return False
    return any("".join(names) in tools for names in _OPENING.findall(text))
