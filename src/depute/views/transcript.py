"""One agent's conversation as a person reads it, with each call beside its result."""

from msgspec import Struct

from depute.core import events
from depute.core.messages import ToolResult
from depute.core.receipt import Report


class _Entry(Struct, kw_only=True, eq=False):
    time: float = 0


class Asked(_Entry):
    """The task, or a later message from the caller."""

    text: str
    is_waiting: bool = False
    """The agent has yet to read it."""


class Told(_Entry):
    """What the runtime said to the model, such as a child's report."""

    text: str
    about: str | None = None
    reports: tuple[str, ...] = ()
    """The children whose reports it holds."""


class Said(_Entry):
    """The model's words, in Markdown."""

    text: str
    is_streaming: bool = False


class Call(_Entry):
    tool: str
    arguments: str
    subject: str = ""
    has_begun: bool = False
    result: ToolResult | None = None
    effects: events.Effects = events.Effects()
    id: str = ""


class Remark(_Entry):
    """For the user alone."""

    text: str
    is_warning: bool = False


class Shown(_Entry):
    """What one of the user's commands printed."""

    command: str
    text: str
    is_markdown: bool = False


class End(_Entry):
    report: Report
    is_restated: bool = False


Entry = Asked | Told | Said | Call | Remark | Shown | End


class Transcript:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        """Only ever added to. A `Said` whose request was thrown away is left with no text."""
        self.changed: set[int] = set()
        """The places of entries that were altered since their view last cleared this."""
        self._unread: list[tuple[int, Asked]] = []
        self._calls: dict[str, tuple[int, Call]] = {}
        self._streaming: tuple[int, Said] | None = None
        self._noted: set[str] = set()

    def add(self, entry: Entry) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def warn(self, text: str) -> None:
        self.add(Remark(text, is_warning=True))

    def apply(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text):
                self._say(self._streamed + text, event.time, is_streaming=True)
            case events.Replied(reply):
                self._say(reply.text, event.time)
                for each in reply.calls:
                    call = Call(each.name, each.arguments, id=each.id, time=event.time)
                    self._calls[each.id] = self.add(call), call
            case events.Received(text, from_caller=True):
                asked = Asked(text, is_waiting=True, time=event.time)
                self._unread.append((self.add(asked), asked))
            case events.Prompted() | events.TurnedAway():
                self._hear(event)
            case events.ToolStarted() | events.ToolFinished():
                self._follow_call(event)
            case events.Ended(report, is_restated):
                self._say(self._streamed, event.time)
                self.add(End(report, is_restated, time=event.time))
            case _:
                self._remark_on(event)

    @property
    def _streamed(self) -> str:
        return self._streaming[1].text if self._streaming else ""

    def _say(self, text: str, time: float, *, is_streaming: bool = False) -> None:
        if not (self._streaming or text):
            return
        place, said = self._streaming or (self.add(new := Said("", time=time)), new)
        said.text, said.is_streaming = text, is_streaming
        self._streaming = (place, said) if is_streaming else None
        self.changed.add(place)

    def _hear(self, event: events.Prompted | events.TurnedAway) -> None:
        if self._unread and (isinstance(event, events.TurnedAway) or event.about == "message"):
            place, asked = self._unread.pop(0)
            asked.is_waiting = False
            self.changed.add(place)
        elif isinstance(event, events.Prompted):
            told = Told(event.text, event.about, event.effects.reports, time=event.time)
            # The first format of journals has no `Received`.
            self.add(Asked(event.text, time=event.time) if event.from_caller else told)

    def _follow_call(self, event: events.ToolStarted | events.ToolFinished) -> None:
        call_id = event.call_id if isinstance(event, events.ToolStarted) else event.result.call_id
        if not (found := self._calls.get(call_id)):
            return
        place, call = found
        if isinstance(event, events.ToolStarted):
            call.subject, call.has_begun = event.subject, True
        else:
            call.result, call.effects = event.result, event.effects
            del self._calls[call_id]
        self.changed.add(place)

    def _remark_on(self, event: events.Event) -> None:
        match event:
            case events.Notice(text) if text not in self._noted:
                self._noted.add(text)
                self.add(Remark(text, is_warning=True, time=event.time))
            case events.Retrying(delay=delay, reason=reason):
                self._say("", event.time)
                self.add(Remark(f"Retrying in {delay:.1f} s: {reason}", is_warning=True, time=event.time))
            case events.Compacted(tokens_before=tokens, preamble=preamble):
                self._say("", event.time)
                why = "Its tools or instructions changed" if preamble else f"Summarised {tokens:,} tokens"
                self.add(Remark(f"{why}, so the model's context starts afresh.", time=event.time))
            case events.Forked():
                self.add(Remark("It begins with the history of another agent.", time=event.time))
