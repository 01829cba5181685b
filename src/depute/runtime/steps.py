"""Steps that have keys. A workflow resumes by running from the top, and finished steps answer at once."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.events import Received
from depute.core.receipt import Report
from depute.journal.steps import digest
from depute.reports.shape import build_output
from depute.runtime.member import Member
from depute.runtime.notebook import Notebook, checked_key
from depute.runtime.options import Options
from depute.runtime.order import Order
from depute.runtime.task import Task
from depute.runtime.tree import Tree

_GO_ON = (
    "The run has a new budget, and you may call tools again. Finish the task, and give your whole report."
)


class Steps:
    def __init__(self, tree: Tree, given: Options) -> None:
        self._tree = tree
        self._given = given
        self._asked: dict[str, Member] = {}
        self._notebook = Notebook(tree.services.run, tree.prepare_folder)

    @property
    def are_done(self) -> bool:
        """Whether running the workflow again would take no agent further."""
        if any(top.stretch and top.summary.is_unfinished for top in self._tree.tops.values()):
            return False
        return all(mark in member.summary.answers for mark, member in self._asked.items())

    def start(self, key: str, order: Order, task: str) -> Task:
        """Another task is another step, so no report answers a question that it was not asked."""
        self._tree.begin_steps()
        name = order.agent if isinstance(order.agent, str) else order.agent.name
        agent_id = digest(self._tree.services.run.id, checked_key(key), name, task, size=6)
        if not (member := self._tree.tops.get(agent_id)):
            member = self._tree.add(order, agent_id)
        elif member.summary.task is not None and not member.is_running:
            member.order = self._renewed(member.order, order)
            if isinstance(order.agent, Agent):
                member.find_functions([order.agent])
        return self._ask(member, agent_id, task)

    def _renewed(self, stored: Order, asked: Order) -> Order:
        """A model or an effort that is given again means for a begun step what it means for a new one."""
        return replace(
            stored,
            output=asked.output or stored.output,
            model=asked.model if asked.model or self._given.get("model") else stored.model,
            effort=asked.effort if asked.effort or self._given.get("effort") else stored.effort,
        )

    def send(self, key: str, member: Member, text: str) -> Task:
        if member.parent:
            raise UsageError(f"{member.id} is a subagent, and only a message to a top agent can have a key.")
        self._tree.begin_steps()
        return self._ask(member, digest(member.id, checked_key(key), text, size=6), text)

    def _ask(self, member: Member, mark: str, text: str) -> Task:
        summary = member.summary
        self._asked[mark] = member
        if report := summary.answers.get(mark):
            return _answered(member, report)
        if mark not in summary.keys:
            if not any(each.key == mark for each in member.mail):
                member.post(replace(member.message(text), key=mark))
        elif not member.is_running and summary.receipt and summary.receipt.awaits_budget:
            if not member.has_new_budget:  # Another try would only replace its report with an empty one.
                return _answered(member, summary.receipt)
            member.post(Received(_GO_ON))
        elif not member.is_running:
            self._tree.take_up(member)
        return Task(member)

    async def once(
        self, key: str, work: Callable[[], Any], kind: Any, stands: Callable[[Any], bool] = lambda _: True
    ) -> Any:
        """A stored result that no longer `stands` is replaced."""
        self._tree.begin_steps()
        return await self._notebook.once(key, work, kind, stands)


def _answered(member: Member, report: Report) -> Task:
    return Task(member, replace(report, output=build_output(member.order.output, report.output)))
