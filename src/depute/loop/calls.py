"""Running the tool calls of one reply. Every call gets a result, however wrong it is."""

import asyncio
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from msgspec import Struct, field
from msgspec.structs import replace

from depute.core import calling
from depute.core.arguments import parse_arguments
from depute.core.errors import StorageError, ToolError
from depute.core.events import Effects, Recorder, ToolFinished, ToolStarted
from depute.core.messages import IMAGE_BYTES, ToolCall, ToolResult
from depute.core.model import Reply
from depute.core.receipt import CommandRecord
from depute.core.text import byte_size, clip_middle, counted, well_formed
from depute.core.tools import Batch, Delegates, Keep, Loads, Output, Proposal, Reads, Runs
from depute.loop.conversation import Step
from depute.loop.passage import Passage, Ticket
from depute.loop.secrets import Secrets

MAX_AT_ONCE = 16
LEAST_OUTPUT_BYTES = 600

_ROOM_FOR_PATH = 200


class Room(Struct, frozen=True, kw_only=True):
    """Bytes for what the calls of one reply bring back."""

    each_result: int
    all_results: int
    reports: int


_Due = tuple[ToolCall, Proposal, Ticket]


class Toolbox(Struct, kw_only=True):
    passage: Passage
    keep: Keep
    recorder: Recorder
    secrets: Secrets
    sees_images: bool
    at_once: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_AT_ONCE))
    streaks: Counter[int] = field(default_factory=Counter)
    earlier_streaks: Counter[int] = field(default_factory=Counter)

    @property
    def repeats(self) -> int:
        """How many times in a row every call of the last reply has been made with the same result."""
        return min(self.streaks.values(), default=0)

    async def run(self, step: Step, room: Room) -> None:
        """Calls that change nothing run together. Any other waits for those before it, and runs alone."""
        self.earlier_streaks, self.streaks = self.streaks, Counter()
        prepared = [self._prepare(call, step.reply) for call in step.unanswered]
        delegating = sum(isinstance(each, Proposal) and _delegates(each) for each in prepared)
        # After an interruption, the calls that had finished have had their part.
        asked = len(step.reply.calls)
        batch = Batch(room.reports * len(prepared) // asked, delegating)
        together: list[_Due] = []
        for call, ready in zip(step.unanswered, prepared, strict=True):
            # Reports have their own room, so they do not crowd the other results.
            is_apart = isinstance(ready, Proposal) and not _delegates(ready)
            share = room.all_results // (asked - delegating * is_apart)
            limit = max(LEAST_OUTPUT_BYTES, min(room.each_result, share))
            if isinstance(ready, Output):
                self.recorder.emit(ToolStarted(call.id, call.name, ""))
                await self._finish(call, ready, limit)
            elif call.id in step.begun and not (_delegates(ready) or isinstance(ready.action.access, Reads)):
                await self._finish(call, self._interrupted(ready), limit)
            else:
                alone = self.passage.gate.must_run_alone(ready)
                if alone or (together and together[0][2].alone):
                    await self._run_together(together)
                    together = []
                together.append((call, ready, Ticket(limit, alone, f"{step.number}:{call.id}", batch)))
        await self._run_together(together)

    def decline(self, calls: Sequence[ToolCall], why: str) -> None:
        for call in calls:
            self.recorder.emit(ToolFinished(ToolResult(call.id, why, is_error=True)))

    def _prepare(self, call: ToolCall, reply: Reply) -> Proposal | Output:
        try:
            if reply.stop == "invalid":
                raise ToolError("The server found this reply invalid, so nothing ran. Make the call again.")
            if reply.was_cut_off and call is reply.blocks[-1]:
                raise ToolError(
                    "This call was cut off, so it did not run. Make it again, in parts if it is long."
                )
            ready = self.passage.stock.propose(call.id, call.name, parse_arguments(call.arguments))
            if isinstance(ready, Proposal) and self.passage.gate.may_change(ready.action.access):
                self.secrets.check_not_written_back(call.arguments)
        except ToolError as error:
            return Output(str(error), is_error=True)
        return ready

    async def _run_together(self, calls: list[_Due]) -> None:
        await calling.together(self._run_one(*due) for due in calls)

    async def _run_one(self, call: ToolCall, proposal: Proposal, ticket: Ticket) -> None:
        async def finish(output: Output) -> None:
            # A report has been fitted to its batch.
            await self._finish(call, output, sys.maxsize if output.effects.reports else ticket.output_limit)

        # Children have a queue of their own.
        async with nullcontext() if _delegates(proposal) else self.at_once:
            admission = await self.passage.gate.admit(proposal)
            admitted = admission.proposal
            # Only now, so that a call which an interruption found waiting for approval is asked about again.
            self.recorder.emit(ToolStarted(call.id, admitted.name, admitted.action.subject))
            if not admission.refusal and not isinstance(admitted.action.access, Reads):
                await self.recorder.flush()  # Nothing else happens without a record that it began.
            await finish(await self.passage.carry_out(admission, ticket, on_stop=finish))

    async def _finish(self, call: ToolCall, output: Output, limit: int) -> None:
        signature = hash((call.name, "".join(call.arguments.split()), output.text, output.images))
        self.streaks[signature] = (self.streaks[signature] or self.earlier_streaks[signature]) + 1
        text, whole = self.secrets.hide(well_formed(output.text)), output.whole
        if byte_size(text) > limit and not whole:
            with suppress(StorageError):
                whole = await self.keep(text)
            text = clip_middle(text, limit - _ROOM_FOR_PATH)
        if whole:
            text += f"\n[The middle is left out. The whole is in {whole}.]"
        images = output.images[: max(1, limit // IMAGE_BYTES) * self.sees_images]
        if len(images) < len(output.images):
            why = "there is no room for more" if self.sees_images else "this model cannot see images"
            text += f"\n[{len(images)} of {counted(len(output.images), 'image')} shown: {why}.]"
        briefings = tuple(
            replace(each, text=self.secrets.hide(each.text)) for each in output.effects.briefings
        )
        effects = replace(output.effects, briefings=briefings)
        self.recorder.emit(ToolFinished(ToolResult(call.id, text, output.is_error, images), effects))

    def _interrupted(self, proposal: Proposal) -> Output:
        access = proposal.action.access
        command = CommandRecord(access.command, None) if isinstance(access, Runs) else None
        text = "This call was interrupted, and was not made again. It may have done some or all of its work."
        effects = Effects(command=command, may_change=self.passage.gate.may_change(access))
        return Output(text, is_error=True, effects=effects)


def _delegates(proposal: Proposal) -> bool:
    access = proposal.action.access
    return isinstance(access, Delegates) or (isinstance(access, Loads) and access.forks)
