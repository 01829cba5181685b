"""An agent's receipt, from the record. The status is the runtime's to set."""

import asyncio
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from depute.core.calling import to_the_end
from depute.core.errors import GitError, StorageError
from depute.core.events import Ended, Recorder
from depute.core.places import Places
from depute.core.receipt import Bill, Cause, Citation, Report, Status
from depute.core.text import BYTES_PER_TOKEN, byte_size, clip_middle, estimate_tokens, well_formed
from depute.delegation.node import Node
from depute.journal.texts import keep
from depute.loop.outcome import Draft, Ending
from depute.reports.sights import Sight
from depute.reports.tally import REPORT_PREFIX
from depute.runtime.recorder import State
from depute.runtime.services import Services

if TYPE_CHECKING:
    from depute.runtime.premises import Premises

STOPPINGS: dict[Cause, str] = {
    "stopped": "The agent was stopped.",
    "halted": "A hook stopped the run.",
    "dismissed": "Its parent stopped the agent.",
    "parent_ended": "The agent was stopped with its parent.",
}

_LIMIT_CAUSES: tuple[Cause, ...] = (
    "max_turns",
    "max_budget",
    "max_tokens",
    "timeout",
    "parent_timeout",
    "loop",
    "denied",
)
_FATAL_CAUSES: tuple[Cause, ...] = ("refusal", "schema")


