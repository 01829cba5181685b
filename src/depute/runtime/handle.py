"""Holding a run open, and what a program may ask of it that starts no work."""

import asyncio
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import TracebackType
from typing import Any, Self, Unpack

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.receipt import Report
from depute.runtime import casting
from depute.runtime.opening import open_run
from depute.runtime.options import Options
from depute.runtime.steps import Steps
from depute.runtime.tree import Tree
from depute.runtime.unreadable import is_unreadable
from depute.tools.function import FunctionTool


class Handle:
    def __new__(cls, **options: Unpack[Options]) -> Self:
        is_remote = options.get("cluster") is not None
        return super().__new__(resolve_name("depute.cluster:runtime_class")() if is_remote else cls)

    def __init__(self, **options: Unpack[Options]) -> None:
        self._options = options
        self._tree: Tree | None = None
        self._is_open = False

    async def __aenter__(self) -> Self:
        if isinstance(self._options.get("model"), str | None):  # It loads while settings are read.
            asyncio.get_running_loop().run_in_executor(None, import_module, "aiohttp")
        self._tree, self._is_open = Tree(await asyncio.to_thread(open_run, self._options)), True
        self._steps = Steps(self._tree, self._options)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            await self._open().aclose(stop=error is not None, steps_are_done=lambda: self._steps.are_done)
        finally:
            self._is_open = False

    def _open(self, *, or_closed: bool = False) -> Tree:
        if self._tree is None or not (self._is_open or or_closed):
            raise UsageError("This Runtime is not open. Use `async with depute.Runtime() as runtime:`.")
        return self._tree

    @property
    def id(self) -> str:
        """The run's id, which `resume` and `depute tasks` take."""
        return self._open(or_closed=True).services.run.id

    @property
    def reports(self) -> list[Report]:
        """The receipt of each agent that has ended, subagents too, with parents before their children."""
        return self._open(or_closed=True).receipts()

    @property
    def cwd(self) -> Path:
        return self._open(or_closed=True).services.setup.places.cwd

    @property
    def root(self) -> Path:
        """The project's top folder."""
        return self._open(or_closed=True).services.setup.places.root

    @property
    def concurrency(self) -> int:
        """How many agents may work at once."""
        return self._open(or_closed=True).services.setup.settings.limits.concurrency

    @property
    def agents(self) -> dict[str, str]:
        """The description of each agent that a model may start, by name."""
        return {each.name: each.description for each in self._open().services.setup.roster.active}

    def find(self, name: str) -> str:
        """The full name of the agent that `name` means. Raises `UsageError`."""
        return casting.full_name(name, self._open().services.setup)

    def bundled(self, name: str) -> str:
        """The agent for a standard role: the user's own of that name if it is trusted, else depute's."""
        return casting.for_role(name, self._open().services)

    def hidden_from(self, agents: Iterable[Agent | str] = ()) -> Callable[[Path], bool]:
        """A test of whether Read rules, the run's or these agents', keep a file from a model. Blocks."""
        return is_unreadable(self._open().services.setup, agents)

    def share(self, *functions: Callable[..., Any]) -> None:
        """Gives these tools to each agent that starts from now on, at any depth, unless a rule denies it."""
        self._open().services.setup.shared_tools.extend(map(FunctionTool, functions))

    def diff(self, agent_id: str) -> str:
        """What `depute.diff` gives for an agent of this run. Blocks."""
        from depute.runtime.revisions import diff
        from depute.runtime.selection import Held

        return diff(Held(self._open(or_closed=True).services.run, agent_id))

    def hide_keys(self, text: str) -> str:
        """`text` without providers' keys and the values of withheld variables."""
        return self._open(or_closed=True).services.hide_keys(text)

    def notify(self, text: str) -> None:
        """Warns the user."""
        self._open().services.notify(text)

    def stop(self) -> None:
        """Ends every agent."""
        self._open(or_closed=True).stop()

    def on_stop(self, callback: Callable[[], object]) -> None:
        """Calls it when `depute tasks stop` stops the whole run, so that a workflow starts no more."""
        self._open().on_stop.append(callback)
