"""One agent's life, from its blueprint to its receipt. The status is the runtime's to set."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from depute.core.errors import ContextOverflowError, ModelError, StorageError, UsageError
from depute.core.events import Ended, Event, Notice, Prompted, Started
from depute.core.model import Model
from depute.core.receipt import Cause, Citation, Report, Status
from depute.core.text import BYTES_PER_TOKEN, byte_size, clip_middle, estimate_tokens, well_formed
from depute.journal import Journal
from depute.loop.agent import Loop
from depute.loop.budget import Budget
from depute.loop.conversation import Conversation
from depute.loop.outcome import Draft, Ending, Inbox
from depute.loop.requests import Manner, Requester
from depute.loop.review import Reviewer
from depute.providers.registry import Choice
from depute.reports.citations import check_citations
from depute.reports.tally import Tally
from depute.runtime.blueprint import Blueprint
from depute.runtime.equipment import equip
from depute.runtime.recorder import AgentRecorder
from depute.runtime.services import Services

_LIMIT_CAUSES: tuple[Cause, ...] = ("max_turns", "max_budget", "max_tokens", "timeout", "loop", "denied")
_FATAL_CAUSES: tuple[Cause, ...] = ("refusal", "schema")

_log = logging.getLogger("depute")


class Execution:
    def __init__(
        self,
        agent_id: str,
        blueprint: Blueprint,
        services: Services,
        inbox: Inbox,
        follow: Callable[[Event], None],
    ) -> None:
        self._id = agent_id
        self._blueprint = blueprint
        self._services = services
        self._inbox = inbox
        self._began = time.monotonic()
        self._draft = Draft()
        self._tally = Tally()
        self._conversation = Conversation(blueprint.system, blueprint.tool_specs)
        readers = [self._conversation.apply, self._tally.apply, follow, services.publish]
        self._recorder = AgentRecorder(agent_id, Journal(services.folder / f"{agent_id}.jsonl"), readers)
        self._workspace, self._toolbox = equip(blueprint, services, self._recorder)

    async def run(self, task: str, stop: asyncio.Future[None]) -> Report:
        """Raises `UsageError` for a setting that proves wrong, such as a missing key."""
        self._announce()
        work = asyncio.create_task(self._work(well_formed(task)))
        stop.add_done_callback(lambda _: work.cancel())
        try:
            ending = await work
        except UsageError as error:
            await self._finish(Ending("model_error", str(error)))
            raise
        except asyncio.CancelledError:
            ending = Ending("stopped", "The agent was stopped.")
        except Exception as error:
            _log.debug("%s failed", self._blueprint.agent.name, exc_info=True)
            ending = _ending_for(error)
        return await self._finish(ending)

    async def _work(self, task: str) -> Ending | None:
        timeout = self._blueprint.limits.timeout
        async with self._services.places_to_run:
            await self._recorder.flush()
            loop = await self._prepare_loop(task)
            try:
                async with asyncio.timeout(timeout):
                    ending = await loop.run()
            except TimeoutError:
                if timeout is None:
                    raise
                return Ending("timeout", f"The agent reached its time limit of {timeout:g} s.")
        if not ending and not self._blueprint.access.read_only and self._tally.every_change_was_refused:
            return Ending("denied", "The agent was refused each call that could have made its change.")
        return ending

    def _announce(self) -> None:
        blueprint = self._blueprint
        self._recorder.emit(
            Started(
                run_id=self._services.run_id,
                agent=blueprint.agent.name,
                model=blueprint.model_name,
                cwd=well_formed(str(self._services.setup.places.cwd)),
                system=blueprint.system,
                tools=self._conversation.tools,
                permission_mode=blueprint.access.mode,
                read_only=blueprint.access.read_only,
                sandbox=blueprint.sandbox.backend if blueprint.sandbox else None,
            )
        )
        for notice in blueprint.notices:
            self._recorder.emit(Notice(well_formed(notice)))

    async def _prepare_loop(self, task: str) -> Loop:
        blueprint, agent = self._blueprint, self._blueprint.agent
        chosen = blueprint.model
        model = await self._services.providers.open(chosen) if isinstance(chosen, Choice) else chosen
        window = min(model.info.window, agent.auto_compact_window or model.info.window)
        manner = Manner(
            window=window,
            output_tokens=blueprint.limits.output_tokens,
            effort=blueprint.effort,
            cache_ttl=agent.cache_ttl,
            output_schema=blueprint.shape.schema if blueprint.shape else None,
        )
        task = await self._fit(task, window * BYTES_PER_TOKEN - self._conversation.preamble_bytes)
        self._recorder.emit(Prompted(task, from_caller=True))
        tool_names = {tool.name for tool in self._conversation.tools}
        return Loop(
            task=task,
            conversation=self._conversation,
            requester=Requester(model, manner, self._budget(model), self._recorder),
            toolbox=self._toolbox,
            recorder=self._recorder,
            limits=blueprint.limits,
            result_bytes=model.info.result_tokens * BYTES_PER_TOKEN,
            reviewer=Reviewer(blueprint.shape, agent.max_report_tokens, blueprint.limits, tool_names),
            inbox=self._inbox,
            draft=self._draft,
        )

    async def _fit(self, task: str, free_bytes: int) -> str:
        """A task that would crowd the window goes to a file, for an agent that can read one."""
        can_read = {"Read", "Grep", "Bash"}.intersection(self._blueprint.access.built_in)
        if not can_read or byte_size(task) <= max(free_bytes // 3, 2000):
            return task
        path = await self._workspace.keep(task)
        excerpt = clip_middle(task, min(max(free_bytes // 6, 1000), 12_000))
        lines = task.count("\n") + 1
        return f"{excerpt}\n\nThe middle of this task is left out. The whole, {lines:,} lines, is in {path}."

    def _budget(self, model: Model) -> Budget:
        limits, tokens = self._blueprint.limits, None
        if model.info.price is None:
            self._tally.cost_usd = None
            tokens = self._services.setup.options.get("max_tokens") or limits.unpriced_tokens
            held_to = f"the agent is held to {tokens:,} tokens, not to a sum"
            self._recorder.emit(Notice(f"{model.info.name} has no known price, so {held_to}."))
        return Budget(self._blueprint.agent.max_budget_usd, tokens, self._services.budget)

    async def _finish(self, ending: Ending | None) -> Report:
        self._inbox.closed = True
        await self._workspace.shell.aclose()
        try:
            await self._recorder.flush()
        except StorageError as error:
            ending = ending or _ending_for(error)
        text, cwd = await self._text_within_limit(), self._services.setup.places.cwd
        citations = await asyncio.to_thread(
            check_citations, text, self._tally.sights, self._tally.changed, cwd
        )
        report = self._report(ending, text, citations)
        try:
            self._recorder.emit(Ended(report))
        finally:
            with suppress(StorageError):  # The report matters more than its last line in the journal.
                await self._recorder.flush()
        return replace(report, output=self._draft.accepted.output) if self._draft.accepted else report

    async def _text_within_limit(self) -> str:
        draft, tokens = self._draft, self._blueprint.agent.max_report_tokens
        too_long = tokens and estimate_tokens(draft.text) > tokens and not draft.accepted
        if not tokens or not (too_long or draft.unshortened):
            return draft.text
        try:
            note = (
                f"\n[The whole report is in {await self._workspace.keep(draft.unshortened or draft.text)}.]"
            )
        except StorageError:
            return draft.unshortened or draft.text
        return clip_middle(draft.text, tokens * BYTES_PER_TOKEN - byte_size(note)) + note

    def _report(self, ending: Ending | None, text: str, citations: tuple[Citation, ...]) -> Report:
        tally, draft = self._tally, self._draft
        return Report(
            id=self._id,
            parent=None,
            agent=self._blueprint.agent.name,
            model=self._blueprint.model_name,
            status=_status(ending, draft),
            cause=ending.cause if ending else None,
            error=well_formed(ending.explanation) if ending else None,
            text=text,
            output=draft.accepted.json if draft.accepted else None,
            turns=draft.turns,
            usage=tally.usage,
            cost_usd=None if tally.cost_usd is None else round(tally.cost_usd, 8),
            duration_ms=round((time.monotonic() - self._began) * 1000),
            tokens_read=tally.tokens_read,
            tokens_returned=estimate_tokens(text),
            citations=citations,
            commands=(*tally.commands, *tally.interrupted_commands),
            changed_files=tuple(sorted(tally.changed)),
            discarded_files=tuple(sorted(tally.discarded)),
            denials=tuple(tally.denials),
            journal=well_formed(str(self._recorder.journal.path)),
        )


def _ending_for(error: Exception) -> Ending:
    match error:
        case ContextOverflowError():
            return Ending("context", str(error))
        case ModelError():
            return Ending("model_error", str(error))
        case StorageError():
            return Ending("storage_error", str(error))
    return Ending("internal_error", f"{type(error).__name__}: {error}. --debug shows where it was raised.")


def _status(ending: Ending | None, draft: Draft) -> Status:
    if ending is None:
        return "completed"
    if ending.cause == "stopped":
        return "cancelled"
    did_some_work = draft.text or (draft.turns and ending.cause in _LIMIT_CAUSES)
    return "partial" if did_some_work and ending.cause not in _FATAL_CAUSES else "failed"
