"""Whether a reply without calls will do as the report. Each kind of fault gets a bounded number of tries."""

from collections import Counter

from msgspec import Struct

from depute.core.checks import Accepted, Complaint, ReportShape
from depute.core.model import Reply
from depute.core.settings import Limits
from depute.core.text import estimate_tokens
from depute.loop.outcome import Draft, Ending

MAX_CONTINUATIONS = 3
CONTINUE = "Your reply was cut off. Go on from exactly where it stopped."


class Retry(Struct, frozen=True):
    prompt: str


class Reviewer:
    def __init__(self, shape: ReportShape | None, max_report_tokens: int | None, limits: Limits) -> None:
        self._shape = shape
        self._max_report_tokens = max_report_tokens
        self._limits = limits
        self._faults: Counter[str] = Counter()

    def judge(self, reply: Reply, draft: Draft) -> Retry | Ending | None:
        """None accepts the report."""
        if reply.was_cut_off:
            ending = Ending("cut_off", "The report was cut off at the model's output limit.")
            return self._retry_or(ending, CONTINUE, MAX_CONTINUATIONS)
        if not reply.text or reply.stop == "invalid":
            ending = Ending("no_report", "The agent gave no report.")
            return self._retry_or(ending, "You ended without a report. Write it now.", 1)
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

    def _retry_or(self, ending: Ending, prompt: str, tries: int) -> Retry | Ending:
        self._faults[ending.cause] += 1
        return Retry(prompt) if self._faults[ending.cause] <= tries else ending
