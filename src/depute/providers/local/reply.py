"""Separates what the model wrote into text and calls."""

import json
import re
import secrets
from collections.abc import Callable

import msgspec
from msgspec import Struct

from depute.core.messages import Message, ToolCall
from depute.core.rules import READING_TOOLS
from depute.providers.local.prompt import CALL_END, CALL_START, call_head
from depute.providers.local.toolbox import Tool

_CIRCLE = 200  # characters
_LAPS = 3
_JSON_STARTS = ("{", "[", '"')
_CALL_HEAD = re.compile(r'\s*\{\s*"name":\s*"([^"]*)"(?:,\s*"arguments":\s*)?')


class _WrittenCall(Struct):
    name: str
    arguments: dict[str, object]


class ReplyReader:
    """Passes a reply's text on as it streams, and holds back its calls.

    A call begins at a marker that starts a line. A reply that opens with a call may lack the marker.
    """

    def __init__(self, tools: list[Tool], on_text: Callable[[str], None]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._heads = tuple(map(call_head, self._tools))
        self._on_text = on_text
        self._written = ""
        self._passed_on = 0

    def feed(self, delta: str) -> bool:
        """False once prose is going round in circles, which it would until the output limit."""
        self._written += delta
        text, *calls = self._sections()
        if self._tools and not calls:
            last_line = text.rpartition("\n")[2]
            if CALL_START.startswith(last_line) or any(head.startswith(text) for head in self._heads):
                text = text.removesuffix(last_line)  # it may yet become a call
        self._pass_on(text)
        return text.startswith(_JSON_STARTS) or text.count(text[-_CIRCLE:]) < _LAPS

    def finish(self) -> tuple[str, list[ToolCall]]:
        text, *sections = self._sections()
        self._pass_on(text)
        calls = filter(None, map(self._call, sections))
        return text, list({(call.name, call.arguments): call for call in calls}.values())

    def _sections(self) -> list[str]:
        if self._written.startswith(self._heads):
            return ["", self._written]
        return re.split(f"(?m)^{CALL_START}", self._written) if self._tools else [self._written]

    def _pass_on(self, text: str) -> None:
        if len(text) > self._passed_on:
            self._on_text(text[self._passed_on :])
            self._passed_on = len(text)

    def _call(self, section: str) -> ToolCall | None:
        call_id = f"call_{secrets.token_hex(6)}"
        try:
            call = msgspec.json.decode(section.rstrip().removesuffix(CALL_END), type=_WrittenCall)
        except (msgspec.MsgspecError, RecursionError):  # cut off; the runtime tells the model so
            head = _CALL_HEAD.match(section)
            return ToolCall(call_id, head[1], section[head.end() :]) if head else None
        fixed = tool.fixed if (tool := self._tools.get(call.name)) else {}
        return ToolCall(call_id, call.name, json.dumps(call.arguments | fixed, ensure_ascii=False))


def is_repeat(call: ToolCall, history: tuple[Message, ...]) -> bool:
    """Whether `call` can only bring what the model has seen: nothing that changes things has run since."""
    earlier = [block for message in history for block in message.blocks if isinstance(block, ToolCall)]
    for past in reversed(earlier):
        if (past.name, past.arguments) == (call.name, call.arguments):
            return True
        if past.name not in READING_TOOLS:
            return False
    return False
