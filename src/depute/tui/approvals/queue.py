"""One queue for the questions of every agent. All of it runs on the screen's event loop."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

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


class Questions:
    """Cancelling a call withdraws its question."""

    def __init__(self, setup: Callable[[], Setup]) -> None:
        self._setup = setup
        self._waiting: dict[Question, asyncio.Future[Any]] = {}
        self._scopes: dict[Question, Scope] = {}
        self._grants = Grants()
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

    async def approve(self, approval: Approval) -> bool | str:
        scope = await asyncio.to_thread(scope_of, approval)
        lines = [] if self._is_granted(approval, scope) else await asyncio.to_thread(describe, approval)
        if self._is_granted(approval, scope):
            return True
        choices = [_ONCE, self._for_this_run(scope), *self._always(approval.rule), _NO, _NO_BECAUSE]
        question = Question(title="Approval", lines=lines, choices=choices, refusal=_NO, approval=approval)
        self._scopes[question] = scope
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
        for other, scope in list(self._scopes.items()) if choice.first else ():
            if other.approval and self._is_granted(other.approval, scope):
                self._settle(other, True)

    async def _put(self, question: Question) -> Any:
        self._waiting[question] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[question]
        finally:
            self._waiting.pop(question, None)
            self._scopes.pop(question, None)

    def _settle(self, question: Question, answer: object) -> None:
        if (waiter := self._waiting.pop(question, None)) and not waiter.done():
            waiter.set_result(answer)

    def _is_granted(self, approval: Approval, scope: Scope) -> bool:
        is_saved = approval.rule is not None and self._saved.get(approval.rule) is self._setup()
        return is_saved or self._grants.cover(scope)

    def _for_this_run(self, scope: Scope) -> Choice:
        async def grant() -> None:
            self._grants.add(scope)

        return Choice("For this run", True, f"Allow {scope.words}, for every agent of this run.", grant)

    def _always(self, rule: Rule | None) -> list[Choice]:
        if not rule:
            return []
        meaning = f"Add {rule} to {LOCAL_SETTINGS}. That allows {reach_of(rule)}."
        return [Choice("Always", True, meaning, partial(self._save, rule))]

    async def _save(self, rule: Rule) -> None:
        setup = self._setup()
        await asyncio.to_thread(save_allow_rule, rule, setup.places.root)
        self._saved[rule] = setup
