"""One stretch of an agent's work, from where its journal stands to its next receipt."""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from depute.core.errors import ContextOverflowError, IsolationError, ModelError, StorageError, UsageError
from depute.core.events import Notice
from depute.core.model import Model
from depute.core.receipt import Report
from depute.core.text import counted
from depute.delegation.claims import Claim
from depute.delegation.clock import Clock
from depute.delegation.node import StopCause
from depute.delegation.seat import Seat, Seating
from depute.loop.budget import Account
from depute.loop.outcome import Ending
from depute.loop.review import Reviewer
from depute.providers.registry import Choice
from depute.runtime.assembly import Assembly
from depute.runtime.equipment import Equipment
from depute.runtime.receipts import STOPPINGS

if TYPE_CHECKING:
    from depute.runtime.premises import Premises

_log = logging.getLogger("depute")


class Execution(Assembly, kw_only=True):
    claim: Claim | None
    open_account: Callable[[Model], Account]
    fall_back: Callable[[ModelError], Choice | None]
    """The model to go on with when one fails, if there is another."""
    focus: str | None
    """Set where the user asks only for a compaction, to what they want kept."""
    equipment: Equipment | None = None
    premises: "Premises | None" = None
    reviewer: Reviewer | None = None
    restates: bool = False

    async def run(self, stop: asyncio.Future[StopCause]) -> Report:
        """For a top agent, raises `UsageError` when a setting proves wrong, such as a missing key."""
        work = asyncio.create_task(self._work())

        def cancel(_: object) -> None:
            work.cancel()

        stop.add_done_callback(cancel)
        try:
            ending = await work
        except UsageError as error:
            report = await self._finish(Ending("model_error", str(error)))
            if self.node.parent:
                return report
            raise
        except asyncio.CancelledError:
            cause = stop.result() if stop.done() else "stopped"
            why = f" {self.node.why_halted}" if cause == "halted" else ""
            return await self._finish(Ending(cause, STOPPINGS[cause] + why))
        except Exception as error:
            _log.debug("%s failed", self.blueprint.agent.name, exc_info=True)
            ending = _ending_for(error)
        finally:
            stop.remove_done_callback(cancel)  # `stop` lasts as long as the run, and would keep all this.
        if ending and self.reviewer:
            ending = self.reviewer.fall_back(self.state.draft, ending)
        if not ending and not self.blueprint.access.read_only and await self.clerk.finds_it_thwarted():
            ending = Ending("denied", "The agent was refused each call that could have made its change.")
        return await self._finish(ending)

    async def _work(self) -> Ending | None:
        seconds, parent = self.blueprint.limits.timeout, self.node.parent
        clock = self.node.clock = Clock(seconds, (parent.clock or Clock(None, None)) if parent else None)
        seating = (
            Seating(1) if self.blueprint.converses else self.services.seating
        )  # A person does not queue.
        seat = Seat(seating, clock, depth=len(list(self.node.lineage())))
        try:
            await self.recorder.flush()
            async with clock.enforced():
                await self._wait_for_its_paths()
                await seat.take()
                return await self._work_on(self.blueprint.model, seat, clock)
        except TimeoutError:
            if not clock.has_run_out:
                raise
            if clock.was_cut_short:
                return Ending("parent_timeout", "The agent was ended so that its parent could answer.")
            return Ending("timeout", f"The agent reached its time limit of {seconds:g} s.")
        finally:
            self.node.clock = None
            seat.leave()

    async def _wait_for_its_paths(self) -> None:
        if self.claim:
            owned = () if self.blueprint.order.isolated else self.blueprint.policy.terms.owned
            await self.claim.take(owned or ())

    async def _equip(self) -> Equipment:
        blueprint, services = self.blueprint, self.services
        if blueprint.site.copies:
            from depute.runtime.premises import Premises

            self.premises = Premises(blueprint, services, self.node, self.recorder)
            await self.premises.enter()
        is_enforced = blueprint.sandbox is None or (
            blueprint.access.read_only and blueprint.policy.terms.sandboxed
        )
        no_undo = None if is_enforced else await services.undo_obstacles()
        return Equipment(blueprint, services, self.node, self.state, self.recorder, self.premises, no_undo)

    async def _work_on(self, chosen: Choice | Model, seat: Seat, clock: Clock) -> Ending | None:
        equipment = self.equipment = await self._equip()
        while True:
            model = await self.services.open_model(chosen, self.node.id)
            clock.start()
            try:
                return await self._loop_on(chosen, model, equipment, seat, clock)
            except ModelError as error:
                if not (other := self.fall_back(error)):
                    raise
                chosen = other

    async def _loop_on(
        self, chosen: Choice | Model, model: Model, equipment: Equipment, seat: Seat, clock: Clock
    ) -> Ending | None:
        if model.info.price is None:
            held_to = f"it is held to {counted(self.services.setup.unpriced_tokens, 'token')}, not to a sum"
            self.recorder.emit(Notice(f"{model.info.name} has no known price, so {held_to}."))
        account = self.open_account(model)
        account.queueing = clock.queueing
        loop, crew = self.build(chosen, model, account, equipment, seat)
        self.reviewer = loop.reviewer
        try:
            if self.focus is not None:
                ending = await loop.condense(self.focus)
                self.restates = ending is None
                return ending or _ending_of(self.node.summary.reports)
            await crew.take_up()
            return await loop.run()
        finally:
            account.close()

    async def _finish(self, ending: Ending | None) -> Report:
        self.state.inbox.closed = True
        await self.node.end_children()
        if self.equipment:
            await self.equipment.aclose()
        try:
            await self.recorder.flush()
        except StorageError as error:
            ending = ending or _ending_for(error)
        if self.premises:
            await self.premises.leave()
        report, accepted = (
            await self.clerk.sign(ending, self.recorder, self.premises, is_restated=self.restates),
            self.state.draft.accepted,
        )
        if self.premises:
            await self.premises.tidy()
        return replace(report, output=accepted.output) if accepted else report


def _ending_of(reports: list[Report]) -> Ending | None:
    """A compaction finishes no work, so the agent stands as it stood."""
    return next((Ending(last.cause, last.error or "") for last in reports[-1:] if last.cause), None)


def _ending_for(error: Exception) -> Ending:
    match error:
        case ContextOverflowError():
            return Ending("context", str(error))
        case ModelError():
            return Ending("model_error", str(error))
        case IsolationError():
            return Ending("isolation", str(error))
        case StorageError():
            return Ending("storage_error", str(error))
    return Ending("internal_error", f"{type(error).__name__}: {error}. --debug shows where it was raised.")
