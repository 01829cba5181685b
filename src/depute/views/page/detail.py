"""What the page shows of the agent that is chosen."""

from collections.abc import Iterator

import msgspec

from depute.core.receipt import Citation, Report
from depute.core.text import counted, one_line
from depute.views import transcript
from depute.views.board import Activity
from depute.views.page.dossier import Dossier
from depute.views.page.prose import prose, verbatim
from depute.views.page.scrubbing import Scrubber, arguments_laid_out, laid_out
from depute.views.page.shapes import Account, Detail, Step

_TITLE_CHARS = 200


class Describer:
    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber

    def title(self, text: str) -> str:
        return one_line(self._scrubber.text(text), _TITLE_CHARS)

    def markdown(self, text: str, citations: tuple[Citation, ...] = ()) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(prose(self._scrubber.text(text), citations)))

    def plain(self, text: str, citations: tuple[Citation, ...] = ()) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(verbatim(self._scrubber.text(text), citations)))

    def detail(self, agent: Activity, dossier: Dossier) -> Detail:
        entries = dossier.transcript.entries
        return Detail(
            usage=agent.bill.usage,
            tokens_read=dossier.lifetime.tokens_read,
            tokens_returned=dossier.lifetime.tokens_returned,
            facts=[(name, value) for name, value in _facts(agent) if value],
            accounts=[self._account(each) for each in entries if isinstance(each, transcript.End)],
            deeds=dossier.deeds,
            steps=list(self._steps(agent, entries)),
        )

    def _account(self, end: transcript.End) -> Account:
        report = end.report
        if report.output is None:
            body = self.markdown(report.text, report.citations)
        else:
            body = self.plain(laid_out(report.output), report.citations)
        error = _why(report)
        return Account(
            time=end.time, status=report.status, error=error, body=body, citations=report.citations
        )

    def _steps(self, agent: Activity, entries: list[transcript.Entry]) -> Iterator[Step]:
        reports = 0
        for entry, following in zip(entries, [*entries[1:], None], strict=False):
            match entry, following:
                case transcript.Said(""), _:
                    pass
                case transcript.Said(text), transcript.End(report) if text.strip() == report.text.strip():
                    yield Step(kind="said", time=entry.time, title=self.title(text), account=reports)
                case _:
                    yield self._step(entry, is_at_work=agent.is_at_work)
            reports += isinstance(entry, transcript.End)

    def _step(self, entry: transcript.Entry, *, is_at_work: bool) -> Step:
        time = entry.time
        match entry:
            case transcript.Asked(text, is_waiting):
                note = "not read" if is_waiting else ""
                return Step(kind="asked", time=time, title=self.title(text), text=text, note=note)
            case transcript.Told(text, _, reports):
                return Step(kind="told", time=time, title=self.title(text), text=text, agents=reports)
            case transcript.Said(text):
                return Step(kind="said", time=time, title=self.title(text), body=self.markdown(text))
            case transcript.Call():
                return self._call(entry, is_at_work=is_at_work)
            case transcript.Remark(text, is_warning):
                return Step(kind="remark", time=time, title=self.title(text), text=text, is_wrong=is_warning)
            case transcript.End(report):
                why = _why(report) or ""
                title = self.title(f"{report.status} {why}")
                return Step(kind="end", time=time, title=title, text=why, is_wrong=bool(why))
        raise AssertionError(f"No journal holds {entry}.")

    def _call(self, call: transcript.Call, *, is_at_work: bool) -> Step:
        arguments, result, effects = arguments_laid_out(call.arguments), call.result, call.effects
        note, is_wrong = _verdict_on(call, is_at_work=is_at_work)
        # The journal's subject may be cut in the middle of a key.
        subject = "" if self._scrubber.finds_secret(arguments) else call.subject
        return Step(
            kind="call",
            time=call.time,
            tool=call.tool,
            title=self.title(subject or arguments),
            arguments=arguments,
            text=result.content if result else "",
            note=note,
            is_wrong=is_wrong,
            agents=tuple(dict.fromkeys(filter(None, [effects.launched, *effects.reports]))),
        )


def _verdict_on(call: transcript.Call, *, is_at_work: bool) -> tuple[str, bool]:
    if not call.result:
        return ("under way", False) if is_at_work else ("no result", True)
    if call.effects.denial:
        return "denied", True
    if command := call.effects.command:
        return "cut short" if command.exit is None else f"exit {command.exit}", command.exit != 0
    if call.result.is_error:
        return "error", True
    return f"{counted(len(call.result.images), 'image')} not shown" if call.result.images else "", False


def _why(report: Report) -> str | None:
    return report.cause and f"{report.cause}: {report.error}"


def _facts(agent: Activity) -> Iterator[tuple[str, str | None]]:
    if report := agent.receipt:
        yield "Branch", "\n".join(filter(None, (report.branch, *report.other_branches)))
        yield from (("Workspace", report.workspace), ("Whole report", report.report_file))
        yield from (("To apply", report.apply_command), ("To undo", report.undo_command))
