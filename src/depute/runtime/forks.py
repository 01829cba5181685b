"""Giving an agent another's conversation."""

from collections.abc import Sequence

from depute.core.events import Compacted, Forked, Past, Preamble, Replied, StoredEvent
from depute.journal.summary import Summary
from depute.loop.conversation import Conversation

DIRECTIVE = (
    "You are now a copy of the agent above, with one task. Do that alone, and report on it in plain words:"
)


def inherit(history: Sequence[StoredEvent], *, to_last_reply: bool) -> tuple[Preamble, Forked]:
    """`to_last_reply` gives siblings the same prefix, whichever of the parent's calls have finished."""
    conversation, past = Conversation(Preamble("", ())), list[Past]()
    for event in history:
        conversation.apply(event)
        if isinstance(event, Forked):
            past += event.history
        elif isinstance(event, Compacted):
            past = [event]
        elif isinstance(event, Past):
            past.append(event)
    while to_last_reply and past and not isinstance(past[-1], Replied):
        past.pop()
    return conversation.preamble, Forked(tuple(past), tuple(Summary.of("", history).skills))
