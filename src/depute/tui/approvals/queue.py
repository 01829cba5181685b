"""One queue for the questions of every agent. All of it runs on the screen's event loop."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from depute.core.rules import Rule
from depute.core.tools import Approval
from depute.loop.budget import Spend
from depute.permissions.approvals import Grants, Scope, scope_of
from depute.permissions.exact_rules import reach_of
from depute.runtime.saved_rules import save_allow_rule
from depute.runtime.setup import Setup
from depute.settings.local_rules import LOCAL_SETTINGS
from depute.tui.approvals.calls import describe
from depute.tui.approvals.question import Choice, Question
from depute.tui.approvals.turning_points import PlanVerdict, about_budget, about_plan

_ONCE = Choice("Yes, once", True, "Allow this call alone.")
_NO = Choice("No", False, "Refuse it. The agent goes on without it.")
_NO_BECAUSE = Choice("No, because\u2026", meaning="Refuse it, and tell the agent why.", from_words=str)


class _Call(NamedTuple):
    rule: Rule | None
    scope: Scope
    guest: object
    is_planning: bool


class Questions:
    """Cancelling a call withdraws its question."""

    def __init__(self, setup: Callable[[], Setup]) -> None:
        self._setup = setup
        self._waiting: dict[Question, asyncio.Future[Any]] = {}
        self._calls: dict[Question, _Call] = {}
        self._grants: dict[tuple[object, bool], Grants] = defaultdict(Grants)
        """By run, and by whether they hold in plan mode, where an earlier yes to `git push` must not."""
        self._saved: dict[Rule, Setup] = {}
        """Each with the settings that lack it. Once those are read again, the file decides."""

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def first(self) -> Question | None:
        return next(iter(self._waiting), None)

    @property
    def asking(self) -> set[str]:
        """The ids of the agents that wait for an answer."""
        return {each.approval.agent_id for each in self._waiting if each.approval}

    async def approve(self, approval: Approval, guest: object = None) -> bool | str:
        """`guest` stands for a run other than the conversation's, such as a review."""
        is_planning = self._setup().options.get("permission_mode") == "plan"
        call = _Call(approval.rule, await asyncio.to_thread(scope_of, approval), guest, is_planning)
        lines = [] if self._is_granted(call) else await asyncio.to_thread(describe, approval)
        if self._is_granted(call):
            return True
        choices = [_ONCE, self._for_this_run(call), *self._always(approval.rule), _NO, _NO_BECAUSE]
        question = Question(title="Approval", lines=lines, choices=choices, refusal=_NO, approval=approval)
        self._calls[question] = call
        answer: bool | str = await self._put(question)
        return answer

    async def may_spend(self, more: Spend) -> bool:
        return await self._put(about_budget(more)) is True

    async def approve_plan(self, plan: str, why_not_auto: str | None = None) -> PlanVerdict:
        verdict: PlanVerdict = await self._put(about_plan(plan, why_not_auto))
        return verdict

    async def answer(self, question: Question, choice: Choice, words: str = "") -> None:
        """Does nothing once the question is withdrawn. On `UsageError`, it stays."""
        if question not in self._waiting:
            return
        if choice.first:
            await choice.first()
        self._settle(question, choice.from_words(words) if choice.from_words else choice.answer)
        for other, call in list(self._calls.items()) if choice.first else ():
            if self._is_granted(call):
                self._settle(other, True)

    async def _put(self, question: Question) -> Any:
        self._waiting[question] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[question]
        finally:
            self._waiting.pop(question, None)
            self._calls.pop(question, None)

    def _settle(self, question: Question, answer: object) -> None:
        if (waiter := self._waiting.pop(question, None)) and not waiter.done():
            waiter.set_result(answer)

    def _is_granted(self, call: _Call) -> bool:
        is_saved = call.rule is not None and self._saved.get(call.rule) is self._setup()
        return is_saved or self._grants[call.guest, call.is_planning].cover(call.scope)

    def _for_this_run(self, call: _Call) -> Choice:
        async def grant() -> None:
            for is_planning in {False, call.is_planning}:
                self._grants[call.guest, is_planning].add(call.scope)

        whose = "this run, but not the conversation's" if call.guest else "this run"
        return Choice("For this run", True, f"Allow {call.scope.words}, for every agent of {whose}.", grant)

    def _always(self, rule: Rule | None) -> list[Choice]:
        if not rule:
            return []
        meaning = f"Add {rule} to {LOCAL_SETTINGS}. That allows {reach_of(rule)}."
        return [Choice("Always", True, meaning, partial(self._save, rule))]

    async def _save(self, rule: Rule) -> None:
        setup = self._setup()
        await asyncio.to_thread(save_allow_rule, rule, setup.places.root)
        self._saved[rule] = setup
