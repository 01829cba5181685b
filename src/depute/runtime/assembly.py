"""Putting an agent's loop together, for one model."""

from functools import partial

from msgspec import Struct

from depute.core.events import Preamble, Recorder
from depute.core.model import Model
from depute.core.text import BYTES_PER_TOKEN
from depute.delegation.crew import Crew
from depute.delegation.directory import Directory
from depute.delegation.node import Node
from depute.delegation.seat import Seat
from depute.loop.agent import Loop
from depute.loop.asides import Asides
from depute.loop.budget import Account
from depute.loop.calls import Toolbox
from depute.loop.requests import Manner, Requester
from depute.loop.review import Reviewer
from depute.providers.registry import Choice
from depute.runtime.blueprint import Blueprint
from depute.runtime.equipment import Equipment
from depute.runtime.receipts import Clerk
from depute.runtime.recorder import State
from depute.runtime.services import Services
from depute.runtime.slash import SlashCommands
from depute.runtime.usher import Usher
from depute.runtime.variables import lowered_window


class Assembly(Struct, kw_only=True):
    node: Node
    blueprint: Blueprint
    preamble: Preamble
    state: State
    recorder: Recorder
    services: Services
    clerk: Clerk

    def build(
        self, chosen: Choice | Model, model: Model, account: Account, equipment: Equipment, seat: Seat
    ) -> tuple[Loop, Crew]:
        blueprint, state, limits = self.blueprint, self.state, self.blueprint.limits
        requester = Requester(model, self._manner(model), account, self.recorder)
        asides = Asides(account=account, recorder=self.recorder, is_waiting=lambda: seat.is_given_up)
        equipment.counsel.engage(chosen, model, asides)
        crew = Crew(
            node=self.node,
            dealings=state.dealings,
            directory=self._directory(),
            jobs=equipment.jobs,
            limits=limits,
            waiting=partial(seat.given_up, account.rest),
            expect=partial(requester.expect, state.conversation),
            keep=self.clerk.keep_report,
            allows_background=not self.services.setup.switch("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"),
            converses=blueprint.converses,
        )
        reviewer = Reviewer(
            shape=blueprint.shape,
            max_report_tokens=blueprint.report_tokens,
            limits=limits,
            tools={tool.name for tool in self.preamble.tools},
            doubts=self.clerk.doubts,
        )
        toolbox, result_bytes = equipment.toolbox(crew, model), model.info.result_tokens * BYTES_PER_TOKEN
        loop = Loop(
            conversation=state.conversation,
            preamble=self.preamble,
            requester=requester,
            toolbox=toolbox,
            background=crew,
            reviewer=reviewer,
            recorder=self.recorder,
            limits=limits,
            result_bytes=result_bytes,
            usher=self._usher(equipment, crew, toolbox, asides, requester.window, result_bytes),
            keep=self.clerk.keep_report,
            inbox=state.inbox,
            draft=state.draft,
            converses=blueprint.converses,
        )
        return loop, crew

    def _usher(
        self,
        equipment: Equipment,
        crew: Crew,
        toolbox: Toolbox,
        asides: Asides,
        window: int,
        result_bytes: int,
    ) -> Usher:
        commands = SlashCommands(
            shelf=self.services.setup.shelf,
            tool=equipment.skills.tool(crew, by_user=True),
            toolbox=toolbox,
            conversation=self.state.conversation,
            notify=equipment.hooks.notify,
            result_bytes=result_bytes,
        )
        return Usher(
            blueprint=self.blueprint,
            services=self.services,
            summary=self.node.summary,
            conversation=self.state.conversation,
            hooks=equipment.hooks,
            asides=asides,
            commands=commands,
            hide_keys=toolbox.secrets.hide,
            window=window,
        )

    def _manner(self, model: Model) -> Manner:
        blueprint, agent = self.blueprint, self.blueprint.agent
        own_window = None if blueprint.order.role == "main" else agent.auto_compact_window
        return Manner(
            window=lowered_window(self.services.setup.environ, model.info.window, own_window),
            output_tokens=blueprint.limits.output_tokens,
            effort=blueprint.order.effort,
            cache_ttl=agent.cache_ttl,
            output_schema=blueprint.shape.schema if blueprint.shape else None,
        )

    def _directory(self) -> Directory | None:
        offer, tokens = self.blueprint.offer, self.blueprint.limits.listing_tokens
        return Directory(self.services.roster, offer.includes, tokens, offer.fork_refusal) if offer else None
