"""What the agents of one runtime share."""

import asyncio
import logging
import os
import resource
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from depute.core.batching import Batched
from depute.core.calling import call
from depute.core.events import Event, Inventory, Notice, Progress
from depute.core.model import Model, SearchTerms
from depute.core.text import printable, well_formed
from depute.core.tools import Approval
from depute.delegation.claims import Claims
from depute.delegation.seat import Seating
from depute.hooks.runner import HookRunner
from depute.journal.runs import Run, Runs
from depute.loop.secrets import Secrets
from depute.permissions.gate import Answer
from depute.providers.registry import Choice, Providers
from depute.runtime import redaction
from depute.runtime.prompt_tool import ask_tool
from depute.runtime.setup import Setup
from depute.runtime.tenancy import Tenancy
from depute.tracing.reader import Tracing
from depute.workspace import git, sandbox
from depute.workspace.changes.availability import why_no_snapshots
from depute.workspace.search_queue import SearchQueue
from depute.workspace.web import Web

if TYPE_CHECKING:
    from depute.mcp.servers import Servers
    from depute.workspace.changes.keeper import Keeper

_OBSERVING_COMMANDS = 64
_CHECKS = os.cpu_count() or 1
# A running agent may have a connection and a command open. The rest is for the limits above, and for jobs.
_FILES_AN_AGENT = 7
_FILES_A_RUN = 576

_log = logging.getLogger("depute")


