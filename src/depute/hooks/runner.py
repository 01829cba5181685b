"""Calling hooks' handlers, for all the agents of a run."""

import asyncio
import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from depute.core.calling import end_tasks
from depute.core.errors import DeputeError, StorageError
from depute.core.hooks import Verdict
from depute.hooks.answers import Outcome, failure, interpret
from depute.hooks.commands import Commands
from depute.hooks.hook import GUARD, CommandHandler, Hook, HttpHandler, PromptHandler
from depute.hooks.remote import Judge, consult, post

AT_ONCE = 32
CLOSING_SECONDS = 5
"""How long the end of a run waits for `async` hooks."""


class Patron(Struct, frozen=True, kw_only=True):
    """What the agent for which a hook runs lends it."""

    judge: Judge
    hide_keys: Callable[[str], str]
    notify_later: Callable[[str], None]
    """Hears from an `async` hook, which may outlast the agent."""
    cwd: Path | None = None
    """Its working folder in its own copy of the project, if hooks may start there."""


class HookRunner:
    def __init__(self, project: Path, cwd: Callable[[], Path], environ: Mapping[str, str]) -> None:
        """`project` and `cwd` are for a hook that has no folder of its own. `cwd` may block."""
        self._project = project
        self._cwd = cwd
        self._environ = environ
        self._commands = Commands()
        self._places = asyncio.Semaphore(AT_ONCE)
        self._detached: set[asyncio.Task[Verdict]] = set()
        self._spent: set[str] = set()
        self._starting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._started: dict[str, Verdict] = {}

    def identify(self, hook: Hook) -> str:
        """The same for hooks that would do the same thing."""
        return repr(
            (hook.event, hook.handler, hook.plugin and hook.plugin.root, hook.folder or self._project)
        )

    async def run(self, hook: Hook, fields: dict[str, Any], patron: Patron) -> Verdict:
        if hook.event == "SessionStart" and fields["source"] != "compact":  # A run's top agents share it.
            async with self._starting[identity := self.identify(hook)]:
                if identity not in self._started:
                    self._started[identity] = await self._dispatch(hook, fields, patron)
            return self._started[identity]
        return await self._dispatch(hook, fields, patron)

    async def aclose(self) -> None:
        if self._detached:
            _, unfinished = await asyncio.wait(self._detached, timeout=CLOSING_SECONDS)
            await end_tasks(*unfinished)
        await self._commands.aclose()

    async def _dispatch(self, hook: Hook, fields: dict[str, Any], patron: Patron) -> Verdict:
        if hook.handler.once:
            if (identity := self.identify(hook)) in self._spent:
                return Verdict()
            self._spent.add(identity)
        if not (isinstance(hook.handler, CommandHandler) and hook.handler.detached):
            return await self._run(hook, fields, patron)

        def report(task: asyncio.Task[Verdict]) -> None:
            self._detached.discard(task)
            notices = [f"The run ended before {hook} did."] if task.cancelled() else task.result().notices
            for notice in notices:
                patron.notify_later(notice)

        self._detached.add(task := asyncio.create_task(self._run(hook, fields, patron)))
        task.add_done_callback(report)
        return Verdict()

    async def _run(self, hook: Hook, fields: dict[str, Any], patron: Patron) -> Verdict:
        try:
            outcome = await self._call(
                hook, json.dumps(fields, ensure_ascii=False, separators=(",", ":")), patron
            )
        except TimeoutError:
            return failure(hook, f"no answer in {hook.handler.timeout:g} s")
        except StorageError:
            raise
        except (OSError, ValueError, DeputeError) as error:
            return failure(hook, str(error).removesuffix("."))
        return interpret(hook, outcome)

    async def _call(self, hook: Hook, given: str, patron: Patron) -> Outcome:
        """Only a command, which stays on this machine, is shown a provider's key."""
        handler, project = hook.handler, str(hook.folder or self._project)
        if isinstance(handler, PromptHandler):  # It may wait for the budget, so it holds no place.
            return await consult(handler, patron.hide_keys(given), patron.judge)
        environ = {
            **self._environ,
            "CLAUDE_PROJECT_DIR": project,
            **(hook.plugin.variables if hook.plugin else {}),
        }
        async with self._places, asyncio.timeout(handler.timeout):
            if isinstance(handler, HttpHandler):
                return await post(handler, patron.hide_keys(given).encode(errors="replace"), environ)
            words, cwd = await asyncio.to_thread(self._prepare, hook, handler, project, patron.cwd)
            outcome = await self._commands.run(words, f"{given}\n".encode(errors="replace"), cwd, environ)
        # Its test of the branch, say, has come out false for the wrong reason.
        if (
            hook.event == GUARD
            and not (patron.cwd or cwd.is_relative_to(project))
            and "not a git repository" in outcome.complaint
        ):
            raise OSError("it needs the repository, and cannot start there before `depute trust`")
        return outcome

    def _prepare(
        self, hook: Hook, handler: CommandHandler, project: str, own: Path | None
    ) -> tuple[list[str], Path]:
        plugin, cwd = hook.plugin, own or hook.folder or self._cwd()
        if plugin:
            plugin.data.mkdir(parents=True, exist_ok=True)
        if handler.args is None:
            # Hooks are mostly written and tried where `sh` is bash.
            return [shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh", "-c", handler.command], cwd
        words = (plugin.expand(word) if plugin else word for word in (handler.command, *handler.args))
        return [word.replace("${CLAUDE_PROJECT_DIR}", project) for word in words], cwd
