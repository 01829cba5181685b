"""Following a run's events for its spans. Whatever goes wrong here, the run goes on."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import TYPE_CHECKING

from depute.core.events import Event, Progress, StoredEvent, TextDelta
from depute.core.text import counted
from depute.tracing.settings import Off, Wanted, read_settings

if TYPE_CHECKING:
    from depute.tracing.export import Export
    from depute.tracing.spans import Spans

_log = logging.getLogger("depute")


class Tracing:
    def __init__(self, redact: Callable[[str], str], warn: Callable[[str], None]) -> None:
        self._redact = redact
        self._warn = warn
        self._settings = read_settings()
        self._opening: asyncio.Task[None] | None = None
        self._early: list[tuple[Context, StoredEvent]] = []
        """What happens while OpenTelemetry loads. A context holds the program's current span."""
        self._spans: Spans | None = None
        self._export: Export | None = None

    def show(self, event: Event) -> None:
        if isinstance(event, TextDelta | Progress) or not event.agent_id:
            return
        if isinstance(settings := self._settings, Off):
            if settings.obstacle:
                self._give_up(settings.obstacle)
        elif self._spans:
            self._apply(event)
        else:
            self._early.append((copy_context(), event))
            self._opening = self._opening or asyncio.create_task(self._open(settings))

    async def aclose(self) -> None:
        if self._opening:
            await self._opening
        if self._spans:
            self._spans.close()
        if (export := self._export) and (lost := await asyncio.to_thread(export.close)):
            where = self._redact(export.endpoint)
            self._warn(f"{counted(lost, 'span')} did not reach the collector at {where}. --debug shows why.")

    async def _open(self, wanted: Wanted) -> None:
        try:
            self._spans = await asyncio.to_thread(self._load, wanted)
        except Exception as error:
            self._fail(error)
        early, self._early = self._early, []
        for context, event in early:
            context.run(self._apply, event)

    def _load(self, wanted: Wanted) -> "Spans":
        """Blocks."""
        from depute.tracing.content import Content
        from depute.tracing.spans import Spans

        if wanted.endpoint:
            from depute.tracing.export import Export

            self._export = Export(wanted.endpoint, wanted.flush_seconds)
        provider = self._export.provider if self._export else None
        return Spans(provider, Content(self._redact, is_wanted=wanted.has_content))

    def _apply(self, event: StoredEvent) -> None:
        try:
            if self._spans:
                self._spans.apply(event)
        except Exception as error:  # A program's own processors run here too.
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        _log.debug("tracing failed", exc_info=error)
        self._give_up(self._redact(f"{type(error).__name__}: {error}"))

    def _give_up(self, why: str) -> None:
        self._settings, self._spans = Off(), None
        self._warn(f"Tracing is off: {why}")
