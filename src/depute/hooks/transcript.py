"""A conversation in the shape of Claude Code's transcripts, which hooks are written to read."""

import asyncio
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from depute.core.arguments import arguments_in
from depute.core.messages import Block, Message, Text, ToolCall, ToolResult


class Transcript:
    def __init__(self, path: Path, messages: Callable[[], Sequence[Message]]) -> None:
        self.path = path
        self._messages = messages
        self._written: Sequence[Message] | None = None
        self._writing = asyncio.Lock()

    async def update(self) -> None:
        """Raises `OSError`."""
        async with self._writing:
            if (messages := self._messages()) != self._written:
                await asyncio.to_thread(self._write, messages)
                self._written = messages

    def _write(self, messages: Sequence[Message]) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.path.with_suffix(".new")
        lines = (json.dumps(_entry(each), separators=(",", ":")) + "\n" for each in messages)
        draft.write_text("".join(lines))
        draft.replace(self.path)  # Another hook may be reading it.


def _entry(message: Message) -> dict[str, Any]:
    content = list(filter(None, map(_block, message.blocks)))
    return {"type": message.role, "message": {"role": message.role, "content": content}}


def _block(block: Block) -> dict[str, Any] | None:
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case ToolResult(call_id, content, is_error):
            return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
        case ToolCall(call_id, name, arguments):
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments_in(arguments)}
    return None
