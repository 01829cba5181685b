"""Whether a reply without calls will do as the report. Each kind of fault gets a bounded number of tries."""

from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from depute.core.checks import Accepted, Complaint, ReportShape
from depute.core.model import Reply
from depute.core.settings import Limits
from depute.core.text import estimate_tokens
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


class Retry(Struct, frozen=True):
    prompt: str


class Reviewer:
    def __init__(
        self, shape: ReportShape | None, max_report_tokens: int | None, limits: Limits, tools: Collection[str]
    ) -> None:
        self._shape = shape
        self._max_report_tokens = max_report_tokens
        self._limits = limits
        self._tools = tools
        self._faults: Counter[str] = Counter()

    def judge(self, reply: Reply, draft: Draft) -> Retry | Ending | None:
        """None accepts the report."""
        if reply.was_cut_off:
            ending = Ending("cut_off", "The report was cut off at the model's output limit.")
            return self._retry_or(ending, CONTINUE, MAX_CONTINUATIONS)
        if not reply.text or reply.stop == "invalid":
            ending = Ending("no_report", "The agent gave no report.")
            return self._retry_or(ending, "You ended without a report. Write it now.", 1)
        if holds_a_call(draft.text, self._tools):
            return self._retry_or(_CALLS_AS_TEXT, _CALL_PROPERLY, 2, fault="stray_call")
        if complaint := self.check_shape(draft):
            prompt = f"{complaint.text}\nSend the whole report again, as JSON alone."
            return self._retry_or(Ending("schema", complaint.text), prompt, self._limits.report_repairs)
        return None if self._shape else self._check_length(draft)

    def check_shape(self, draft: Draft) -> Complaint | None:
        verdict = self._shape.check(draft.text) if self._shape else None
        if isinstance(verdict, Accepted):
            draft.accepted = verdict
            return None
        return verdict

    def _check_length(self, draft: Draft) -> Retry | None:
        most = self._max_report_tokens
        if not most or estimate_tokens(draft.text) <= most:
            return None
        if draft.unshortened or draft.turns >= self._limits.max_turns:
            return None
        draft.unshortened = draft.text
        return Retry(f"Your report is too long. Write it again in under {most // 3} words.")

    def _retry_or(self, ending: Ending, prompt: str, tries: int, fault: str = "") -> Retry | Ending:
        fault = fault or ending.cause
        self._faults[fault] += 1
        return Retry(prompt) if self._faults[fault] <= tries else ending
