"""Running the tool calls of one reply. Every call gets a result, however wrong it is."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import StorageError, ToolError
from depute.core.events import Effects, Recorder, ToolFinished, ToolStarted
from depute.core.messages import ToolCall, ToolResult
from depute.core.model import Reply
from depute.core.receipt import Denial
from depute.core.rules import KNOWN_TOOLS, fold
from depute.core.text import byte_size, clip_middle, well_formed
from depute.core.tools import Action, Allowance, Gate, Output, Tool, Writes
from depute.loop.secrets import Secrets

MAX_AT_ONCE = 16
LEAST_OUTPUT_BYTES = 600

_ROOM_FOR_PATH = 200


class _Ready(Struct, frozen=True):
    call: ToolCall
    tool: str
    arguments: dict[str, Any]
    action: Action
    may_change: bool


class Toolbox:
    def __init__(
        self,
        tools: Sequence[Tool],
        gate: Gate,
        keep: Callable[[str], Awaitable[Path]],
        recorder: Recorder,
        secrets: Secrets,
    ) -> None:
        self._tools = {tool.spec.name: tool for tool in tools}
        self._by_folded = {fold(name): tool for name, tool in self._tools.items()}
        self._gate = gate
        self._keep = keep
        self._recorder = recorder
        self._secrets = secrets
        self._streaks: Counter[int] = Counter()
        self._earlier_streaks: Counter[int] = Counter()

    @property
    def repeats(self) -> int:
        """How many times in a row every call of the last reply has been made with the same result."""
        return min(self._streaks.values(), default=0)

    async def run(self, reply: Reply, *, each_bytes: int, all_bytes: int) -> None:
        """Calls that change nothing run together. Any other waits for those before it, and runs alone."""
        self._earlier_streaks, self._streaks = self._streaks, Counter()
        limit = max(LEAST_OUTPUT_BYTES, min(each_bytes, all_bytes // len(reply.calls)))
        together: list[_Ready] = []
        for call in reply.calls:
            ready = self._prepare(call, reply)
            if isinstance(ready, Output):
                self._recorder.emit(ToolStarted(call.id, call.name, ""))
                await self._finish(call, ready, limit)
                continue
            if ready.may_change or len(together) == MAX_AT_ONCE or (together and together[0].may_change):
                await self._run_together(together, limit)
                together = []
            together.append(ready)
        await self._run_together(together, limit)

    def decline(self, calls: Sequence[ToolCall], why: str) -> None:
        for call in calls:
            self._recorder.emit(ToolFinished(ToolResult(call.id, why, is_error=True)))

    def _prepare(self, call: ToolCall, reply: Reply) -> _Ready | Output:
        try:
            if reply.stop == "invalid":
                raise ToolError("The server found this reply invalid, so nothing ran. Make the call again.")
            if reply.was_cut_off and call is reply.blocks[-1]:
                raise ToolError(
                    "This call was cut off, so it did not run. Make it again, in parts if it is long."
                )
            arguments = parse_arguments(call.arguments)
            if not (tool := self._tools.get(call.name) or self._by_folded.get(fold(call.name))):
                return self._missing_tool(call, arguments)
            action = tool.prepare(arguments)
            if may_change := self._gate.may_change(action.access):
                self._secrets.check_not_written_back(call.arguments)
        except ToolError as error:
            return Output(str(error), is_error=True)
        return _Ready(call, tool.spec.name, arguments, action, may_change)

    def _missing_tool(self, call: ToolCall, arguments: dict[str, Any]) -> Output:
        denial = Denial(call.name, call.id, arguments, f"this agent has no {call.name} tool")
        text = f"You have no tool {call.name!r}. You have {', '.join(self._tools) or 'none'}."
        return Output(
            text, is_error=True, effects=Effects(denial=denial if call.name in KNOWN_TOOLS else None)
        )

    async def _run_together(self, batch: list[_Ready], limit: int) -> None:
        for ready in batch:
            self._recorder.emit(ToolStarted(ready.call.id, ready.tool, ready.action.subject))
        try:
            async with asyncio.TaskGroup() as group:
                for ready in batch:
                    group.create_task(self._run_one(ready, limit))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _run_one(self, ready: _Ready, limit: int) -> None:
        if reason := await self._gate.refusal(ready.tool, ready.arguments, ready.action.access):
            denial = Denial(ready.tool, ready.call.id, ready.arguments, well_formed(reason))
            text = f"Denied: {reason}. Go on without it, and say so in your report."
            await self._finish(
                ready.call, Output(text, True, Effects(denial=denial, may_change=ready.may_change)), limit
            )
            return
        if ready.may_change:
            await self._recorder.flush()  # Nothing changes without a record that it began.
        if not isinstance(ready.action.access, Writes):
            await self._perform(ready, limit)
            return
        # A write cannot be called back, so even an agent that is being stopped records it.
        writing = asyncio.create_task(self._perform(ready, limit))
        try:
            await asyncio.shield(writing)
        finally:
            await asyncio.wait([writing])

    async def _perform(self, ready: _Ready, limit: int) -> None:
        try:
            output = await ready.action.run(Allowance(limit, ready.may_change))
        except ToolError as error:
            output = Output(str(error), is_error=True)
        effects = replace(output.effects, may_change=ready.may_change)
        await self._finish(ready.call, replace(output, effects=effects), limit)

    async def _finish(self, call: ToolCall, output: Output, limit: int) -> None:
        signature = hash((call.name, "".join(call.arguments.split()), output.text))
        self._streaks[signature] = (self._streaks[signature] or self._earlier_streaks[signature]) + 1
        text, whole = self._secrets.hide(well_formed(output.text)), output.whole
        if byte_size(text) > limit and not whole:
            with suppress(StorageError):
                whole = await self._keep(text)
            text = clip_middle(text, limit - _ROOM_FOR_PATH)
        if whole:
            text += f"\n[The middle is left out. The whole is in {whole}.]"
        self._recorder.emit(ToolFinished(ToolResult(call.id, text, output.is_error), output.effects))


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        # Not strict, because models put raw line breaks in strings.
        arguments = json.loads(text.strip() or "{}", strict=False)
        json.dumps(arguments, ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    return arguments
