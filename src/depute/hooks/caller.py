"""One agent's hooks: which of them an event calls, and what they are told."""

import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute.core.calling import together
from depute.core.errors import StorageError
from depute.core.hooks import Covers, Verdict
from depute.core.places import Places
from depute.core.tools import Delegates, Loads, Output, Proposal, Runs, Writes
from depute.hooks.hook import GUARD, STOP_EVENTS, Hook, Hooks
from depute.hooks.runner import HookRunner, Patron
from depute.hooks.transcript import Transcript

_PATH_ARGUMENTS = ("file_path", "notebook_path")


class HookCaller(Struct, kw_only=True):
    hooks: Hooks
    runner: HookRunner
    places: Places
    common: dict[str, Any]
    """What every hook of this agent is told."""
    transcript: Transcript
    patron: Patron
    notify: Callable[[str], None]
    halt: Callable[[str], None]

    async def fire(self, event: str, name: str = "", **fields: Any) -> Verdict:
        """`name` is what matchers are tried on."""
        return await self._call(self.hooks.matching(event, name), event, fields)

    def watch(self, tool: str) -> bool:
        return any(self.hooks.matching(event, tool) for event in (GUARD, "PermissionRequest"))

    async def before(self, proposal: Proposal, covers: Covers) -> Verdict:
        return await self._about(GUARD, proposal, covers)

    async def on_question(self, proposal: Proposal, covers: Covers) -> Verdict:
        return await self._about("PermissionRequest", proposal, covers)

    async def after(self, proposal: Proposal, output: Output, covers: Covers) -> Verdict:
        if output.is_error:
            return await self._about("PostToolUseFailure", proposal, covers, error=output.text)
        return await self._about("PostToolUse", proposal, covers, tool_response=_response(proposal, output))

    async def _about(self, event: str, proposal: Proposal, covers: Covers, **fields: Any) -> Verdict:
        due = [
            hook
            for hook in self.hooks.matching(event, proposal.name)
            if not hook.condition or any([await covers(rule, proposal) for rule in hook.condition])
        ]
        if not due:
            return Verdict()
        # A guard is written for the project's own paths, and must know them in an agent's copy too.
        places = self.places.users if event in (GUARD, "PermissionRequest") else self.places
        call = {
            "tool_name": proposal.name,
            "tool_input": self._shown(proposal, places),
            "tool_use_id": proposal.id,
        }
        call["cwd"] = str(places.cwd)
        return await self._call(due, event, call | fields)

    def _shown(self, proposal: Proposal, places: Places) -> dict[str, Any]:
        """Hooks are written for Claude Code, whose tools take whole paths and exact names."""
        arguments = dict(proposal.arguments)
        match proposal.action.access:
            case Delegates(str(agent)):
                arguments["subagent_type"] = agent
            case Loads(skill):
                arguments["skill"] = skill
        for name in () if proposal.name.startswith("mcp__") else _PATH_ARGUMENTS:
            if isinstance(path := arguments.get(name), str):
                whole = self.places.from_cwd(path)
                # Where `..` leads depends on the links before it.
                plain = (
                    str(self.places.real(whole))
                    if ".." in path or self.places.checkout
                    else os.path.normpath(whole)
                )
                arguments[name] = plain if places.checkout else self.places.in_checkout(plain)
        return arguments

    async def _call(self, hooks: list[Hook], event: str, fields: dict[str, Any]) -> Verdict:
        if not hooks:
            return Verdict()
        try:
            await self.transcript.update()
        except OSError as error:
            raise StorageError(f"{self.transcript.path} cannot be written: {error.strerror}.") from None
        given = (
            self.common | {"transcript_path": str(self.transcript.path), "hook_event_name": event} | fields
        )
        distinct = {self.runner.identify(hook): hook for hook in hooks}.values()
        verdict = sum(
            await together(self.runner.run(each, given, self.patron) for each in distinct), Verdict()
        )
        for notice in verdict.notices:
            self.notify(notice)
        if verdict.halt is None:
            return verdict
        if event in STOP_EVENTS:  # It is ending anyway, and must not be kept going.
            return Verdict()
        self.halt(verdict.halt)
        return replace(verdict, objection=verdict.objection or f"a hook stopped the run: {verdict.halt}")


def _response(proposal: Proposal, output: Output) -> dict[str, Any]:
    if isinstance(proposal.action.access, Runs):
        return {"stdout": output.text, "stderr": "", "interrupted": False}
    if isinstance(proposal.action.access, Writes):
        return {"filePath": proposal.action.access.path, "success": True, "content": output.text}
    return {"content": output.text}
