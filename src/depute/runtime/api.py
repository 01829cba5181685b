"""The public API."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.check import Check
from depute.core.errors import UsageError
from depute.core.receipt import Report
from depute.runtime import casting
from depute.runtime.handle import Handle
from depute.runtime.order import MAIN, Order
from depute.runtime.task import Task, checked
from depute.runtime.terms import Terms, order_for

if TYPE_CHECKING:
    from depute.runtime.worktree import Worktree

_T = TypeVar("_T")

# How many agents `map` keeps started for each that may run, so that a slow one does not idle the rest.
_MAP_LOOKAHEAD = 4


class Runtime(Handle):
    """Runs agents under one budget. Use it with `async with`, which waits for them all at its end."""

    @overload
    async def step(self, key: str, work: Callable[[], Awaitable[_T]], kind: Any = Any) -> _T: ...
    @overload
    async def step(self, key: str, work: Callable[[], _T], kind: Any = Any) -> _T: ...
    async def step(self, key: str, work: Callable[[], Any], kind: Any = Any) -> Any:
        """Calls `work` once in the run, and stores its result. `kind` is the type to read that back as."""
        self._open()
        return await self._steps.once(key, work, kind)

    async def room(self, agent: Agent | str) -> int:
        """The size, in bytes, of the longest task that the agent is shown whole. It is fixed for the run."""
        services, name = self._open().services, agent if isinstance(agent, str) else agent.name
        return await self.step(f"depute: room of {name}", partial(casting.room_of, agent, services), int)

    def worktree(self, name: str) -> "Worktree":
        """A copy of the project for agents to share, as their `isolation`. A resumed run finds it by name."""
        from depute.runtime.worktree import Worktree

        tree = self._open()
        return Worktree(name, tree.services, tree.prepare_folder)

    async def check(
        self, command: str, *, after: "Report | Worktree | None" = None, key: str | None = None
    ) -> Check:
        """Runs a command of the user's in the sandbox, where it changes nothing.

        `after` a worktree or an isolated agent, it sees the project as it would be with that work applied.
        """
        from depute.runtime.checking import check
        from depute.runtime.kept_checks import check_once

        tree, subject = self._open(), after.id if after else None
        run = partial(check, command, tree.copies_of(subject) if subject else (), tree.services)
        if key is None:
            return await run()
        return await check_once(f"{key}: {command}", run, subject, tree, self._steps)

    async def vet_check(self, command: str) -> None:
        """Raises the `UsageError` that `check` would, so that no work is paid for first."""
        from depute.runtime.checking import vet

        await vet(command, self._open().services)

    def start(self, agent: Agent | str, task: str, **terms: Unpack[Terms]) -> Task:
        """Starts an agent."""
        tree, task, order = self._open(), checked(task, "task"), order_for(agent, terms)
        if (key := terms.get("key")) is not None:
            return self._steps.start(key, order, task)
        member = tree.add(order)
        member.post(member.message(task))
        return Task(member)

    def terms_for(self, item: str) -> Terms:
        """What an item of a sweep adds to its agent's terms."""
        return {}

    def prompt(self, text: str, *, agent: Agent | str | None = None, output: Any = None) -> Task:
        """Gives a prompt to the main agent, which delegates. A later prompt continues its conversation.

        `agent` takes the main agent's place, as `--agent` does.
        """
        tree = self._open()
        member, order = tree.principal(), self._main_order(agent)
        if not member and order.initial_prompt:
            text = "\n\n".join(filter(None, [order.initial_prompt, text]))
        text = checked(text, "prompt")
        member = member or tree.add(order)
        message = member.message(text)
        if not member.is_running:
            schema = output if order.role == "main" else output or order.output
            member.order = self._as_given(replace(order, output=schema))
        member.post(message)
        return Task(member)

    def _main_order(self, agent: Agent | str | None) -> Order:
        tree = self._open()
        setup, member = tree.services.setup, tree.principal()
        if (chosen := setup.claude.agent if agent is None and not member else agent) is None:
            return member.order if member else Order(agent=MAIN, role="main")
        found = setup.roster.find(chosen) if isinstance(chosen, str) else chosen
        if member:
            return replace(member.order, agent=found, scope=None, role="main", model=None, effort=None)
        return Order(agent=found, role="main")

    def send(self, agent_id: str, text: str, *, key: str | None = None) -> Task:
        """Steers any agent of the run, or continues one that has ended, with its history."""
        member = self._open().find(agent_id)
        if key is not None:
            return self._steps.send(key, member, checked(text))
        if self._options.get("resume") and not member.stretch:
            member.order = self._as_given(member.order)
        member.post(member.message(checked(text)))
        return Task(member)

    def resume(self) -> list[Task]:
        """Takes up all that was interrupted in the run that `resume` named. Gives each of its top agents."""
        tree = self._open()
        for top in tree.tops.values():
            top.order = top.order if top.stretch else self._as_given(top.order)
        tree.resume()
        return [Task(top) for top in tree.tops.values()]

    def _as_given(self, order: Order) -> Order:
        """The options beat the model and effort that the agent has, or had."""
        given = self._options
        return replace(
            order, model=given.get("model") or order.model, effort=given.get("effort") or order.effort
        )

    async def run(self, agent: Agent | str, task: str, **terms: Unpack[Terms]) -> Report:
        """Runs an agent to its end. One that fails gives a report too; only wrong usage raises."""
        return await self.start(agent, task, **terms)

    async def map(
        self, agent: Agent | str, tasks: Iterable[str], *, output: Any = None
    ) -> AsyncIterator[Report]:
        """Runs the agent on each task, side by side, and yields the reports in the order of the tasks."""
        if isinstance(tasks, str):
            raise UsageError("Give tasks as a list, not as one string.")
        ahead = self.concurrency * _MAP_LOOKAHEAD
        started: deque[Task] = deque()
        try:
            for task in tasks:
                started.append(self.start(agent, task, output=output))
                if len(started) == ahead:
                    yield await started.popleft()
            while started:
                yield await started.popleft()
        finally:
            for unwanted in started:
                unwanted.stop()
