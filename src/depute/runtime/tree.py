"""The agents of one run, while a process has it."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import StorageError, UsageError
from depute.core.events import Notice, Received, StoredEvent
from depute.core.receipt import Report
from depute.journal import letters
from depute.journal.file import Scribe
from depute.journal.runs import Manifest
from depute.journal.summary import Summary
from depute.providers.registry import Choice
from depute.runtime.ledger import Ledger
from depute.runtime.member import Member, Shared
from depute.runtime.opening import Opening, manifest_of, principal
from depute.runtime.order import Order
from depute.runtime.services import Services
from depute.runtime.setup import Setup


def new_agent_id() -> str:
    return os.urandom(6).hex()


class Tree:
    def __init__(self, opening: Opening) -> None:
        self.services = Services(opening.setup, opening.run, opening.round)
        self.tops: dict[str, Member] = {}
        self._opening = opening
        self._manifest = opening.manifest
        self._saved: Manifest | None = None
        self._saving = threading.Lock()
        self._takes_steps = False
        self.was_stopped = False
        self.on_stop: list[Callable[[], object]] = []
        running: set[asyncio.Task[None]] = set()
        self._shared = Shared(
            running=running,
            services=self.services,
            scribe=Scribe(self._prepare_journal),
            ledger=Ledger(opening.setup, opening.summaries, opening.round, running),
            children_started=sum(
                bool(each.parent) and each.round == opening.round for each in opening.summaries
            ),
        )
        stored: dict[str | None, Member] = {}
        for summary in opening.summaries:
            order = self._restored(summary)
            stored[summary.id] = Member(self._shared, summary, stored.get(summary.parent), order)
        self.tops.update((each.id, each) for each in stored.values() if not each.parent)
        self._postman = asyncio.create_task(self._read_letters())

    def _restored(self, summary: Summary) -> Order:
        """A model that the program made stands in for every other."""
        assert summary.commission
        order, model = Order.restored(summary.commission), self.services.setup.options.get("model")
        return order if model is None or isinstance(model, str) else replace(order, model=model)

    def prepare_folder(self) -> None:
        """Blocks."""
        with self._saving:
            if (manifest := self._manifest) is not self._saved:
                self._opening.run.hold()
                self._opening.run.save(manifest)
                self._saved = manifest

    def _prepare_journal(self, path: Path) -> None:
        self.prepare_folder()
        self._opening.run.show(path)

    def begin_steps(self) -> None:
        """Marks the run as a workflow's. Raises `UsageError` if its model is wrong."""
        if not self._takes_steps:
            model = self.services.main_model()
            # A bare Claude id could mean another provider by the time that the run is resumed.
            name = f"{model.provider}:{model.model}" if isinstance(model, Choice) else None
            self._manifest, self._takes_steps = replace(self._manifest, steps="open", model=name), True

    @property
    def is_at_work(self) -> bool:
        return any(not task.done() for task in self._shared.running)

    @property
    def ledger(self) -> Ledger:
        return self._shared.ledger

    @property
    def ancestor(self) -> Sequence[StoredEvent]:
        """With `fork_session`, the history that the main agent begins with."""
        return self._opening.ancestor

    async def adopt(self, setup: Setup) -> None:
        """While no agent works. The budget stays as it was."""
        await self.services.adopt(setup)
        if (options := manifest_of(setup).options) != self._manifest.options:
            self._manifest = replace(self._manifest, options=options)
            if any(top.summary.task for top in self.tops.values()):
                await asyncio.to_thread(self.prepare_folder)

    def members(self) -> Iterator[Member]:
        return (member for top in self.tops.values() for member in top.subtree())

    def find(self, prefix: str) -> Member:
        if top := self.tops.get(prefix):
            return top
        found = [member for member in self.members() if member.id.startswith(prefix)]
        if len(found) != 1:
            raise UsageError(f"{prefix!r} names {len(found)} agents of run {self.services.run.id}, not one.")
        return found[0]

    def copies_of(self, some_id: str) -> tuple[str, ...]:
        """Those of an agent or a worktree, as `Site` lists them."""
        is_worktree = some_id in self.services.worktrees
        return (some_id,) if is_worktree else self.find(some_id).site.copies

    def add(self, order: Order, agent_id: str | None = None) -> Member:
        if order.worktree and order.worktree not in self.services.worktrees:
            raise UsageError("Open the worktree in this Runtime first: `async with runtime.worktree(NAME)`.")
        member = Member(self._shared, Summary(agent_id or new_agent_id()), None, order)
        self.tops[member.id] = member
        if order.role == "main":
            self._manifest = replace(self._manifest, has_main_agent=True)
        return member

    def principal(self) -> Member | None:
        """The agent that a prompt continues, if there is one."""
        if main := next((each for each in self.tops.values() if each.order.role == "main"), None):
            return main
        if ancestor := self.ancestor:
            copy = self.add(replace(self._restored(Summary.of("", ancestor)), role="main"))
            copy.ancestor = ancestor
            return copy
        stored = self._opening.summaries
        return self.tops[principal(stored, self.services.run.id).id] if stored else None

    def take_up(self, *tops: Member) -> None:
        """A parent takes up its own children, once it has set aside the money to hear from them."""
        members = (each for top in tops for each in top.subtree())
        unfinished = [each for each in members if each.summary.task and each.summary.is_unfinished]
        for member in unfinished:
            member.find_functions()
        for member in unfinished:
            parent = member.parent
            if not parent or (member.summary.receipt is None and not parent.summary.is_unfinished):
                member.launch()

    def resume(self) -> None:
        self.take_up(*self.tops.values())
        for top in () if self._shared.running else self.tops.values():
            causes = {each.summary.receipt.cause for each in top.subtree() if each.summary.receipt}
            if causes & {"max_budget", "max_tokens", "max_turns"}:
                how = f'depute tasks send {top.id} "Go on"'
                self.services.publish(Notice(f"Resuming lifts no limit that has ended an agent. Try: {how}"))

    def receipts(self) -> list[Report]:
        """Of the latest round, each parent before its children."""
        summaries = [member.summary for member in self.members() if member.summary.receipt]
        latest = max((each.round for each in summaries), default=0)
        return [each.receipt for each in summaries if each.receipt and each.round == latest]

    def stop(self) -> None:
        self.was_stopped = True
        for top in self.tops.values():
            top.stop("stopped")

    async def aclose(self, *, stop: bool, steps_are_done: Callable[[], bool]) -> None:
        """Waits for every agent to end, or with `stop` ends them."""
        running = self._shared.running
        try:
            while running and not stop:
                await asyncio.wait(running)
            if self._takes_steps and not (stop or self.was_stopped) and steps_are_done():
                self._manifest = replace(self._manifest, steps="done")
                await asyncio.to_thread(self.prepare_folder)
        finally:
            self._postman.cancel()
            while running:
                self.stop()
                await asyncio.wait(running)
            await asyncio.wait([self._postman])
            await self._shared.scribe.write.drain()
            await self.services.aclose()
            await asyncio.to_thread(self._opening.run.release)

    async def _read_letters(self) -> None:
        while True:
            await asyncio.sleep(letters.POLL_SECONDS)
            for path, letter in (await asyncio.to_thread(letters.waiting, self.services.run)).items():
                if self.services.setup.host and all(each.id != letter.agent_id for each in self.members()):
                    continue  # It is for another part of the run.
                with suppress(UsageError, StorageError, OSError):
                    try:
                        await self._obey(letter, path.name)
                    finally:
                        await asyncio.to_thread(path.unlink)

    async def _obey(self, letter: letters.Letter, key: str) -> None:
        if letter.agent_id is None:
            self.stop()
            for callback in self.on_stop:
                callback()
        elif letter.message is None:
            self.find(letter.agent_id).stop("stopped")
        else:
            member = self.find(letter.agent_id)
            try:
                message = member.message(letter.message)
            except UsageError:  # Its sender has gone, so the agent must make of the name what it can.
                message = Received(letter.message)
            member.post(replace(message, key=key))
            await member.stored()
