"""Ask the model, run its calls, and go round until it reports or a limit ends the work.

Where the loop stands is all in the conversation, the draft and the inbox, so it can start at any step.
"""

from contextlib import suppress
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import ContextOverflowError, ModelError
from depute.core.events import Closing, Preamble, Prompted, Received, Recorder, Replied, TurnedAway
from depute.core.messages import Text, ToolCall
from depute.core.model import Reply
from depute.core.settings import Limits
from depute.core.text import BYTES_PER_TOKEN, counted
from depute.core.tools import Background, Keep
from depute.loop import compaction
from depute.loop.calls import Room, Toolbox
from depute.loop.conversation import Conversation, Step
from depute.loop.outcome import Draft, Ending, Inbox, OutOfBudgetError
from depute.loop.requests import REPORTS_SHARE, Requester
from depute.loop.review import Reviewer

SPARE_CALLS = 1000
"""The calls that one reply may make beyond one for each agent of a run."""

_CLOSE = (
    "You have reached a limit, and can call no more tools. Report what you found, and what is unfinished."
)
_REPEATING = "You have made the same call {} times with the same result. Try something else, or report."


class Usher(Protocol):
    """Stands where hooks and skills have a say in the loop."""

    async def admit(self, message: Received) -> list[Prompted] | Ending:
        """What the model is to hear of the caller's message, or why it may hear nothing."""

    async def let_go(self, draft: Draft) -> Prompted | Ending | None:
        """None when the agent may end with this report."""

    async def may_compact(self, focus: str | None = None) -> bool: ...

    async def reminders(self) -> list[Prompted]:
        """What a conversation that begins afresh must hear again."""


