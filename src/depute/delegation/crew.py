"""A parent's dealings with its children: starting them, steering them, and hearing from them."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

from msgspec import Struct

from depute.core.errors import LimitError, ToolError, UsageError
from depute.core.events import Effects, Errand, Prompted, Received
from depute.core.settings import Limits
from depute.core.text import BYTES_PER_TOKEN, byte_size
from depute.core.tools import Allowance, Batch, Keep, Output
from depute.delegation import firewall
from depute.delegation.dealings import Dealings
from depute.delegation.directory import Directory
from depute.delegation.jobs import Jobs
from depute.delegation.node import Node, Wish

MAX_UPWARD_CHARS = 2000
MAX_UPWARD_MESSAGES = 64
# A turn for each report would cost more than a short wait for the next, so an idle parent lingers.
LINGER_SECONDS_A_CHILD = 1
MAX_LINGER_SECONDS = 30


class Crew(Struct, kw_only=True):
    node: Node
    dealings: Dealings
    directory: Directory | None
    """None for an agent that cannot delegate."""
    jobs: Jobs
    limits: Limits
    waiting: Callable[[], AbstractAsyncContextManager[None]]
    """Gives up the agent's place for a while."""
    expect: Callable[[int, int], None]
    """Keeps enough of the budget to read reports: the least bytes that they can take, and the most."""
    keep: Keep
    allows_background: bool
    converses: bool
    """Its user goes on talking to it, so children run in the background unless it says otherwise."""
    awaited: set[str] = set()

    async def take_up(self) -> None:
        """Sets the children that an interruption stopped to work again."""
        revived = []
        for child in self.node.children.values():
            if child.summary.receipt and child.summary.receipt.cause == "parent_timeout":
                if self._deserves_more_time(child):
                    child.launch()
                    revived.append(child)
            elif child.summary.is_unfinished:
                child.launch()
            if child.is_running:
                self._await(child)
        if revived:  # Asked now, the parent would take them for lost.
            async with self.waiting():
                await self._until(lambda: not any(child.is_running for child in revived))

    def _deserves_more_time(self, child: Node) -> bool:
        """Only a resumed run has more to give, and only a parent that has made no other plan wants it."""
        is_news = child.id in self.dealings.just_heard or bool(self._unheard(child))
        return child.stretch is None and is_news

    async def delegate(self, wish: Wish, task: str, allowance: Allowance) -> Output:
        child = self._child_for(allowance.key, wish, task)
        if not wish.errand.background:
            async with self.waiting():
                has_ended = await child.ends_in_foreground()
            if has_ended:
                return await self._next_report(child, allowance.batch)
        await child.stored()
        if child.failure:
            return await self._next_report(child, allowance.batch)
        allowance.batch.spend(0)
        text = f"[{child.summary.agent} {child.id} is at work. Its report will come in a later message.]"
        return Output(text, effects=Effects(launched=child.id))

    def made_by(self, key: str) -> Node | None:
        """The child that this call started before an interruption."""
        return self.node.children.get(self._id_for(key))

    def _id_for(self, key: str) -> str:
        return hashlib.blake2b(f"{self.node.id}:{key}".encode(), digest_size=6).hexdigest()

    def _child_for(self, key: str, wish: Wish, task: str) -> Node:
        if not (child := self.made_by(key)):
            child = self.node.adopt(self._id_for(key), wish)
            child.post(Received(task))
        self._await(child)
        return child

    async def send(self, to: str, text: str, allowance: Allowance) -> Output:
        key, parent = f"{self.node.id}:{allowance.key}", self.node.parent
        if parent and to in ("main", "parent", parent.id):
            await self._tell_parent(parent, text, key)
            return Output("Sent.")
        child = await self._find(to)
        if child.summary.receipt and child.summary.receipt.cause == "stopped":
            raise ToolError(f"The user stopped {to}, so it cannot be continued.")
        child.post(Received(text, key))
        self._await(child)
        await child.stored()
        if child.failure:
            return await self._next_report(child, allowance.batch)
        text = f"[Sent to {child.id}. Its report will come in a later message.]"
        return Output(text, effects=Effects(launched=child.id))

    async def _tell_parent(self, parent: Node, text: str, key: str) -> None:
        if (
            not parent.is_listening
            or len(parent.unread) >= MAX_UPWARD_MESSAGES
            or len(text) > MAX_UPWARD_CHARS
        ):
            raise LimitError("your parent can take no such message now, so put it in your report")
        header = f"[{self.node.summary.agent} {self.node.id} sent this before its report:]"
        parent.post(Received(f"{header}\n{firewall.quote(text)}", key, from_caller=False))
        await parent.stored()

    async def stop(self, name: str) -> Output:
        if name in self.jobs:
            await self.jobs.stop(name)
            return Output(f"{name} has ended.")
        child = await self._find(name)
        child.stop("dismissed")
        await child.ended()
        # Its foreground call, or the next news, brings the report.
        return Output(f"{child.id} has ended.")

    async def _find(self, name: str) -> Node:
        if self.directory:  # An Agent call just before this one waits for the same, and then has its child.
            await self.directory.roster()
        return self.child(name)

    def child(self, name: str) -> Node:
        """Only its own: one that could steer a sibling could borrow that one's access."""
        children = list(self.node.children.values())
        labelled = [each for each in children if each.summary.errand and each.summary.errand.label == name]
        of_type = [each for each in children if each.summary.agent == name]
        found = self.node.children.get(name) or next(reversed(labelled), None)
        if found := found or (of_type[0] if len(of_type) == 1 else None):
            return found
        some = ", ".join(f"{each.id} ({each.summary.agent})" for each in children[-10:])
        raise ToolError(f"{name!r} is nothing that you started. You started {some or 'no agent'}.")

    async def news(self, room: int) -> list[Prompted]:
        news = [Prompted(job.text, about="job") for job in self.dealings.ended_jobs]
        due = [(child, index) for child in self.node.children.values() for index in self._unheard(child)]
        if notes := [each for each in self.node.unread if not each.from_caller]:
            news.append(await firewall.admit_notes(notes, room // 2 if due else room, self.keep))
            room -= byte_size(news[-1].text)
        batch = Batch(room, len(due))
        if len(due) > 1 and batch.share < firewall.LEAST_BYTES:
            self.awaited -= {child.id for child, _ in due if not child.is_running}
            outputs = [await firewall.digest([child.reports[index] for child, index in due], self.keep)]
        else:
            outputs = [await self._admit(child, index, batch) for child, index in due]
        news += [Prompted(output.text, effects=output.effects) for output in outputs]
        for child in [
            each for each in self.node.children.values() if each.failure and each.id in self.awaited
        ]:
            news.append(Prompted(self._give_up(child)))
        if due:
            self._expect_reports()
        return news + (await self.directory.arrivals(self.dealings.known_agents) if self.directory else [])

    async def wait(self, *, for_all: bool) -> bool:
        if not (self._has_news() or self._at_work()):
            await self._start_mentioned()
        if not self._at_work():
            return self._has_news()
        async with self.waiting():
            if not for_all:
                await self._until(lambda: self._has_news() or bool(self.node.unread) or not self._at_work())
            linger = None if for_all else min(self._at_work() * LINGER_SECONDS_A_CHILD, MAX_LINGER_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(linger):
                    await self._until(lambda: not self._at_work() or (not for_all and self._is_wanted()))
        return True

    def _is_wanted(self) -> bool:
        """A child's note can wait like a report. The caller's message cannot."""
        unread = self.node.unread
        return len(unread) >= MAX_UPWARD_MESSAGES // 2 or any(message.from_caller for message in unread)

    async def _until(self, is_so: Callable[[], bool]) -> None:
        while not is_so():
            await self.node.stirred.wait()

    async def _start_mentioned(self) -> None:
        """The user asked for these, and the model is about to end without them."""
        dealings, children = self.dealings, self.node.children
        heard = {children[each].summary.agent for each in dealings.heard_since_request if each in children}
        for name in (name for name in dealings.mentioned if name not in heard):
            try:
                if not self.directory or not self.directory.offered(name):
                    raise ToolError("This agent may not start it.")
                errand = Errand(call_id=f"mention_{dealings.requests}_{name}", background=True)
                wish = Wish(definition=await self.directory.find(name), errand=errand)
                child = self._child_for(f"@{dealings.requests}:{name}", wish, dealings.request)
                await child.stored()
                if child.failure:
                    raise ToolError(self._give_up(child))
            except ToolError as error:
                raise UsageError(f"The prompt asks for {name}, which cannot run. {error}") from None

    def _at_work(self) -> int:
        return sum(child.is_running for child in self.node.children.values())

    def _has_news(self) -> bool:
        children = self.node.children.values()
        return any(self._unheard(each) or (each.failure and each.id in self.awaited) for each in children)

    def _unheard(self, child: Node) -> range:
        return range(self.dealings.heard[child.id], len(child.reports))

    def _await(self, child: Node) -> None:
        self.awaited.add(child.id)
        self._expect_reports()

    def _expect_reports(self) -> None:
        each = self.limits.report_tokens * BYTES_PER_TOKEN + firewall.HEADER_BYTES
        most = min(len(self.awaited) * each, self.limits.batch_tokens * BYTES_PER_TOKEN)
        self.expect(len(self.awaited) * firewall.LEAST_BYTES, most)

    async def _next_report(self, child: Node, batch: Batch) -> Output:
        if unheard := self._unheard(child):
            return await self._admit(child, unheard[0], batch)
        batch.spend(0)
        raise ToolError(self._give_up(child))

    async def _admit(self, child: Node, index: int, batch: Batch) -> Output:
        if not child.is_running:
            self.awaited.discard(child.id)
        tokens = child.summary.field("max_report_tokens") or self.limits.report_tokens
        most = tokens * BYTES_PER_TOKEN + firewall.HEADER_BYTES
        return await firewall.admit(child.reports[index], most, batch, self.keep)

    def _give_up(self, child: Node) -> str:
        self.awaited.discard(child.id)
        if child.summary.task is None:
            del self.node.children[child.id]
            return f"The agent could not start. {child.failure}"
        return f"{child.id} could not go on. {child.failure}"
