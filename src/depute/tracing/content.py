"""Prompts, replies, arguments and results. Nothing of these reaches a span except through here."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from depute.core.messages import Block, Text, ToolCall, ToolResult
from depute.core.text import clip_middle, well_formed

_TEXT_BYTES = 16_000


class Content:
    """Each method gives attributes, or none unless content is wanted."""

    def __init__(self, redact: Callable[[str], str], *, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self._redact = redact

    def text(self, name: str, text: str | None) -> dict[str, str]:
        return {name: self._clean(text)} if self.is_wanted and text else {}

    def instructions(self, system: str) -> dict[str, str]:
        return self._json("gen_ai.system_instructions", lambda: self._parts([Text(system)]))

    def input(self, blocks: Iterable[Text | ToolResult]) -> dict[str, str]:
        return self._json(
            "gen_ai.input.messages",
            lambda: [
                {"role": "user" if isinstance(block, Text) else "tool", "parts": self._parts([block])}
                for block in blocks
            ],
        )

    def output(self, blocks: Iterable[Block], finish_reason: str) -> dict[str, str]:
        return self._json(
            "gen_ai.output.messages",
            lambda: [{"role": "assistant", "parts": self._parts(blocks), "finish_reason": finish_reason}],
        )

    def _json(self, name: str, make: Callable[[], list[dict[str, Any]]]) -> dict[str, str]:
        return {name: json.dumps(value, ensure_ascii=False)} if self.is_wanted and (value := make()) else {}

    def _parts(self, blocks: Iterable[Block]) -> list[dict[str, str]]:
        """Thinking and images are left out."""
        parts = []
        for block in blocks:
            match block:
                case Text(text):
                    parts.append({"type": "text", "content": text})
                case ToolCall(call_id, name, arguments):
                    parts.append({"type": "tool_call", "id": call_id, "name": name, "arguments": arguments})
                case ToolResult(call_id, content):
                    parts.append({"type": "tool_call_response", "id": call_id, "response": content})
        return [{name: self._clean(value) for name, value in part.items()} for part in parts]

    def _clean(self, text: str) -> str:
        # Clipping first could leave half a key, which nothing would recognise.
        return clip_middle(self._redact(well_formed(text)), _TEXT_BYTES)
