"""One call's way from the gate, through its tool, and past the hooks that follow it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import LimitError, ToolError
from depute.core.events import Briefing, Effects
from depute.core.receipt import Denial
from depute.core.text import well_formed
from depute.core.tools import Admission, Allowance, Applies, Batch, Gate, Output, Proposal, Tool, Writes
from depute.loop.stock import Stock

MAX_NESTING = 10

_UNREVIEWED = "[This call finished, but you were stopped before its result had been checked.]"


class Ticket(Struct, frozen=True):
    """The terms on which a call is to run, should the gate admit it."""

    output_limit: int
    alone: bool
    key: str
    batch: Batch
    nesting: int = 0


class Passage(Struct, frozen=True, kw_only=True):
    stock: Stock
    gate: Gate
    review: Callable[[Proposal, Output], Awaitable[Output]]

    async def call(self, call_id: str, ticket: Ticket, tool: Tool | str, arguments: dict[str, Any]) -> Output:
        """A call that the model did not make itself. Raises `ToolError`."""
        if ticket.nesting >= MAX_NESTING:
            raise ToolError(f"Each step of this call led to another, {MAX_NESTING} times over.")
        if isinstance(tool, str):
            proposal = self.stock.propose(call_id, tool, arguments)
        else:
            proposal = Proposal.of(call_id, tool, arguments)
        if isinstance(proposal, Output):
            return proposal
        return await self.carry_out(
            await self.gate.admit(proposal), replace(ticket, nesting=ticket.nesting + 1)
        )

    async def carry_out(
        self, admission: Admission, ticket: Ticket, on_stop: Callable[[Output], Awaitable[None]] | None = None
    ) -> Output:
        """`on_stop` gets the output of a call that did its work although the agent was stopped."""
        proposal = admission.proposal
        may_change = self.gate.may_change(proposal.action.access)
        if admission.refusal:
            return _briefed(_denied(proposal, admission.refusal, may_change), admission)
        allowance = Allowance(
            output_limit=ticket.output_limit,
            may_change=may_change and ticket.alone,
            call_id=proposal.id,
            key=ticket.key,
            batch=ticket.batch,
            call=partial(self.call, proposal.id, ticket),
        )
        writes = isinstance(proposal.action.access, Writes | Applies)
        work = asyncio.create_task(_perform(proposal, allowance))
        try:
            # A write cannot be called back, so even an agent that is being stopped records it.
            output = await (asyncio.shield(work) if writes else work)
            return _briefed(
                output if output.effects.denial else await self.review(proposal, output), admission
            )
        except asyncio.CancelledError:
            await asyncio.wait([work])
            if on_stop and not work.cancelled():
                done = work.result()
                # A hook might have kept part of any other result from the model.
                if not done.effects.reports:
                    done = Output(
                        f"{done.text} {_UNREVIEWED}" if writes else _UNREVIEWED, done.is_error, done.effects
                    )
                await on_stop(done)
            raise


async def _perform(proposal: Proposal, allowance: Allowance) -> Output:
    try:
        output = await proposal.action.run(allowance)
    except LimitError as error:
        output = _denied(proposal, str(error), allowance.may_change)
    except ToolError as error:
        output = Output(str(error), is_error=True)
    return replace(output, effects=replace(output.effects, may_change=allowance.may_change))


def _denied(proposal: Proposal, reason: str, may_change: bool) -> Output:
    denial = Denial(proposal.name, proposal.id, proposal.arguments, well_formed(reason))
    text = f"Denied: {reason.removesuffix('.')}. Go on without it, and say so in your report."
    return Output(text, is_error=True, effects=Effects(denial=denial, may_change=may_change))


def _briefed(output: Output, admission: Admission) -> Output:
    return output.with_briefings(map(Briefing, admission.context))
