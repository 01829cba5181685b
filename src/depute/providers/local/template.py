"""Turns a conversation into tokens, so that only depute's own markup can ever be a special token.

The template, ours or the model's, sees a numbered placeholder where each outside text belongs. What it
renders is tokenised with special tokens on, and the outside texts with them off.
"""

import re
from dataclasses import dataclass
from typing import Literal

from depute.core.text import well_formed
from depute.providers.local.engine import Engine

_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")
# The engine still recognises added tokens that are not control tokens, such as <think> and <tool_call>.
# They all look like tags, and cannot be recognised across a cut.
_INSIDE_TAG = re.compile(r"(?<=<)(?=[^\s<>]+>)|(?<=\[)(?=/?[A-Z_]+\])")

# SmolLM3's own template leaves the system turn open when there are no tools, obeys switches in the system
# prompt, and prints the date, which would void the saved state of every prompt each day.
_SMOLLM3_MARK = "/system_override"
_SMOLLM3_OPENINGS = {
    "system": "<|im_start|>system\n## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n",
    "user": "<|im_start|>user\n",
    "assistant": "<|im_start|>assistant\n<think>\n\n</think>\n",
}


class Markup(str):
    """Text of depute's own, whose special tokens take effect. In a plain `str` they do not."""


@dataclass(frozen=True)
class Turn:
    role: Literal["system", "user", "assistant"]
    parts: list[str]


class Template:
    def __init__(self, engine: Engine, own_template: str, start_token: str) -> None:
        self._engine = engine
        self._is_smollm3 = _SMOLLM3_MARK in own_template
        self._start_token = start_token

    async def tokens(self, turns: list[Turn]) -> list[int]:
        """The prompt for the assistant's next turn."""
        outside: list[str] = []

        def place(part: str) -> str:
            if isinstance(part, Markup):
                return part
            outside.append(well_formed(part))
            return f"\ue000{len(outside) - 1}\ue001"

        messages = [{"role": turn.role, "content": "".join(map(place, turn.parts))} for turn in turns]
        tokens: list[int] = []
        for index, piece in enumerate(_PLACEHOLDER.split(await self._render(messages))):
            if index % 2:
                tokens += await self._engine.tokenize(_INSIDE_TAG.split(outside[int(piece)]), special=False)
            elif piece or index == 0:
                is_start = index == 0 and not (self._start_token and piece.startswith(self._start_token))
                tokens += await self._engine.tokenize([piece], special=True, is_start=is_start)
        return tokens

    async def _render(self, messages: list[dict[str, str]]) -> str:
        if not self._is_smollm3:
            return await self._engine.apply_template(messages)
        past = (f"{_SMOLLM3_OPENINGS[each['role']]}{each['content']}<|im_end|>\n" for each in messages)
        return "".join(past) + _SMOLLM3_OPENINGS["assistant"]
