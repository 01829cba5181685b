"""The latest request in a conversation, what has happened since, and what went before."""

from dataclasses import dataclass
from typing import Self

from depute.core.messages import INTERRUPTED, Message, Text, ToolCall, ToolResult
from depute.core.text import clip_middle
from depute.providers.local.evidence.clues import EARLIER, leans_on_what_went_before

LOOK_UP = "lookup_"
"""How the id of a look-up starts."""

_EARLIER_BYTES = 400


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
        # After an interruption, the request stands behind the results of the work that it breaks off.
        results = tuple(block for block in messages[start].blocks if isinstance(block, ToolResult))
        before_it = (*messages[:start], *[Message("user", results)] * bool(results))
        earlier = tuple(message for message in before_it if not _is_a_look_up(message))
        return cls(
            earlier, Message("user", messages[start].blocks[len(results) :]), messages[start + 1 :], task
        )

    @property
    def is_mending(self) -> bool:
        """The runtime has just doubted a citation or a quotation in the report."""
        last = self.later[-1].blocks[-1] if self.later else None
        return isinstance(last, Text) and last.remark == "unverified"


def _request(message: Message) -> str:
    """After a compaction, the runtime's opening stands for it."""
    texts = [block for block in message.blocks if isinstance(block, Text)]
    return next((block.text for block in reversed([each for each in texts if not each.remark] or texts)), "")


def _is_a_follow_up(message: Message) -> bool:
    texts = [block for block in message.blocks if isinstance(block, Text)]
    stands_alone = len(texts) == len(message.blocks) or any(each.text == INTERRUPTED for each in texts)
    return message.role == "user" and stands_alone and not all(each.remark for each in texts)


def _is_a_look_up(message: Message) -> bool:
    ids = [block.id for block in message.blocks if isinstance(block, ToolCall)]
    ids += [block.call_id for block in message.blocks if isinstance(block, ToolResult)]
    return any(each.startswith(LOOK_UP) for each in ids)
