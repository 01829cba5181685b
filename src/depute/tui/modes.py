"""Changing the permission mode, and plan mode's way from a wish to an approved plan."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from depute.core import events
from depute.core.agent import Mode
from depute.core.errors import UsageError
from depute.delegation.mentions import mentions
from depute.tui.session import Session

_CYCLE: tuple[Mode, ...] = ("default", "acceptEdits", "auto", "plan")
_RESEARCH = "Have @agent-{} research this first. Then answer with the whole plan, for me to approve."
_REVISE = "Answer with the whole plan again."
_APPROVED = "I approve the plan. Carry it out."


class Modes:
    def __init__(self, session: Session, attempt: Callable[[Callable[[], Awaitable[object]]], None]) -> None:
        self._session = session
        self._attempt = attempt
        self._awaits_plan = False
        self._asking: asyncio.Task[object] | None = None
        self._cycling = asyncio.Lock()

    async def cycle(self) -> None:
        async with self._cycling:
            mode = self._session.outlook.mode
            following = _CYCLE[(_CYCLE.index(mode) + 1) % len(_CYCLE)] if mode in _CYCLE else _CYCLE[0]
            await self._session.change(permission_mode=following)
            self._withdraw()

    async def say(self, text: str) -> None:
        """In plan mode, the mention makes the runtime start Plan, whatever the model would do."""
        async with self._cycling:
            is_planning = self._session.outlook.mode == "plan"
        if is_planning and not self._awaits_plan and not text.lstrip().startswith("/"):
            text = _with(text, _REVISE if self._asking else _RESEARCH.format(await self._session.planner()))
        self._withdraw()
        await self._prompt(text, is_planning=is_planning)

    async def _prompt(self, text: str, *, is_planning: bool) -> None:
        """A quick model can end its turn before `say` returns."""
        before, self._awaits_plan = self._awaits_plan, is_planning
        try:
            await self._session.say(text)
        except BaseException:
            self._awaits_plan = before
            raise

    def follow(self, arrived: Iterable[events.Event]) -> None:
        main = self._session.feed.main
        for event in arrived if self._awaits_plan and main else ():
            if isinstance(event, events.Ended) and main and event.agent_id == main.id:
                self._awaits_plan = False
                if event.report.status == "completed":
                    self._attempt(partial(self._put_to_user, event.report.text))

    async def _put_to_user(self, plan: str) -> None:
        self._asking = asyncio.current_task()
        try:
            why_not_auto = await self._session.why_not_unattended()
            verdict = await self._session.questions.approve_plan(plan, why_not_auto)
        finally:
            self._asking = None
        if verdict.mode:
            try:
                await self._session.change(permission_mode=verdict.mode)
            except UsageError:  # Without the question, the only way on would be to plan anew.
                self._attempt(partial(self._put_to_user, plan))
                raise
            await self._session.say(_APPROVED)
        elif verdict.objection:
            await self._prompt(f"{verdict.objection}\n\n{_REVISE}", is_planning=True)

    def _withdraw(self) -> None:
        if self._asking:
            self._asking.cancel()


def _with(text: str, order: str) -> str:
    """The order comes last, unless a block of code that was left open would swallow its mention."""
    joined = f"{text}\n\n{order}"
    return joined if {*mentions(order)} <= {*mentions(joined)} else f"{order}\n\n{text}"