class Clerk:
    def __init__(
        self, node: Node, state: State, services: Services, report_tokens: int | None, places: Places
    ) -> None:
        self._places = places
        self._node = node
        self._state = state
        self._services = services
        self._report_tokens = report_tokens
        self._began = time.monotonic()
        self._checked: tuple[str, int, tuple[Citation, ...]] | None = None

    async def sign(
        self,
        ending: Ending | None,
        recorder: Recorder,
        premises: "Premises | None" = None,
        *,
        is_restated: bool = False,
    ) -> Report:
        """Ends the agent's journal with its receipt. For a child, raises `StorageError` if that fails."""
        ending = premises.ending_after(ending) if premises else ending
        report = await self._receipt(ending)
        if premises or await self._has_record():
            agents = {each.id for each in self._node.subtree()}
            is_kept = premises and premises.is_wanted(
                goes_on=self._node.summary.is_cut_short_by(report.cause)
            )
            report = await to_the_end(self._with_changes, report, agents, premises, bool(is_kept))
        if host := self._services.setup.host:
            saved = premises.saved if premises else None
            report = await host.hand_over(report, saved, lambda: self._services.keeper)
        try:
            recorder.emit(Ended(report, is_restated))
        finally:
            # A parent must not hear a report that a resumed child would give again. A user can have it.
            with nullcontext() if self._node.parent else suppress(StorageError):
                await recorder.flush()
        return report

    async def finds_it_thwarted(self) -> bool:
        """Whether each call that could have made its change was refused."""
        tally, by_commands = self._state.tally, set[str]()
        if tally.every_change_was_refused(()) and await self._has_record():
            from depute.runtime.footprint import changed_files

            agents = {each.id for each in self._node.subtree()}
            with suppress(StorageError, OSError):
                by_commands = await asyncio.to_thread(
                    changed_files, agents, self._services.keeper, self._places
                )
        return tally.every_change_was_refused(by_commands)

    async def _has_record(self) -> bool:
        """Most agents only read, and need not load what reads it."""
        is_idle = not (self._state.tally.may_have_changed or self._node.children)
        return not is_idle and await asyncio.to_thread((self._services.run.folder / "changes").exists)

    def _with_changes(
        self, report: Report, agents: set[str], premises: "Premises | None", is_kept: bool
    ) -> Report:
        from depute.runtime import footprint

        keeper, places = self._services.keeper, self._places
        with suppress(StorageError, GitError, OSError):  # The agent's words matter more than the list.
            report = footprint.with_changes(report, agents, keeper, places)
            if premises and premises.saved and premises.saved.result:
                report = footprint.with_result(report, premises.saved.result, keeper, places)
        is_its_own = premises and premises.saved
        return replace(report, workspace=well_formed(str(places.root))) if is_kept and is_its_own else report

    async def keep_report(self, text: str) -> Path:
        return await keep(self._services.run.shared(self._node.top.id), text, REPORT_PREFIX)

    async def doubts(self, text: str) -> list[str]:
        return [each.ref for each in await self._citations(text) if each.verdict == "unverified"]

    async def _citations(self, text: str) -> tuple[Citation, ...]:
        tally = self._state.tally
        if not self._checked or self._checked[:2] != (text, len(tally.sights)):
            found = await asyncio.to_thread(_check, text, tally.sights[:], set(tally.written), self._places)
            self._checked = text, len(tally.sights), found
        return self._checked[2]

    async def _receipt(self, ending: Ending | None) -> Report:
        node, tally, draft = self._node, self._state.tally, self._state.draft
        text, whole = await self._text_within_limit()
        # The parent may read the whole, so that is checked too.
        citations = await self._citations(f"{draft.text}\n\n{draft.unshortened}".strip())
        bill = sum(tally.bills.values(), Bill())
        in_this_round = (each.summary for each in node.subtree() if each.summary.round == node.summary.round)
        return Report(
            id=node.id,
            parent=node.parent.id if node.parent else None,
            agent=node.summary.agent,
            model=node.summary.model,
            status=_status(ending, draft),
            cause=ending.cause if ending else None,
            error=well_formed(ending.explanation) if ending else None,
            text=text,
            output=draft.accepted.json if draft.accepted else None,
            turns=tally.turns,
            usage=bill.usage,
            cost_usd=bill.cost_usd,
            duration_ms=round((tally.seconds + time.monotonic() - self._began) * 1000),
            tokens_read=tally.tokens_read,
            tokens_returned=estimate_tokens(text),
            citations=citations,
            commands=(*tally.commands, *tally.interrupted_commands),
            changed_files=tuple(sorted(tally.changed)),
            discarded_files=tuple(sorted(tally.discarded)),
            denials=tuple(tally.denials),
            journal=well_formed(str(self._services.run.journal(node.id))),
            report_file=whole,
            tool_calls=tally.calls,
            duration_api_ms=tally.api_ms,
            models=dict(tally.bills),
            tree_cost_usd=sum((each.bill for each in in_this_round), Bill()).cost_usd,
        )

    async def _text_within_limit(self) -> tuple[str, str | None]:
        """The text, and the file that has the whole if the text does not."""
        draft, tokens = self._state.draft, self._report_tokens
        too_long = tokens and estimate_tokens(draft.text) > tokens and not draft.accepted
        if not tokens or not (too_long or draft.unshortened):
            return draft.text, None
        whole = draft.unshortened or draft.text
        if too_long and draft.text != whole:
            whole += f"\n\n[Asked for a shorter report, the agent wrote:]\n\n{draft.text}"
        with suppress(StorageError):
            path = well_formed(str(await self.keep_report(whole)))
            note = f"\n[The whole report is in {path}.]"
            return clip_middle(draft.text, tokens * BYTES_PER_TOKEN - byte_size(note)) + note, path
        return whole, None


def _check(text: str, sights: list[Sight], written: set[str], places: Places) -> tuple[Citation, ...]:
    """Its patterns are slow to compile, and need not hold up the first request."""
    from depute.reports.citations import check_citations

    if not places.checkout:
        return check_citations(text, sights, written, places.cwd)
    # An isolated agent may name a file by its path in the project, or in the copy.
    project, copy = f"{places.checkout.root}/", f"{places.root}/"

    def moved(words: str) -> str:
        return words.replace(copy, project).replace(project, copy)

    seen = [replace(each, subject=moved(each.subject), text=moved(each.text)) for each in sights]
    found = check_citations(moved(text), seen, map(moved, written), places.cwd)
    return tuple(replace(each, ref=each.ref.replace(copy, project)) for each in found)


def _status(ending: Ending | None, draft: Draft) -> Status:
    if ending is None:
        return "completed"
    if ending.cause in STOPPINGS:
        return "cancelled"
    did_some_work = draft.text or (draft.turns and ending.cause in _LIMIT_CAUSES)
    return "partial" if did_some_work and ending.cause not in _FATAL_CAUSES else "failed"
