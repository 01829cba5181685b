"""A runtime that a person sits at: what they can do to it, beyond what a program can."""

import asyncio
from collections.abc import Sequence
from typing import Unpack

from msgspec import Struct
from msgspec.structs import replace

from depute.core.agent import Mode
from depute.core.errors import UsageError
from depute.core.events import Ended, StoredEvent
from depute.core.receipt import Report
from depute.definitions.definition import Definition
from depute.journal.runs import Run
from depute.loop.budget import Spend
from depute.providers.known import LOCAL
from depute.providers.local import check_installed
from depute.providers.registry import Choice
from depute.runtime.access import Bounds
from depute.runtime.announcing import budget_of
from depute.runtime.api import Runtime
from depute.runtime.member import Member
from depute.runtime.models import choose_model
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup
from depute.runtime.siting import access_for
from depute.runtime.task import Task

_BUSY = "Agents are at work. Wait for them to end, or stop them."


class Outlook(Struct, frozen=True):
    """How the next prompt would run."""

    model: str
    mode: Mode


class Chat(Runtime):
    """Give it an `attendant`."""

    @property
    def setup(self) -> Setup:
        return self._open().services.setup

    @property
    def stored(self) -> Run:
        return self._open(or_closed=True).services.run

    @property
    def inherited(self) -> Sequence[StoredEvent]:
        """What a new fork begins with. The receipts are the original's alone."""
        return [each for each in self._open().ancestor if not isinstance(each, Ended)]

    @property
    def is_at_work(self) -> bool:
        return self._open().is_at_work

    @property
    def unspent(self) -> Spend:
        return self._open().ledger.unspent

    @property
    def _main(self) -> Member | None:
        return next((each for each in self._open().tops.values() if each.order.role == "main"), None)

    async def leave(self) -> None:
        """Stops every agent, even one that a late message starts, and closes the run if it is open."""
        if self._is_open:
            self.stop()
            await self.__aexit__(asyncio.CancelledError, asyncio.CancelledError(), None)

    async def outlook(self, agent: str | None) -> Outlook:
        """Raises `UsageError`."""
        services = self._open().services
        order = self._as_given(self._main_order(agent))
        if isinstance(found := order.agent, Definition) and found.agent:
            order = replace(order, agent=found.agent, scope=found.scope)
        model = choose_model(order, None, services)
        access = await access_for(order, Bounds(), services)
        return Outlook(model.name if isinstance(model, Choice) else model.info.name, access.mode)

    async def offers(self) -> list[str]:
        """The models that can be used without further set-up."""
        return [choice.name for choice in await self._open().services.providers.offers()]

    async def why_not_unattended(self) -> str | None:
        """What keeps `auto` from being a safe default, if anything does."""
        return await self._open().services.why_not_unattended()

    async def reload(self, **changes: Unpack[Options]) -> None:
        """Reads settings, agents and plugins again, with these options. On `UsageError`, nothing changes."""
        tree = self._open()
        setup = await asyncio.to_thread(load_setup, self.setup.options | changes)
        if isinstance(model := changes.get("model"), str):
            chosen = tree.services.providers.main(model)
            if chosen.provider == LOCAL:  # Opening it might download.
                await asyncio.to_thread(check_installed)
            else:  # Opening shows a missing key, or a model that Ollama lacks.
                await tree.services.providers.open(chosen)
        if tree.is_at_work:
            raise UsageError(_BUSY)
        self._options |= changes
        if _fixed_limits(setup) != _fixed_limits(self.setup):
            self.notify("The new budget or concurrency in the settings applies from the next conversation.")
        if "model" in changes and (main := self._main):  # A message from another process must find it too.
            main.order = self._as_given(main.order)
        await tree.adopt(setup)

    async def say(self, text: str, agent: str | None) -> None:
        """Returns once the main agent has the prompt. Raises `UsageError` if it never will."""
        await self._see_in(self.prompt(text, agent=agent))

    async def tell(self, agent_id: str, text: str) -> None:
        """The same, for any agent."""
        await self._see_in(self.send(agent_id, text))

    async def _see_in(self, task: Task) -> None:
        tree = self._open()
        tree.ledger.may_appeal = True
        member = tree.find(task.id)
        assert member.stretch
        outcome = member.stretch.outcome
        await member.stored()
        if outcome.done():
            await task
        else:
            outcome.add_done_callback(self._mention_failure)

    def _mention_failure(self, outcome: "asyncio.Future[Report | None]") -> None:
        """Once an agent has begun, its receipt tells of wrong usage."""
        if (error := outcome.exception()) and not isinstance(error, UsageError):
            self.notify(str(error))

    def stop_agent(self, agent_id: str) -> None:
        """Stopped in their own right, the main agent's children are not taken up by its next prompt."""
        member = self._open().find(agent_id)
        for child in member.children.values() if member is self._main else ():
            child.stop("stopped")
        member.stop("stopped")

    def interrupt(self) -> None:
        """Ends the main agent's turn. Its children in the background go on, and it hears of them later."""
        if main := self._main:
            main.interrupt()

    def send_to_background(self) -> int:
        """Frees the main agent from the children that it waits for. Gives their number."""
        children = self._main.children.values() if self._main else ()
        held = [each.release for each in children if each.release and not each.release.done()]
        for release in held:
            release.set_result(None)
        return len(held)

    async def compact(self, focus: str) -> None:
        """Raises `UsageError`."""
        if self.is_at_work:
            raise UsageError(_BUSY)
        if not (main := self._open().principal()) or not main.summary.reports:
            raise UsageError("There is no conversation to compact yet.")
        main.order = self._as_given(main.order)
        try:
            await main.compact(focus)
        except asyncio.CancelledError:
            main.interrupt()
            raise


def _fixed_limits(setup: Setup) -> object:
    return budget_of(setup), setup.settings.limits.concurrency
