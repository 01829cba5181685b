"""A writer for each stream, as soon as the streams that it needs are built."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from depute import Agent, Report, Runtime, Worktree
from depute.core.calling import end_tasks
from depute.workflows.build import briefs
from depute.workflows.build.plan import Plan, Stream


class Delivery(Struct, frozen=True):
    report: str
    done: bool


class StreamResult(Struct, frozen=True):
    name: str
    status: Literal["started", "built", "failed", "skipped"]
    """Only a report of progress says `started`."""
    text: str = ""
    """The writer's report, or why the stream is not built."""
    agent_id: str | None = None
    changed_files: tuple[str, ...] = ()
    discarded_files: tuple[str, ...] = ()


class Writers(Struct):
    runtime: Runtime
    worktree: Worktree
    agent: Agent | str
    task: str
    plan: Plan
    on_progress: Callable[[StreamResult], None]
    receipts: list[Report] = []

    async def write_all(self) -> list[StreamResult]:
        """In the plan's order."""

        async def in_turn(stream: Stream) -> StreamResult:
            result = await self._write(stream, [await turns[name] for name in stream.depends_on])
            self.on_progress(result)
            return result

        turns = {stream.name: asyncio.create_task(in_turn(stream)) for stream in self.plan.streams}
        try:
            return await asyncio.gather(*turns.values())
        finally:
            await end_tasks(*turns.values())

    async def _write(self, stream: Stream, needed: Sequence[StreamResult]) -> StreamResult:
        if missing := [each.name for each in needed if each.status != "built"]:
            return StreamResult(stream.name, "skipped", f"It needs {', '.join(missing)}.")
        brief = briefs.for_writer(self.task, self.plan, stream, {each.name: each.text for each in needed})
        writing = self.runtime.start(
            self.agent,
            brief,
            key=f"{self.worktree.id}: stream {stream.name}",
            output=Delivery,
            isolation=self.worktree,
            owns=stream.owns,
        )
        self.on_progress(StreamResult(stream.name, "started", agent_id=writing.id))
        self.receipts.append(report := await writing)
        return _result(stream, report)


def _result(stream: Stream, report: Report) -> StreamResult:
    delivery: Delivery = report.output if report.status == "completed" else Delivery(str(report.error), False)
    if delivery.done and report.discarded_files and not report.changed_files:
        delivery = Delivery(
            "None of its changes was kept. Its writer is read-only, or owns other paths.", False
        )
    return StreamResult(
        name=stream.name,
        status="built" if delivery.done else "failed",
        text=delivery.report,
        agent_id=report.id,
        changed_files=report.changed_files,
        discarded_files=report.discarded_files,
    )
