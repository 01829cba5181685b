"""All that one agent's journal has to say, over every round."""

from collections.abc import Iterable

from depute.core import events
from depute.core.receipt import Report
from depute.journal.lifetime import Lifetime
from depute.reports.tally import Tally
from depute.views.page.scrubbing import arguments_laid_out, laid_out
from depute.views.page.shapes import Deeds, Refusal, Span
from depute.views.transcript import Transcript


class Dossier:
    def __init__(self, history: Iterable[events.StoredEvent]) -> None:
        self.transcript = Transcript()
        self.lifetime = Lifetime()
        self.deeds = Deeds()
        self.queued: list[Span] = []
        self.requests: list[Span] = []
        self.queued_since: float | None = None
        self.asking_since: float | None = None
        self._tally, self._round = Tally(), 0
        self._receipt: Report | None = None
        for event in history:
            self._apply(event)
        self._close_round()

    def _apply(self, event: events.StoredEvent) -> None:
        match event:
            case events.Started() | events.Resumed():
                if event.started.round != self._round:
                    self._close_round()
                    self._round, self._receipt = event.started.round, None
                self.queued_since, self.asking_since = event.time, None
            case events.Reserved():
                self._stop_waiting(event.time)
                self.asking_since = event.time
            case events.Replied() | events.Retrying() | events.Compacted() | events.ToolStarted():
                self._stop_waiting(event.time)
            case events.Charged(forfeited_tokens=0):  # A side request has no other end.
                self._stop_waiting(event.time)
            case events.Ended(report):
                self._stop_waiting(event.time)
                self._receipt = report
        self.transcript.apply(event)
        self.lifetime.add((event,))
        self._tally.apply(event)

    def _stop_waiting(self, time: float) -> None:
        for spans, since in ((self.queued, self.queued_since), (self.requests, self.asking_since)):
            if since is not None:
                spans.append((since, time))
        self.queued_since = self.asking_since = None

    def _close_round(self) -> None:
        """The tally serves an agent that has not ended. Only a receipt has what commands changed."""
        deeds, tally, receipt = self.deeds, self._tally, self._receipt
        deeds.turns += tally.turns
        deeds.calls += tally.calls
        deeds.commands += [*tally.commands, *tally.interrupted_commands]
        deeds.denials += (
            Refusal(each.tool_name, arguments_laid_out(laid_out(each.tool_input)), each.reason)
            for each in tally.denials
        )
        is_final = receipt and receipt is self.lifetime.receipt
        changed = [*(receipt.changed_files if receipt else ()), *(() if is_final else tally.changed)]
        deeds.changed = sorted({*deeds.changed, *changed})
        deeds.discarded = sorted({*deeds.discarded, *tally.discarded})
        deeds.overwritten = sorted({*deeds.overwritten, *(receipt.overwritten_files if receipt else ())})
