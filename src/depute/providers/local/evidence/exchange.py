"""The latest request in a conversation, what has happened since, and what went before."""

import re
from dataclasses import dataclass
from typing import Self

from depute.core.messages import Message, Text, ToolCall, ToolResult
from depute.core.text import clip_middle
from depute.providers.local.evidence.clues import EARLIER, leans_on_what_went_before

LOOK_UP = "lookup_"
"""How the id of a look-up starts."""

_EARLIER_BYTES = 400
_MEND = "Your report has places or code"
# The runtime speaks in the user's role too: news in brackets, a limit, or a call for a better report.
_REMARK = re.compile(
    r"\A(\[|Your (reply was|report is) |You (ended without|have reached a limit|can now start))"
    r"|\A(The agent could not start|\w+ could not go on)\. |\b[Ss]end (the|your) whole report again\b"
)


@dataclass(frozen=True)
class Exchange:
    earlier: tuple[Message, ...]
    """Without the look-ups for earlier requests."""
    opening: Message
    later: tuple[Message, ...]
    task: str
    """The request, with as much of what went before as it needs to stand alone."""

    @classmethod
    def latest(cls, messages: tuple[Message, ...]) -> Self:
        starts = [0, *(index for index in range(2, len(messages)) if _is_a_follow_up(messages[index]))]
        start = starts[-1]
        task = _request(messages[start])
        if start and leans_on_what_went_before(task):
            before = f"{_request(messages[starts[-2]])}\n{messages[start - 1].text}"
            task += EARLIER + clip_middle(before, _EARLIER_BYTES, " ... ")
        earlier = tuple(message for message in messages[:start] if not _is_a_look_up(message))
        return cls(earlier, messages[start], messages[start + 1 :], task)

    @property
    def is_mending(self) -> bool:
        """The runtime has just doubted a citation or a quotation in the report."""
        return bool(self.later) and _request(self.later[-1]).startswith(_MEND)


def _request(message: Message) -> str:
    return next((block.text for block in reversed(message.blocks) if isinstance(block, Text)), "")


def _is_a_follow_up(message: Message) -> bool:
    is_all_text = all(isinstance(block, Text) for block in message.blocks)
    return message.role == "user" and is_all_text and not _REMARK.search(_request(message))


def _is_a_look_up(message: Message) -> bool:
    ids = [block.id for block in message.blocks if isinstance(block, ToolCall)]
    ids += [block.call_id for block in message.blocks if isinstance(block, ToolResult)]
    return any(each.startswith(LOOK_UP) for each in ids)
