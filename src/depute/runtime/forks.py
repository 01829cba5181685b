"""Giving an agent another's conversation."""

from collections.abc import Sequence

from depute.core.events import Compacted, Forked, Past, Preamble, Replied, Resumed, Started, StoredEvent
from depute.journal.summary import Summary

DIRECTIVE = (
    "You are now a copy of the agent above, with one task. Do that alone, and report on it in plain words:"
)


def inherit(history: Sequence[StoredEvent], *, to_last_reply: bool) -> tuple[Preamble, Forked]:
    """`to_last_reply` gives siblings the same prefix, whichever of the parent's calls have finished."""
    preamble = Preamble("", ())
    past: list[Past] = []
    for event in history:
        match event:
            case (Started() as started) | Resumed(started) if not past:  # As `Conversation` takes them.
                preamble = Preamble(started.system, started.tools, started.gist)
            case Forked():
                past += event.history
            case Compacted():
                preamble, past = event.preamble or preamble, [event]
            case _ if isinstance(event, Past):
                past.append(event)
    while to_last_reply and past and not isinstance(past[-1], Replied):
        past.pop()
    return preamble, Forked(tuple(past), tuple(Summary.of("", history).skills))
