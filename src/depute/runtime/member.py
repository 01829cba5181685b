"""An agent of a run: what it inherits from its ancestors, and how it is started or taken up again."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.errors import (
    LimitError,
    ModelError,
    UntrustedGuardError,
    UsageError,
)
from depute.core.events import (
    Event,
    Forked,
    Notice,
    Preamble,
    Received,
    Recorder,
    Resumed,
    Started,
    StoredEvent,
)
from depute.core.receipt import Report
from depute.core.text import counted, well_formed
from depute.delegation.claims import Claim
from depute.delegation.mentions import mentions
from depute.delegation.node import Node, StopCause, Wish
from depute.journal.file import Journal, Scribe
from depute.journal.summary import Summary
from depute.loop.outcome import Ending
from depute.permissions.by_name import on_agent
from depute.providers.registry import Choice
from depute.runtime import forks
from depute.runtime.access import AgentAccess, Bounds
from depute.runtime.announcing import announce, beginning, budget_of, going_on
from depute.runtime.blueprint import Blueprint, draw_up
from depute.runtime.connecting import connected
from depute.runtime.execution import Execution
from depute.runtime.ledger import Ledger
from depute.runtime.models import fallback_for
from depute.runtime.order import Order
from depute.runtime.receipts import Clerk
from depute.runtime.recorder import AgentRecorder, State
from depute.runtime.services import Services
from depute.runtime.site import Site
from depute.runtime.siting import access_for
from depute.runtime.standing import Holder, SkillUse
from depute.runtime.station import Station


class Shared(Struct, kw_only=True):
    """What all the members of a run have in common."""

    services: Services
    scribe: Scribe
    ledger: Ledger
    children_started: int
    running: set["asyncio.Task[None]"]


class Member(Node):
    def __init__(self, shared: Shared, summary: Summary, parent: Self | None, order: Order) -> None:
        super().__init__(summary, parent, shared.running)
        self.order = order
        self.followers: list[Callable[[Event], None]] = []
        self.ancestor: Sequence[StoredEvent] = ()
        """For a top agent that begins with the history of another."""
        self._focus: str | None = None
        self._shared = shared
        self._services = shared.services
        self._access: AgentAccess | None = None
        if order.worktree:
            self._services.copies[order.worktree].holders.add(self)

    def adopt(self, child_id: str, wish: Wish) -> Self:
        most = self._services.setup.settings.limits.max_agents
        if self._shared.children_started >= most:
            raise LimitError(f"this run has started its limit of {counted(most, 'agent')}")
        self._shared.children_started += 1
        if (definition := wish.definition) is None:
            copy = replace(self._agent, output_schema=None, max_budget_usd=None, max_report_tokens=None)
            order = replace(self.order, agent=replace(copy, isolation=None), role="fork", output=None)
        else:
            order = Order(agent=definition, role="child", model=wish.model, effort=wish.effort)
        order = replace(order, isolated=wish.isolated, worktree=None, owns=wish.owns, is_sited=False)
        name = definition.name if definition else "fork"
        return type(self)(self._shared, Summary(child_id, self.id, name, errand=wish.errand), self, order)

    @property
    def _agent(self) -> Agent:
        assert isinstance(self.order.agent, Agent)  # Settled once it has started.
        return self.order.agent

    async def _bounds(self) -> Bounds:
        """Raises `UsageError` if an ancestor may no longer have this agent working for it."""
        if not (parent := self.parent):
            return Bounds()
        setup, name = self._services.setup, self.summary.agent
        access = parent._access or await access_for(parent.order, await parent._bounds(), self._services)
        if "Agent" not in access.built_in or on_agent(setup.rules, access.only, name).verdict == "deny":
            raise UsageError(f"{parent.summary.agent} may no longer start {name}.")
        return access.bounds_for(name)

    @property
    def has_new_budget(self) -> bool:
        """Whether the run's limits are others than when the agent last worked."""
        return self.summary.budget != budget_of(self._services.setup)

    @property
    def site(self) -> Site:
        return self._around.within(self.id, has_copy=self.order.isolated, owns=self.order.owns)

    @property
    def _around(self) -> Site:
        if self.parent:
            return self.parent.site
        return Site((self.order.worktree,)) if self.order.worktree else Site()

    async def _work(self, stop: asyncio.Future[StopCause]) -> Report:
        if self.order.owns is None:
            return await self._prepare_and_work(stop, None)
        _, *ancestors = self.lineage()
        within = next(
            (each.id for each in ancestors if each.order.isolated or each.order.owns is not None), None
        )
        claim = self._services.claims.file(within)
        try:
            return await self._prepare_and_work(stop, claim)
        finally:
            claim.release()

    async def _prepare_and_work(self, stop: asyncio.Future[StopCause], claim: Claim | None) -> Report:
        await self._services.seating.arrive()
        is_stored = self.summary.task is not None
        try:
            blueprint = await self._draw_up()
        except UsageError as error:
            if self.parent and is_stored and self.summary.is_unfinished:
                return await self._abandon(str(error))
            raise
        async with connected(blueprint, self._services, stop) as blueprint:
            return await self._work_to(blueprint, stop, claim, is_stored=is_stored)

    async def _work_to(
        self, blueprint: Blueprint, stop: asyncio.Future[StopCause], claim: Claim | None, *, is_stored: bool
    ) -> Report:
        inheritance = None if is_stored else await self._inheritance()
        state, recorder = await self._open_journal()
        started = self._started(blueprint)
        if is_stored:
            opening = going_on(started, self.id, blueprint, self._services.setup)
        else:
            opening = beginning(started, inheritance, is_child=bool(self.parent))
        for event in (*opening, *(Notice(well_formed(each)) for each in blueprint.notices)):
            recorder.emit(event)
        self.listen(state.inbox, recorder)
        try:
            return await Execution(
                node=self,
                blueprint=blueprint,
                preamble=state.conversation.preamble if self.order.role == "fork" else blueprint.preamble,
                state=state,
                recorder=recorder,
                services=self._services,
                claim=claim,
                focus=self._focus,
                clerk=Clerk(
                    self, state, self._services, blueprint.report_tokens, blueprint.policy.terms.places
                ),
                open_account=partial(self._shared.ledger.open_account, self),
                fall_back=partial(self._fall_back, blueprint, recorder),
            ).run(stop)
        finally:
            self._access = None

    async def _open_journal(self) -> tuple[State, Recorder]:
        run, is_stored = self._services.run, self.summary.task is not None
        state = await asyncio.to_thread(lambda: State(run.history(self.id))) if is_stored else State(())
        recorder = AgentRecorder(
            (self.id, self.parent.id if self.parent else None),
            Journal(run.journal(self.id), self._shared.scribe, goes_on=is_stored),
            [state.apply, self.summary.apply],
            [self._broadcast, self._services.publish],
        )
        if forfeit := self.summary.forfeit:
            recorder.emit(forfeit)
        return state, recorder

    async def _inheritance(self) -> tuple[Preamble, Forked] | None:
        if self.parent and self.order.role == "fork":
            addition = self._services.setup.options.get("append_subagent_system_prompt")
            self.mail[0].text = "\n\n".join(filter(None, [self.mail[0].text, addition]))
            history = await asyncio.to_thread(self._services.run.history, self.parent.id)
            return forks.inherit(history, to_last_reply=True)
        ancestor, self.ancestor = self.ancestor, ()
        return forks.inherit(ancestor, to_last_reply=False) if ancestor else None

    async def _abandon(self, why: str) -> Report:
        """Gives a receipt to a child that cannot be taken up, so that its run can finish."""
        for child in self.children.values():
            if child.summary.is_unfinished and not child.is_running:
                await child._abandon(why)
                child.reports = child.summary.reports[:]
        state, recorder = await self._open_journal()
        return await Clerk(self, state, self._services, None, self._services.setup.places).sign(
            Ending("not_resumed", why), recorder
        )

    def find_functions(self, among: Sequence[Agent] = ()) -> None:
        """Gives a stored agent its Python tools again. Raises `UsageError`."""
        commission = self.summary.commission
        is_stored = isinstance(self.order.agent, Agent) and not any(map(callable, self._agent.tools or ()))
        if (
            commission
            and commission.functions
            and is_stored
            and self.summary.field("name") == self._agent.name
        ):
            among = among or self._services.setup.roster.active
            self.order = self.order.with_functions(commission.functions, among)

    async def _draw_up(self) -> Blueprint:
        self.find_functions()
        parents = self.parent.order.model if self.parent else None
        _, *ancestors = self.lineage()
        copied = Summary.of("", self.ancestor).skills
        station = Station(
            agent_id=self.id,
            top_id=self.top.id,
            bounds=await self._bounds(),
            site=self._around,
            parent_model=None if isinstance(parents, str) else parents,
            task=self.mail[0].text if self.mail else "",
            ancestors=tuple(Holder(each.order, SkillUse.of(each.summary)) for each in ancestors),
            skills=SkillUse(tuple(copied)) if copied else SkillUse.of(self.summary),
        )
        blueprint = await draw_up(self.order, station, self._services)
        if blueprint.refusal:
            raise (UntrustedGuardError if blueprint.needs_trust else UsageError)(blueprint.refusal)
        for message in self.mail:
            blueprint.check_mentions(message.mentioned)
        self.order, self._access = blueprint.order, blueprint.access
        return blueprint

    async def compact(self, focus: str) -> None:
        """For a top agent that has ended. It will go on from a summary."""
        self._focus = focus
        self.launch()
        assert self.stretch
        try:
            await asyncio.shield(self.stretch.outcome)
        finally:
            self._focus = None

    def message(self, text: str) -> Received:
        """From the user. To the main agent it can mention agents, and a wrong name raises `UsageError`."""
        names = mentions(text) if self.order.role == "main" else ()
        return Received(text, mentioned=tuple(self._services.setup.roster.find(name).name for name in names))

    def _started(self, blueprint: Blueprint) -> Started:
        return announce(self, self.order, blueprint, self._services, self._shared.ledger.round)

    def _fall_back(self, blueprint: Blueprint, recorder: Recorder, error: ModelError) -> Choice | None:
        if not (other := fallback_for(self.order.model, error, self._services, is_child=bool(self.parent))):
            return None
        self.order = replace(self.order, model=replace(other, warnings=()))
        recorder.emit(Notice(well_formed(f"{error} Going on with {other.name}.")))
        recorder.emit(Resumed(self._started(blueprint)))
        return other

    def _broadcast(self, event: Event) -> None:
        for follow in self.followers:
            follow(event)