class Services:
    def __init__(self, setup: Setup, run: Run | None = None, round_number: int = 0) -> None:
        self._round = round_number
        concurrency = setup.settings.limits.concurrency
        self.setup = setup
        self.run = run or Runs(setup.places.state).new()
        self._connect()
        self.greeted: set[str] = set()
        """The top agents that have heard from SessionStart hooks in this process."""
        self.seating = Seating(concurrency)
        self.observers = asyncio.Semaphore(_OBSERVING_COMMANDS)
        self.searches = SearchQueue()
        self.checks = asyncio.Semaphore(_CHECKS)
        self.jobs: set[asyncio.Task[None]] = set()
        status = partial(git.status_summary, setup.places.root, setup.environ)
        self.git_status = Batched(setup.host.git_status if setup.host else status)
        # A trial keeps to the agents that it began with, whatever their author edits meanwhile.
        scan = (lambda: setup.roster) if setup.stage or setup.host else lambda: self.setup.library.scan()
        self.roster = Batched(lambda: asyncio.to_thread(scan))
        self.claims = Claims()
        self.copies = defaultdict[str, Tenancy](Tenancy)
        """Of the project, by id."""
        self.worktrees: set[str] = set()
        """Those that the program has opened."""
        self._keeper: Keeper | None = None
        self._making_keeper = threading.Lock()
        self._asking = asyncio.Lock()
        self._logged: set[str] = set()
        self._tracing = Tracing(redaction.redact, self.notify)
        allow_open_files(concurrency)

    def _connect(self) -> None:
        setup = self.setup
        self.providers = setup.host.providers if setup.host else providers_for(setup, self.publish)
        self.web = Web(setup.environ, setup.settings.search)
        self.hooks = HookRunner(setup.project.root, setup.make_launch_folder, setup.environ)
        self._servers: Servers | None = None
        self._obstacles: dict[Path, str] | None = None
        self._sandbox: asyncio.Task[sandbox.Sandbox] | None = None
        redaction.remember(setup.environ, self.key_variables)

    async def _disconnect(self) -> None:
        parts = (self.hooks, self._servers, self.web, None if self.setup.host else self.providers)
        await asyncio.gather(*(each.aclose() for each in parts if each))

    async def adopt(self, setup: Setup) -> None:
        """While no agent works. A loaded model and the MCP servers stay up, unless their settings differ."""
        old, self.setup = self.setup, setup
        if old.footing != setup.footing:
            await self._disconnect()
            self._connect()

    @property
    def key_variables(self) -> frozenset[str]:
        """Choosing a cloud adds the variables that it signs in with."""
        return self.providers.key_variables | self.web.key_variables

    @property
    def servers(self) -> "Servers":
        """Most runs have none, and need not load the client."""
        from depute.mcp.servers import Servers

        setup = self.setup
        self._servers = self._servers or Servers(
            setup.servers.configs,
            cwd=setup.launch_folder,
            project=setup.project.root,
            trusted=setup.trusted,
            environ=setup.environ,
            key_variables=lambda: self.key_variables,
            notify=self.notify,
        )
        return self._servers

    async def aclose(self) -> None:
        await self.git_status.drain()
        await self.roster.drain()
        await self._disconnect()
        await self._tracing.aclose()

    def main_model(self) -> Choice | Model:
        chosen = self.setup.options.get("model")
        if chosen is None or isinstance(chosen, str):
            return self.providers.main(chosen, self.setup.claude.model)
        return chosen

    async def open_model(self, chosen: Choice | Model, agent_id: str) -> Model:
        if not isinstance(chosen, Choice):
            return chosen
        stage = self.setup.stage
        return await (stage.models.open(chosen, agent_id) if stage else self.providers.open(chosen))

    def search_terms(self, model: Choice | Model) -> SearchTerms | None:
        source = self.setup.stage.models if self.setup.stage else self.providers
        return source.search_terms(model) if isinstance(model, Choice) else None

    def can_search(self, model: Choice | Model) -> bool:
        return bool(self.setup.settings.search or self.search_terms(model))

    async def sandbox(self) -> sandbox.Sandbox:
        if self.setup.host:
            return self.setup.host.sandbox
        if self._sandbox is None:
            self._sandbox = asyncio.create_task(
                sandbox.detect(self.setup.settings.sandbox, self.setup.environ, self.setup.places.root)
            )
        return await asyncio.shield(self._sandbox)

    @property
    def keeper(self) -> "Keeper":
        """A run that only reads need not load it."""
        from depute.workspace.changes.keeper import Keeper

        with self._making_keeper:  # File tools ask for it on their threads.
            setup = self.setup
            self._keeper = self._keeper or Keeper(self.run.folder, setup.places, setup.environ, self._round)
            return self._keeper

    async def undo_obstacles(self) -> dict[Path, str]:
        """The folders in which commands cannot be undone, with the reason for each."""
        places, environ = self.setup.places, self.setup.environ

        def find() -> dict[Path, str]:
            if not self.setup.settings.undo:
                return dict.fromkeys(places.trees, "settings have `undo = false`")
            return {
                tree: why for tree in places.trees if (why := why_no_snapshots(tree, places.home, environ))
            }

        if self._obstacles is None:
            self._obstacles = await asyncio.to_thread(find)
        return self._obstacles

    async def why_not_unattended(self) -> str | None:
        """What keeps `auto` from being the default mode, if anything does."""
        for tree, why in (await self.undo_obstacles()).items():
            return f"commands in {tree} could not be undone: {why}"
        return "no sandbox is in force" if (await self.sandbox()).backend == "none" else None

    @property
    def can_ask(self) -> bool:
        return any(map(self.setup.options.get, ("approve", "permission_prompt_tool")))

    async def ask(self, approval: Approval) -> Answer:
        """Questions from every depth wait in one queue."""
        approve, tool = self.setup.options.get("approve"), self.setup.options.get("permission_prompt_tool")
        async with nullcontext() if self.setup.options.get("attendant") else self._asking:
            if tool:
                await asyncio.to_thread(self.setup.make_launch_folder)
                return await ask_tool(self.servers, tool, approval)
            assert approve
            answer = await call(approve, approval)
        return answer if isinstance(answer, str) else answer is True

    def inventory(self, skills: tuple[str, ...]) -> Inventory:
        plugins = {plugin.name: well_formed(str(plugin.root)) for plugin in self.setup.plugins}
        return Inventory(self.servers.statuses() if self.setup.servers.configs else {}, skills, plugins)

    def hide_keys(self, text: str) -> str:
        return Secrets(self.setup.environ.get(name, "") for name in self.key_variables).hide(text)

    def notify(self, text: str) -> None:
        self.publish(Notice(self.hide_keys(well_formed(text))))

    def publish(self, event: Event) -> None:
        """A program that does not follow events still hears each warning once, through `logging`."""
        if on_event := self.setup.options.get("on_event"):
            on_event(event)
        elif isinstance(event, Notice | Progress):
            text = event.text if isinstance(event, Notice) else event.label
            if text not in self._logged and (isinstance(event, Notice) or event.total):
                self._logged.add(text)
                _log.warning("%s", printable(text))
        self._tracing.show(event)


def providers_for(setup: Setup, progress: Callable[[Progress], None] = lambda _: None) -> Providers:
    available = setup.claude.available_models
    return Providers(setup.settings, setup.environ, setup.places.cache, progress, available=available)


def allow_open_files(agents: int) -> None:
    needed = agents * _FILES_AN_AGENT + _FILES_A_RUN
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < needed:
        with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
