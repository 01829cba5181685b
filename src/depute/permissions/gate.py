"""The one function that every tool call passes."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from depute.core.tools import Access, Approval, Calls, Delegates, Reads, Runs, Writes
from depute.permissions.commands import script_only_observes
from depute.permissions.paths import PROTECTED_NAMES
from depute.permissions.policy import Decision, Policy
from depute.permissions.shell_syntax import parse

Ask = Callable[[Approval], Awaitable[bool | str]]
"""Answers True to allow. Text refuses, and goes to the agent as the reason."""


class PolicyGate:
    def __init__(self, policy: Policy, agent: str, ask: Ask | None, agent_id: str = "") -> None:
        self._agent_id = agent_id
        self._policy = policy
        self._agent = agent
        self._ask = None if policy.terms.mode == "dontAsk" else ask

    async def refusal(self, tool: str, arguments: dict[str, Any], access: Access) -> str | None:
        decision = await self._decide(tool, access)
        if decision.verdict != "ask":
            return decision.reason if decision.verdict == "deny" else None
        if self._ask is None:
            grant = f" ({decision.grant} would allow it)" if decision.grant else ""
            return f"{decision.reason}, and nobody is here to approve that{grant}"
        answer = await self._ask(
            Approval(
                agent=self._agent,
                tool=tool,
                arguments=arguments,
                reason=decision.reason,
                agent_id=self._agent_id,
            )
        )
        if answer is True:
            return None
        return f"the user said no: {answer}" if answer else "the user said no"

    def may_change(self, access: Access) -> bool:
        if isinstance(access, Runs):
            return not script_only_observes(parse(access.command))
        return isinstance(access, Writes)

    async def _decide(self, tool: str, access: Access) -> Decision:
        match access:
            case Runs():
                return self._policy.on_command(access)
            case Delegates(str(name)):
                return self._policy.on_agent(name)
            case Calls() | Delegates():
                return self._policy.on_function(tool)
            case Reads(path) | Writes(path):
                return await asyncio.to_thread(self._on_path, tool, path, writes=isinstance(access, Writes))

    def _on_path(self, tool: str, path: str, *, writes: bool) -> Decision:
        written = self._policy.terms.places.from_cwd(path)
        real = Path(os.path.realpath(written))
        named = Path(os.path.normpath(written))
        return self._policy.on_path(tool, named, real, writes=writes, is_folder=os.path.isdir(real))

    def unreadable_paths(self) -> list[Path]:
        """What the sandbox must hide, since a command's reads never come to the gate."""
        return sorted({path for rule in self._policy.unreadable for path in rule.existing()})

    def unwritable_paths(self) -> list[Path]:
        """What the sandbox must keep a writer's commands from changing."""
        terms = self._policy.terms
        paths = {path for rule in self._policy.unwritable for path in rule.existing()}
        if terms.mode != "bypassPermissions":
            names = (*PROTECTED_NAMES - {".git"}, ".git/hooks", ".git/config")
            folders = (*terms.places.project_dirs, *terms.places.extra_dirs)
            paths |= {folder / name for folder in folders for name in names if os.path.exists(folder / name)}
        return sorted(paths)
