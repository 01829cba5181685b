"""Whether a reply without calls will do as the report. Each kind of fault gets a bounded number of tries."""

from collections.abc import Awaitable, Callable, Collection

from msgspec import Struct

from depute.core.checks import Accepted, Complaint, ReportShape
from depute.core.events import Fault, Prompted
from depute.core.model import Reply
from depute.core.settings import Limits
from depute.core.text import clip_middle, estimate_tokens
from depute.loop.outcome import Draft, Ending
from depute.loop.stray_calls import holds_a_call

MAX_CONTINUATIONS = 3
CONTINUE = "Your reply was cut off. Go on from exactly where it stopped."

_CALL_PROPERLY = (
    "That was text, so no tool ran. Make a real tool call. If you were quoting one, send your whole report "
    "again, with the quotation in a code fence and a sentence after it."
)
_CALLS_AS_TEXT = Ending(
    "no_report",
    "The model wrote a tool call as text, so it did not run. Choose a model that supports tools, or switch "
    "on its server's parser of tool calls.",
)
_MEND = (
    "Your report has places or code that nothing you were shown bears out:\n{}\n"
    "Check them, correct them or drop them. Then send the whole report again."
)
_MOST_DOUBTS = 10
_REMARK_CHARS = 200


class Reviewer(Struct, frozen=True, kw_only=True):
    shape: ReportShape | None
    max_report_tokens: int | None
    limits: Limits
    tools: Collection[str]
    doubts: Callable[[str], Awaitable[list[str]]]
    """Finds the citations and quotations of a text that the record does not support."""

    async def judge(self, reply: Reply, draft: Draft) -> Prompted | Ending | None:
        """What to ask of the agent next. None accepts the report."""

        def retry_or(ending: Ending, fault: Fault, prompt: str, tries: int) -> Prompted | Ending:
            return Prompted(prompt, about=fault) if draft.faults[fault] < tries else ending

        if reply.was_cut_off:
            ending = Ending("cut_off", "The report was cut off at the model's output limit.")
            return retry_or(ending, "cut_off", CONTINUE, MAX_CONTINUATIONS)
        if not reply.text or reply.stop == "invalid":
            ending = Ending("no_report", "The agent gave no report.")
            return retry_or(ending, "no_report", "You ended without a report. Write it now.", 1)
        if holds_a_call(draft.text, self.tools):
            return retry_or(_CALLS_AS_TEXT, "stray_call", _CALL_PROPERLY, 2)
        if complaint := self.check_shape(draft):
            prompt = f"{complaint.text}\nSend the whole report again, as JSON alone."
            return retry_or(Ending("schema", complaint.text), "schema", prompt, self.limits.report_repairs)
        if self._is_a_remark(draft):
            draft.text = f"{draft.sound}\n\n{draft.text}"
        return await self._ask_for_better(draft) if draft.turns < self.limits.max_turns else None

    def fall_back(self, draft: Draft, ending: Ending) -> Ending | None:
        """A failure to better a sound report does not lose it, nor spoil an agent that did nothing more."""
        if draft.can_stand and ending.cause not in ("storage_error", "internal_error"):
            draft.text = draft.sound
            self.check_shape(draft)
            return None
        if draft.sound and draft.text != draft.sound and not draft.accepted:
            draft.text = f"{draft.sound}\n\n{draft.text}"
        return ending

    def check_shape(self, draft: Draft) -> Complaint | None:
        verdict = self.shape.check(draft.text) if self.shape else None
        draft.accepted = verdict if isinstance(verdict, Accepted) else None
        return verdict if isinstance(verdict, Complaint) else None

    def _is_a_remark(self, draft: Draft) -> bool:
        """Asked to mend a long report, a model may answer with the correction alone."""
        is_mending = draft.faults["unverified"] and draft.sound != draft.unshortened and not self.shape
        return bool(is_mending) and len(draft.text) * 3 + _REMARK_CHARS < len(draft.sound)

    async def _ask_for_better(self, draft: Draft) -> Prompted | None:
        most = None if self.shape or draft.faults["too_long"] else self.max_report_tokens
        if most and estimate_tokens(draft.text) > most:
            prompt = f"Your report is too long. Write it again in under {most // 3} words."
            return Prompted(prompt, about="too_long")
        if not draft.faults["unverified"] and (doubts := await self.doubts(draft.text)):
            listed = "\n".join(f"- {clip_middle(each, 200, ' ... ')}" for each in doubts[:_MOST_DOUBTS])
            return Prompted(_MEND.format(listed), about="unverified")
        return None
