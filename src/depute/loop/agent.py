"""Ask the model, run its calls, and go round until it reports or a limit ends the work."""

from contextlib import suppress

from msgspec import Struct

from depute.core.errors import ContextOverflowError, ModelError
from depute.core.events import Prompted, Recorder, Replied
from depute.core.messages import Text
from depute.core.model import Reply
from depute.core.settings import Limits
from depute.loop import compaction
from depute.loop.calls import Toolbox
from depute.loop.conversation import Conversation
from depute.loop.outcome import Draft, Ending, Inbox, OutOfBudgetError
from depute.loop.requests import Requester
from depute.loop.review import CONTINUE, Retry, Reviewer

_CLOSE = (
    "You have reached a limit, and can call no more tools. Report what you found, and what is unfinished."
)
_REPEATING = "You have made the same call {} times with the same result. Try something else, or report."


class Loop(Struct, kw_only=True):
    task: str
    conversation: Conversation
    requester: Requester
    toolbox: Toolbox
    reviewer: Reviewer
    recorder: Recorder
    limits: Limits
    result_bytes: int
    inbox: Inbox
    draft: Draft

    async def run(self) -> Ending | None:
        """None when the agent completed. What it wrote is in `draft` either way."""
        try:
            return await self._work()
        except OutOfBudgetError as error:
            return await self._close(error.ending)
        finally:
            self.inbox.closed = True
            if text := self.requester.interrupted_text:
                self.draft.add(Reply((Text(text),), "cut_off"))

    async def _work(self) -> Ending | None:
        while True:
            if compaction.is_due(self.conversation, self.requester.window):
                await self._compact()
            self._read_inbox()
            if ending := self._limit_reached():
                return await self._close(ending)
            reply = await self._ask()
            self.draft.turns += 1
            if reply.stop == "refused":
                self.toolbox.decline(reply.calls, "Not run.")
                return Ending("refusal", "The model refused the task.")
            if reply.calls:
                await self._run_calls(reply)
            elif self.inbox.unread:
                self.draft.unfinished = ""
            elif reply.stop != "paused":
                verdict = self.reviewer.judge(reply, self.draft)
                if not isinstance(verdict, Retry):
                    return verdict
                self._say(verdict.prompt)

    def _read_inbox(self) -> None:
        while self.inbox.unread:
            message = self.inbox.unread.pop(0)
            self.task += f"\n\n{message}"  # So that it survives compaction word for word.
            self.recorder.emit(Prompted(message, from_caller=True))

    def _limit_reached(self) -> Ending | None:
        if self.draft.turns >= self.limits.max_turns:
            return Ending("max_turns", f"The agent reached its limit of {self.limits.max_turns} turns.")
        if self.toolbox.repeats >= self.limits.repeats_before_stop:
            return Ending("loop", "The agent kept making the same call with the same result.")
        return None

    async def _close(self, ending: Ending) -> Ending:
        """One more request, without tools, so that the work so far is not lost."""
        self._say(_CLOSE)
        self.draft.unfinished = ""
        with suppress(OutOfBudgetError, ModelError):
            reply = await self._ask(last=True)
            self.toolbox.decline(reply.calls, "Not run: the agent had reached a limit.")
            self.reviewer.check_shape(self.draft)
        return ending

    async def _ask(self, *, last: bool = False) -> Reply:
        try:
            reply = await self.requester.send(self.conversation, last=last)
        except ContextOverflowError:
            if not self.conversation.has_replies:
                raise
            await self._compact()
            reply = await self.requester.send(self.conversation, last=last)
        self.draft.add(reply)
        self.recorder.emit(Replied(reply))
        if reply.stop == "cut_off":
            self.requester.allow_longer_replies()
        return reply

    async def _run_calls(self, reply: Reply) -> None:
        room = compaction.room_for_results(self.conversation, self.requester.window)
        room = int(min(room, self.requester.affordable_bytes(self.conversation)))
        await self.toolbox.run(reply, each_bytes=self.result_bytes, all_bytes=room)
        if self.limits.repeats_before_warning <= self.toolbox.repeats < self.limits.repeats_before_stop:
            self._say(_REPEATING.format(self.toolbox.repeats))

    async def _compact(self) -> None:
        # The fresh conversation has no reply to go on from, but must hear all else that is unanswered.
        unanswered = [text for text in self.conversation.unanswered if text != CONTINUE]
        self.recorder.emit(await compaction.compact(self.conversation, self.requester, self.task))
        self.draft.unfinished = ""
        for text in unanswered:
            self._say(text)

    def _say(self, text: str) -> None:
        self.recorder.emit(Prompted(text))
