"""Ask the model, run its calls, and go round until it reports or a limit ends the work."""

from collections import deque

from msgspec import Struct

from depute.core.checks import Accepted, Complaint, ReportShape
from depute.core.errors import ContextOverflowError, ModelError
from depute.core.events import Prompted, Recorder, Replied
from depute.core.messages import Text
from depute.core.model import Reply
from depute.core.settings import Limits
from depute.core.text import estimate_tokens
from depute.loop import compaction
from depute.loop.calls import Toolbox
from depute.loop.conversation import Conversation
from depute.loop.outcome import CannotGoOnError, Draft, Ending
from depute.loop.requests import Requester

MAX_CONTINUATIONS = 3

_CLOSE = (
    "You have reached a limit, and can call no more tools. Report what you found, and what is unfinished."
)
_REPEATING = "You have made the same call {} times with the same result. Try something else, or report."
_CONTINUE = "Your reply was cut off. Go on from exactly where it stopped."
_NO_REPORT = "You ended without a report. Write it now."
_TOO_LONG = "Your report is too long. Write it again in under {} words."


class Loop(Struct, kw_only=True):
    task: str
    conversation: Conversation
    requester: Requester
    toolbox: Toolbox
    recorder: Recorder
    limits: Limits
    result_bytes: int
    shape: ReportShape | None
    max_report_tokens: int | None
    inbox: deque[str]
    draft: Draft
    _pieces: list[str] = []
    _prompts_given: dict[str, int] = {}

    async def run(self) -> Ending | None:
        """None when the agent completed. What it wrote is in `draft` either way."""
        while True:
            while self.inbox:
                self._say(self.inbox.popleft())
            if compaction.is_due(self.conversation, self.requester.window):
                await self._compact()
            if ending := await self._limit_reached():
                return await self._close(ending)
            reply = await self._ask()
            self.draft.turns += 1
            if reply.stop == "refused":
                self.toolbox.decline(reply.calls, "Not run.")
                return Ending("refusal", "The model refused the task.")
            if reply.calls:
                await self._run_calls(reply)
            elif reply.stop != "paused" and not self.inbox:
                verdict = self._judge(reply)
                if not isinstance(verdict, str):
                    return verdict
                self._say(verdict)

    async def _limit_reached(self) -> Ending | None:
        if self.draft.turns >= self.limits.max_turns:
            return Ending("max_turns", f"The agent reached its limit of {self.limits.max_turns} turns.")
        if self.toolbox.longest_streak >= self.limits.repeats_before_stop:
            return Ending("loop", "The agent kept making the same call with the same result.")
        return await self.requester.shortage(self.conversation)

    async def _close(self, ending: Ending) -> Ending:
        """One more request, without tools, so that the work so far is not lost."""
        self._say(_CLOSE)
        self._pieces.clear()
        try:
            reply = await self._ask(last=True)
        except (CannotGoOnError, ModelError):
            return ending
        self.toolbox.decline(reply.calls, "Not run: the agent had reached a limit.")
        if self.shape and isinstance(verdict := self.shape.check(self.draft.text), Accepted):
            self.draft.accepted = verdict
        return ending

    async def _ask(self, *, last: bool = False) -> Reply:
        try:
            reply = await self.requester.send(self.conversation, last=last)
        except ContextOverflowError:
            if not self.conversation.has_replies:
                raise
            await self._compact()
            reply = await self.requester.send(self.conversation, last=last)
        self.recorder.emit(Replied(reply))
        self._take_text(reply)
        if reply.stop == "cut_off":
            self.requester.allow_longer_replies()
        return reply

    def _take_text(self, reply: Reply) -> None:
        """A reply that goes on from one that was cut off joins it."""
        self._pieces.append("".join(block.text for block in reply.blocks if isinstance(block, Text)))
        self.draft.text = (
            "".join(self._pieces).strip() if self._pieces[1:] else reply.text
        ) or self.draft.text
        if reply.calls or reply.stop not in ("cut_off", "window_full"):
            self._pieces.clear()

    async def _run_calls(self, reply: Reply) -> None:
        room = compaction.room_for_results(self.conversation, self.requester.window)
        room = int(min(room, self.requester.affordable_bytes(self.conversation)))
        await self.toolbox.run(reply, each_bytes=self.result_bytes, all_bytes=room)
        if (
            self.limits.repeats_before_warning
            <= self.toolbox.longest_streak
            < self.limits.repeats_before_stop
        ):
            self._say(_REPEATING.format(self.toolbox.longest_streak))

    def _judge(self, reply: Reply) -> Ending | str | None:
        """For a reply without calls: how the agent ends, or what to tell it before it tries again."""
        if reply.stop in ("cut_off", "window_full"):
            ending = Ending("cut_off", "The report was cut off at the model's output limit.")
            return _CONTINUE if self._may_retry("cut_off", MAX_CONTINUATIONS) else ending
        if not reply.text or reply.stop == "invalid":
            return (
                _NO_REPORT
                if self._may_retry("empty", 1)
                else Ending("no_report", "The agent gave no report.")
            )
        if self.shape:
            verdict = self.shape.check(self.draft.text)
            if isinstance(verdict, Complaint):
                if self._may_retry("schema", self.limits.report_repairs):
                    return f"{verdict.text}\nSend the whole report again, as JSON alone."
                return Ending("schema", verdict.text)
            self.draft.accepted = verdict
        too_long = self.max_report_tokens and estimate_tokens(self.draft.text) > self.max_report_tokens
        if too_long and self.draft.turns < self.limits.max_turns and self._may_retry("length", 1):
            return _TOO_LONG.format((self.max_report_tokens or 0) // 2)
        return None

    def _may_retry(self, fault: str, most: int) -> bool:
        self._prompts_given[fault] = self._prompts_given.get(fault, 0) + 1
        return self._prompts_given[fault] <= most

    async def _compact(self) -> None:
        self.recorder.emit(await compaction.compact(self.conversation, self.requester, self.task))

    def _say(self, text: str) -> None:
        self.recorder.emit(Prompted(text))