class Loop(Struct, kw_only=True):
    conversation: Conversation
    preamble: Preamble
    """The prompt and tools that the conversation should have."""
    requester: Requester
    toolbox: Toolbox
    background: Background
    reviewer: Reviewer
    recorder: Recorder
    limits: Limits
    result_bytes: int
    usher: Usher
    keep: Keep
    inbox: Inbox
    draft: Draft
    converses: bool
    """Its caller is a person, whose new message does not wait for earlier work."""

    async def run(self) -> Ending | None:
        """None when the agent completed. What it wrote is in `draft` either way."""
        try:
            ending = self.draft.closing or await self._work()
        except OutOfBudgetError as error:
            ending = error.ending
        finally:
            if text := self.requester.interrupted_text:
                self.draft.add(Reply((Text(text),), "cut_off"))
        if ending and ending.is_a_limit and not self.draft.can_stand:
            await self._close(ending)
        self.inbox.closed = True
        return ending

    async def condense(self, focus: str) -> Ending | None:
        """Instead of `run`: compacts at the user's wish, and does no other work."""
        self.inbox.closed = True
        try:
            if await self.usher.may_compact(focus):
                await self._compact(focus=focus)
        except OutOfBudgetError as error:
            return error.ending
        return None

    async def _work(self) -> Ending | None:
        reply = await self._take_up()
        while True:
            if reply is None:
                if ending := await self._listen() or self._limit_reached():
                    return ending
                reply = await self._ask()
            if reply.stop == "refused":
                self.toolbox.decline(reply.calls, "Not run.")
                return Ending("refusal", "The model refused the task.")
            if reply.calls and (step := self.conversation.step):
                await self._run_calls(step)
            elif reply.stop != "paused" and not await self._has_more_to_hear(reply):
                verdict = await self.reviewer.judge(reply, self.draft) or await self.usher.let_go(self.draft)
                if isinstance(verdict, Prompted):
                    self.recorder.emit(verdict)
                elif not self.inbox.unread:
                    return verdict
            reply = None

    async def _take_up(self) -> Reply | None:
        """Finishes the calls that an interruption left, or gives the reply that it left unjudged."""
        if step := self.conversation.step:
            if step.reply.stop == "refused":
                self.toolbox.decline(step.unanswered, "Not run.")
            elif self.inbox.from_caller:  # It may say not to.
                unbegun = [call for call in step.unanswered if call.id not in step.begun]
                self.toolbox.decline(unbegun, "Not run: the agent was interrupted, and has a new message.")
        if (step := self.conversation.step) and step.unanswered:
            await self._run_calls(step)
        if self.inbox.unread and self.conversation.has_replies and not self.converses:
            await self.background.wait(for_all=True)  # Earlier work is finished before new work begins.
        return step.reply if step and not step.reply.calls and not self.inbox.unread else None

    async def _has_more_to_hear(self, reply: Reply) -> bool:
        return bool(self.inbox.unread) or (
            not reply.was_cut_off and await self.background.wait(for_all=False)
        )

    async def _listen(self) -> Ending | None:
        """An ending, if all that the agent was to answer has been turned away."""
        if self.conversation.preamble.gist != self.preamble.gist:
            await self._compact(self.preamble)
        elif compaction.is_due(self.conversation, self.requester.window) and await self.usher.may_compact():
            await self._compact()
        await self._hear_news()
        ending = None
        while self.inbox.from_caller:
            admitted = await self.usher.admit(self.inbox.from_caller[0])
            if isinstance(admitted, Ending):
                self.recorder.emit(TurnedAway((ending := admitted).explanation))
                continue
            self._tell(admitted)
            if admitted[0].effects.launched and await self.background.wait(for_all=True):
                await self._hear_news()
        return None if self.conversation.awaits_a_reply else ending

    async def _hear_news(self) -> None:
        self._tell(await self.background.news(self._room_for_reports(of_budget=1)))

    def _tell(self, prompts: list[Prompted]) -> None:
        for prompt in prompts:
            self.recorder.emit(prompt)

    def _limit_reached(self) -> Ending | None:
        if self.draft.turns >= self.limits.max_turns:
            return Ending(
                "max_turns", f"The agent reached its limit of {counted(self.limits.max_turns, 'turn')}."
            )
        if self.toolbox.repeats >= self.limits.repeats_before_stop:
            return Ending("loop", "The agent kept making the same call with the same result.")
        return None

    async def _close(self, ending: Ending) -> None:
        """One more request, without tools, so that the work so far is not lost."""
        with suppress(OutOfBudgetError, ModelError):
            if not self.draft.closing:
                if await self.background.wait(for_all=True):
                    await self._listen()
                self.recorder.emit(Closing(ending.cause, ending.explanation))
                self.recorder.emit(Prompted(_CLOSE))
            self.inbox.closed = True
            if not self.conversation.step:
                await self._ask(last=True)
            if step := self.conversation.step:
                self.toolbox.decline(step.unanswered, "Not run: the agent had reached a limit.")
            self.reviewer.check_shape(self.draft)

    async def _ask(self, *, last: bool = False) -> Reply:
        try:
            reply = await self.requester.send(self.conversation, last=last)
        except ContextOverflowError:
            if not self.conversation.has_replies or not await self.usher.may_compact():
                raise
            await self._compact()
            reply = await self.requester.send(self.conversation, last=last)
        reply = _cut_after(reply, self.limits.max_agents + SPARE_CALLS)
        self.recorder.emit(Replied(reply))
        self.requester.keep_back(self.conversation)
        if reply.stop == "cut_off":
            self.requester.allow_longer_replies()
        return reply

    async def _run_calls(self, step: Step) -> None:
        results = compaction.room_for_results(self.conversation, self.requester.window)
        room = Room(
            each_result=self.result_bytes,
            all_results=int(min(results, self.requester.affordable_bytes(self.conversation))),
            reports=self._room_for_reports(of_budget=REPORTS_SHARE),
        )
        await self.toolbox.run(step, room)
        if self.limits.repeats_before_warning <= self.toolbox.repeats < self.limits.repeats_before_stop:
            self.recorder.emit(Prompted(_REPEATING.format(self.toolbox.repeats)))

    def _room_for_reports(self, *, of_budget: float) -> int:
        free = self.requester.window - self.conversation.likely_tokens
        size = min(self.limits.batch_tokens, free * REPORTS_SHARE) * BYTES_PER_TOKEN
        return int(max(0, min(size, self.requester.affordable_bytes(self.conversation) * of_budget)))

    async def _compact(self, renewal: Preamble | None = None, focus: str | None = None) -> None:
        reminders = await self.usher.reminders()
        self.recorder.emit(
            await compaction.compact(self.conversation, self.requester, self.keep, renewal, focus)
        )
        self._tell(reminders)


def _cut_after(reply: Reply, calls: int) -> Reply:
    """Even refusing a call takes a task and a record. One more stays, to be answered as cut off."""
    places = [place for place, block in enumerate(reply.blocks) if isinstance(block, ToolCall)]
    if len(places) <= calls:
        return reply
    stop = "cut_off" if reply.stop in ("done", "paused") else reply.stop
    return replace(reply, blocks=reply.blocks[: places[calls] + 1], stop=stop)
