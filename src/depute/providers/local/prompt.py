"""Lays out a conversation and its tools as plain turns, which any chat template can render."""

import json

import msgspec

from depute.core.messages import Block, Message, Text, ToolCall, ToolResult
from depute.core.model import ENVIRONMENT_HEADING
from depute.providers.local.template import Markup, Turn
from depute.providers.local.toolbox import Tool

CALL_START = "<tool_call>"
CALL_END = "</tool_call>"

_PASSING_PART = f"\n\n{ENVIRONMENT_HEADING}"
_TOOLS_START = Markup(
    "\n\n### Tools\n\nYou may call functions. Their signatures are within <tools></tools> XML tags:"
    "\n\n<tools>\n"
)
_TOOLS_END = Markup(
    f"\n</tools>\n\nFor each call, return a json object within {CALL_START}{CALL_END} XML tags:\n"
    f'{CALL_START}\n{{"name": <function-name>, "arguments": <args-json-object>}}\n{CALL_END}'
)


def call_head(name: str) -> str:
    """A call up to its arguments."""
    return f'{{"name": {json.dumps(name)}, "arguments": '


def lasting_part(system: str) -> str:
    """The start of a system prompt that is the same from run to run."""
    return system.rpartition(_PASSING_PART)[0] or system


def system_turn(system: str, tools: list[Tool]) -> Turn:
    """The tools go with the lasting part, so that one saved state covers both."""
    lasting = lasting_part(system)
    listing = [_TOOLS_START, "\n".join(tool.signature() for tool in tools), _TOOLS_END] if tools else []
    return Turn("system", [lasting, *listing, system.removeprefix(lasting)])


def turn(message: Message, tools: list[Tool]) -> Turn:
    parts: list[str] = []
    for block in message.blocks:
        if rendered := _parts(block, tools):
            separator = Markup("\n\n" if message.role == "user" else "\n")
            parts += [separator, *rendered] if parts else rendered
    return Turn(message.role, parts)


def _parts(block: Block, tools: list[Tool]) -> list[str]:
    match block:
        case Text(text):
            return [text]
        case ToolCall():
            call = f"{call_head(block.name)}{_as_written(block, tools)}}}\n"
            return [Markup(f"{CALL_START}\n"), call, Markup(CALL_END)]
        case ToolResult(_, content, is_error):
            text = f"Error: {content}\n" if is_error else f"{content}\n"
            return [Markup("<tool_response>\n"), text, Markup("</tool_response>")]
    return []  # another provider's thinking


def _as_written(call: ToolCall, tools: list[Tool]) -> str:
    fixed = next((tool.fixed for tool in tools if tool.name == call.name), {})
    try:
        arguments = msgspec.json.decode(call.arguments, type=dict[str, object])
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return call.arguments
    return json.dumps({key: arguments[key] for key in arguments if key not in fixed}, ensure_ascii=False)
