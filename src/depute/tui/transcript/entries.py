"""What each entry of a transcript shows."""

from collections.abc import Sequence
from itertools import takewhile

from depute.core.text import counted, one_line
from depute.tui.transcript.calls import call_pieces
from depute.tui.transcript.pieces import INDENT, UNDER, Gap, Line, Piece, Span, more, more_lines, passages
from depute.tui.transcript.receipts import ending, is_plain, name_of, sign_of, summary
from depute.tui.transcript.sections import Sections
from depute.views.board import Activity, Board
from depute.views.transcript import Asked, Call, End, Entry, Remark, Said, Shown, Told

_USER: Span = "> ", "bold blue"
_ASKED_LINES = 10
_ASKED_CHARS = 1200
_INPUT = "\n\n<input>\n"
_FEW_REPORTS = 12
_TOLD_CHARS = 300


class Typesetter:
    """Turns entries into pieces."""

    def __init__(self, entries: list[Entry], board: Board, agent: Activity | None) -> None:
        self.agent = agent
        self._entries = entries
        self._board = board
        self._streams: dict[int, Sections] = {}

    def pieces(self, index: int, *, is_unfolded: bool, last_end: int) -> Sequence[Piece]:
        body = self._body(index, is_unfolded, last_end)
        return [Gap(), *body] if body and index and not self._is_close(index) else body

    def _is_close(self, index: int) -> bool:
        before, entry = self._entries[index - 1 : index + 1]
        if isinstance(entry, End):
            return is_plain(entry)
        return isinstance(entry, Call | Told | Remark) and type(before) is type(entry)

    def _body(self, index: int, is_unfolded: bool, last_end: int) -> Sequence[Piece]:
        match entry := self._entries[index]:
            case Said(text, is_streaming):
                sections = self._streams.pop(index, None) or Sections()
                if is_streaming:
                    self._streams[index] = sections
                return sections.of(text)
            case Asked():
                return _asked(entry, is_unfolded)
            case Call():
                is_running = bool(self.agent and entry.id in self.agent.calls and entry.has_begun)
                has_ended = index < last_end or not (self.agent and self.agent.is_at_work)
                is_over = has_ended and not is_running
                return call_pieces(entry, self._child_of(entry), is_over=is_over, is_unfolded=is_unfolded)
            case Told():
                return self._told(entry, is_unfolded)
            case Remark(text, is_warning):
                return passages(text, "yellow", ("! ", "yellow")) if is_warning else passages(text, "dim")
            case Shown(command, text, is_markdown):
                output = Sections().of(text) if is_markdown else passages(text, fit="cells")
                return [*passages(command, "bold", _USER), *output]
            case End(report):
                backwards = (self._entries[each] for each in reversed(range(index)))
                since = takewhile(lambda each: not isinstance(each, End), backwards)
                calls = [each for each in since if isinstance(each, Call)]
                return ending(entry, self._board.agents.get(report.id), calls, is_unfolded)

    def _child_of(self, call: Call) -> Activity | None:
        if named := call.effects.launched or next(iter(call.effects.reports), None):
            child = self._board.agents.get(named)
        elif call.tool == "Agent" and self.agent:  # Some providers use the same ids for each reply.
            made = (each for each in self.agent.children if each.errand.call_id == call.id)
            child = next((each for each in made if each.stretches[0].began >= call.time), None)
        else:
            return None
        return child if child and child.name else None

    def _told(self, told: Told, is_unfolded: bool) -> list[Piece]:
        shown = told.reports if is_unfolded else told.reports[:_FEW_REPORTS]
        lines = [line for each in shown if (line := self._report(each, told.time))]
        if left_out := len(told.reports) - len(shown):
            lines.append(more(counted(left_out, "more report"), INDENT))
        if is_unfolded:
            return [*lines, *passages(told.text, "dim", UNDER if lines else INDENT)]
        return lines or [Line(((one_line(told.text, _TOLD_CHARS), "dim"),))]

    def _report(self, child_id: str, time: float) -> Piece | None:
        """The child may have been continued since, and have a later receipt."""
        child = self._board.agents.get(child_id)
        if not (child and (signed := [each.report for each in child.signings if each.time <= time])):
            return None
        spans = name_of(child), (f" {one_line(child.about, 80)} ", "")
        return Line(spans, sign_of(signed[-1]), summary(signed[-1], child))


def _asked(asked: Asked, is_unfolded: bool) -> list[Piece]:
    text = asked.text.rstrip()
    shown = text
    if not is_unfolded:
        shown = "\n".join(text[:_ASKED_CHARS].partition(_INPUT)[0].split("\n")[:_ASKED_LINES])
    pieces = passages(shown, "bold", _USER)
    if rest := text[len(shown) :]:
        if rest.startswith(_INPUT):
            lines = rest.removeprefix(_INPUT).removesuffix("\n</input>").count("\n") + 1
            pieces.append(more(f"with {counted(lines, 'line')} of input", INDENT))
        elif rest.startswith("\n"):
            pieces += more_lines(rest.count("\n"), INDENT)
        else:
            pieces.append(more(counted(len(rest), "more character"), INDENT))
    return [*pieces, Line((("waiting to be read", "dim italic"),))] if asked.is_waiting else pieces
