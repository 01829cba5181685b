"""All that the user can do to a run, as the screen calls it. The run itself is on another thread."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import TypeVar, Unpack, cast

from depute.core.errors import UsageError
from depute.core.text import with_input
from depute.core.tools import Approval
from depute.journal.runs import Run
from depute.loop.budget import Spend
from depute.runtime.chat import Chat, Outlook
from depute.runtime.options import Options
from depute.runtime.setup import Setup
from depute.runtime.slash import COMMAND
from depute.tui.approvals.queue import Questions
from depute.tui.backstage import Bridge
from depute.tui.feed import Feed
from depute.views.board import Activity
from depute.views.transcript import Transcript

_T = TypeVar("_T")

_OF_ONE_RUN = ("resume", "session_id", "fork_session")


def for_another_run(options: Options) -> Options:
    return cast("Options", {name: value for name, value in options.items() if name not in _OF_ONE_RUN})


class Session:
    """One conversation. Its methods raise `UsageError` with words for the user."""

    outlook: Outlook
    """How the next prompt would run."""
    on_prompt: Callable[[str], None]
    """Takes what is told to the main agent, as if it had been typed in the conversation."""

    def __init__(self, options: Options, agent: str | None, backstage: Bridge) -> None:
        self.given = options.copy()
        """What the user chose, without what a resumed run brought with it."""
        self.feed = Feed()
        self.questions = Questions(lambda: self.setup)
        self.for_next_prompt: list[str] = []
        """What the user has seen and the main agent has not, such as a review."""
        self._agent = agent
        self._backstage = backstage
        self._screen = Bridge(asyncio.get_running_loop())
        self._wiring: Options = {"on_event": self.feed.receive, "approve": self._approve, "attendant": self}
        self._chat = Chat(**options | self._wiring)
        self._guests: dict[str, Chat] = {}
        self._hosting: set[asyncio.Task[object]] = set()
        self._closing: asyncio.Task[None] | None = None
        self._in_order = asyncio.Lock()
        self._sending = 0
        self._interruptions = 0

    async def _approve(self, approval: Approval, guest: object = None) -> bool | str:
        return await self._screen(self.questions.approve, approval, guest)

    async def may_spend(self, more: Spend) -> bool:
        return await self._screen(self.questions.may_spend, more)

    async def open(self) -> None:
        """Call `close` later, however this ends."""
        await self._backstage(self._chat.__aenter__)
        self.outlook = await self._backstage(self._chat.outlook, self._agent)
        await asyncio.to_thread(self.feed.recall, self.run, self._chat.inherited)

    async def close(self) -> None:
        """Stops every agent. The run can go on later. If this is cancelled, call it again."""
        self._closing = self._closing or asyncio.create_task(self._backstage(self._end_runs))
        await asyncio.shield(self._closing)

    async def _end_runs(self) -> None:
        for guest in self._guests.values():
            guest.stop()
        for task in self._hosting:
            if not task.cancelling():
                task.cancel()
        await self._chat.leave()
        await asyncio.gather(*self._hosting, return_exceptions=True)

    @property
    def setup(self) -> Setup:
        return self._chat.setup

    @property
    def run(self) -> Run:
        return self._chat.stored

    @property
    def options(self) -> Options:
        """For another run that should be like this one."""
        options = for_another_run(self.setup.options)
        for name in self._wiring:
            options.pop(name, None)  # type: ignore[misc]
        if not options.get("model") and self.feed.main:  # A run that goes on has its model from its journal.
            options["model"] = self.outlook.model
        return options

    @property
    def is_sending(self) -> bool:
        """A prompt is on its way to the main agent, which may be waiting for its MCP servers."""
        return self._sending > 0

    async def say(self, text: str) -> None:
        interruptions = self._interruptions
        self._sending += 1
        try:
            async with self._in_order:
                await self._reload_if_at_rest()
                if self._interruptions != interruptions:
                    raise UsageError("The prompt was stopped before it was sent.")
                # A skill would take it for arguments.
                seen = [] if COMMAND.fullmatch(text) else self.for_next_prompt[:]
                await self._backstage(self._chat.say, with_input(text, "\n\n".join(seen)), self._agent)
                del self.for_next_prompt[: len(seen)]
        finally:
            self._sending -= 1

    async def _reload_if_at_rest(self) -> None:
        if not await self._backstage(lambda: self._chat.is_at_work):
            await self._reload()

    async def change(self, **changes: Unpack[Options]) -> None:
        """Such as `model` or `permission_mode`. With none, it only reads the settings again."""
        async with self._in_order:
            await self._reload(**changes)

    async def _reload(self, **changes: Unpack[Options]) -> None:
        await self._backstage(partial(self._chat.reload, **changes))
        self.given |= changes
        self.outlook = await self._backstage(self._chat.outlook, self._agent)

    async def compact(self, focus: str) -> None:
        async with self._in_order:
            await self._backstage(self._chat.compact, focus)

    async def offers(self) -> list[str]:
        return await self._backstage(self._chat.offers)

    async def why_not_unattended(self) -> str | None:
        return await self._backstage(self._chat.why_not_unattended)

    async def unspent(self) -> Spend:
        return await self._backstage(lambda: self._chat.unspent)

    async def planner(self) -> str:
        return await self._backstage(self._chat.bundled, "Plan")

    async def interrupt(self) -> None:
        self._interruptions += 1
        await self._backstage(self._chat.interrupt)

    async def send_to_background(self) -> int:
        return await self._backstage(self._chat.send_to_background)

    async def tell(self, agent: Activity, text: str) -> None:
        """Steers an agent, or continues one that has ended."""
        if agent is self.feed.main:
            self.on_prompt(text)
            return
        if (chat := self._of(agent)) is self._chat:
            async with self._in_order:
                await self._reload_if_at_rest()
        await self._backstage(chat.tell, agent.id, text)

    async def stop(self, agent: Activity) -> None:
        await self._backstage(self._of(agent).stop_agent, agent.id)

    def _of(self, agent: Activity) -> Chat:
        if chat := self._chat if agent.run_id == self.run.id else self._guests.get(agent.run_id):
            return chat
        raise UsageError(f"Its run has ended. `depute tasks send {agent.id}` continues it.")

    def watching(self, agent: Activity) -> AbstractAsyncContextManager[Transcript]:
        return self.feed.watching(agent, self.run_of(agent).journal(agent.id))

    def run_of(self, agent: Activity) -> Run:
        return Run(self.run.folder.with_name(agent.run_id))

    async def host(self, work: Callable[[Chat], Awaitable[_T]], options: Options) -> _T:
        """Does `work` in a run of its own, on the agents' thread. Its agents and questions show here."""

        async def in_own_run() -> _T:
            task = asyncio.current_task()
            assert task
            self._hosting.add(task)
            task.add_done_callback(self._hosting.discard)
            async with self._guest(options) as guest:
                return await work(guest)

        return await self._backstage(in_own_run)

    @asynccontextmanager
    async def _guest(self, options: Options) -> AsyncIterator[Chat]:
        apart: Options = {"approve": partial(self._approve, guest=object())}
        async with Chat(**options | self._wiring | apart) as guest:
            self._guests[guest.id] = guest
            try:
                yield guest
            finally:
                del self._guests[guest.id]
