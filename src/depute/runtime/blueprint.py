"""Exactly what one agent gets: its prompt, tools, model, limits and sandbox."""

import asyncio
import hashlib
import logging
from typing import TYPE_CHECKING, Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from depute.context.tool import Skill
from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.events import Preamble, Role
from depute.core.model import Effort, Model
from depute.core.settings import Limits
from depute.definitions.definition import Definition
from depute.delegation.tools import DELEGATING, SearchAgents
from depute.hooks.hook import Hooks
from depute.permissions.policy import Policy
from depute.providers.registry import Choice
from depute.reports.shape import Shape
from depute.runtime import caveats
from depute.runtime.access import AgentAccess
from depute.runtime.applying import TaskApply
from depute.runtime.knowledge import Knowledge, gather
from depute.runtime.memory_access import find_memory
from depute.runtime.models import choose_model
from depute.runtime.offer import Offer, make_offer
from depute.runtime.options import Options
from depute.runtime.order import MAIN, Order
from depute.runtime.prompt import system_prompt
from depute.runtime.services import Services
from depute.runtime.setup import Setup, check_choice
from depute.runtime.site import Site
from depute.runtime.siting import access_for, places_at, sited
from depute.runtime.standing import Holder, Standing, standing_of
from depute.runtime.station import Station, policy_for
from depute.runtime.variables import EFFORT
from depute.tools import BUILT_IN
from depute.tools.parameters import Parameters, spec_of
from depute.workspace.sandbox import Sandbox

if TYPE_CHECKING:
    from depute.mcp.kit import Kit

_KINDS: dict[str, type[Parameters]] = {**BUILT_IN, **DELEGATING, "Skill": Skill}

_log = logging.getLogger("depute")


class Blueprint(Struct, frozen=True, kw_only=True):
    order: Order
    """With nothing left to look up, so that the agent stays the same whatever becomes of its file."""
    agent: Agent
    definition: Definition | None
    model: Choice | Model
    access: AgentAccess
    site: Site
    policy: Policy
    hooks: Hooks
    knowledge: Knowledge
    sandbox: Sandbox | None
    """None for an agent without a shell."""
    limits: Limits
    shape: Shape | None
    preamble: Preamble
    offer: Offer | None
    """None for an agent that cannot delegate."""
    converses: bool
    """Whether a person answers it, and may speak while its children work."""
    notices: tuple[str, ...]
    refusal: str | None
    """Why the agent must not run, although it can be shown."""
    needs_trust: bool
    kit: "Kit | None" = None
    """Its MCP tools, once it is connected."""

    @property
    def model_name(self) -> str:
        return self.model.name if isinstance(self.model, Choice) else self.model.info.name

    @property
    def report_tokens(self) -> int | None:
        is_subagent = self.order.role in ("child", "fork")
        return self.agent.max_report_tokens or (self.limits.report_tokens if is_subagent else None)

    def check_mentions(self, names: tuple[str, ...]) -> None:
        for name in names:
            if not self.offer or not self.offer.includes(name):
                raise UsageError(
                    f"The prompt asks for {name}, but {self.agent.name} may not start that agent."
                )


async def draw_up(order: Order, station: Station, services: Services) -> Blueprint:
    """Raises `UsageError` when the agent cannot run as it is defined."""
    setup, is_top = services.setup, not station.bounds.lineage
    found = setup.roster.find_for_caller(order.agent) if isinstance(order.agent, str) else order.agent
    definition, agent = (found, found.agent) if isinstance(found, Definition) else (None, found)
    assert agent
    if order.read_only:  # Its memory is files too.
        agent = replace(agent, read_only=True, memory=None)
    order = replace(order, agent=agent, scope=definition.scope if definition else order.scope)
    access = await access_for(order, station.bounds, services)
    order = await sited(order, access, station, services)
    site = station.site.within(station.agent_id, has_copy=order.isolated, owns=order.owns)
    places = await places_at(site, services)
    model = choose_model(order, station.parent_model, services)
    if not services.can_search(model):
        access = access.without({"WebSearch": "its provider cannot search, and settings have no [search]"})
    needs_status = access.built_in and not (order.is_a_searcher or site.copies)
    asking_git = services.git_status.request() if needs_status else None  # While the sandbox is tried.
    sandbox = await services.sandbox() if "Bash" in access.built_in else None
    git_status = await asyncio.shield(asking_git) if asking_git else None
    no_undo = await services.undo_obstacles() if sandbox and not access.read_only else {}
    roster = None if "Agent" not in access.built_in else setup.roster if is_top else await services.roster()

    def read_files() -> tuple[Standing, Policy, Knowledge, Shape | None, Offer | None, list[str]]:
        standing = standing_of(Holder(order, station.skills), station.ancestors, setup)
        memory, about_memory = find_memory(order, setup)
        policy = policy_for(access, sandbox, services, station, standing.rules, memory, places, site)
        wanted = agent.output_schema if order.output is None else order.output
        return (
            standing,
            policy,
            gather(order, access, policy, setup, services.run.id),
            None if wanted is None else Shape(wanted),
            make_offer(roster, policy, setup, station.task, is_fork=order.role == "fork") if roster else None,
            [*about_memory, *(caveats.of_sandbox(sandbox, policy) if sandbox else ())],
        )

    standing, policy, knowledge, shape, offer, caveats_found = await asyncio.to_thread(read_files)
    access = access if knowledge.skills else access.without({"Skill": "there is no skill for it"})
    notices = (
        *(setup.notices if is_top else ()),
        *(caveats.of_definition(definition, setup) if definition else ()),
        *access.notices,
        *(model.warnings if isinstance(model, Choice) else ()),
        *knowledge.notices,
        *standing.vetted.notices,
        *caveats.of_undo(no_undo, places),
        *caveats_found,
    )
    _log.debug("agent: %s has the mode %s, and tools %s", agent.name, access.mode, access.built_in)
    prompt, schema = _own_prompt(agent, order.role, setup.options), shape.schema if shape else None
    converses = order.role == "main" and setup.options.get("attendant") is not None
    system = system_prompt(
        replace(agent, prompt=prompt),
        access,
        policy.terms,
        knowledge=knowledge.sections,
        memory=knowledge.memory,
        agents=offer.text if offer else None,
        git_status=git_status,
        schema=schema,
        converses=converses,
    )
    tools = (*(spec_of(_KINDS[name]) for name in access.built_in), *(tool.spec for tool in access.functions))
    # By server, so that one which is down for a moment does not make the conversation start afresh.
    names = [*(tool.name for tool in tools), *access.servers.wanted]
    cwd = None if setup.host else setup.places.cwd  # Each worker has its own, and says so.
    gist = repr((prompt, names, access.read_only, schema, cwd)) + "converses" * converses
    wanted = {SearchAgents: offer and offer.needs_search, TaskApply: access.may_apply}
    extras = tuple(spec_of(kind) for kind, is_wanted in wanted.items() if is_wanted)
    settled = replace(model, warnings=()) if isinstance(model, Choice) else model
    return Blueprint(
        order=replace(order, model=settled, effort=_effort(order, agent, setup)),
        agent=agent,
        definition=definition,
        model=model,
        access=access,
        site=site,
        policy=policy,
        hooks=standing.vetted.hooks,
        knowledge=knowledge,
        sandbox=sandbox,
        limits=_limits(agent, setup, trusted=setup.trusts(order.scope), is_top=is_top),
        shape=shape,
        preamble=Preamble(system, tools + extras, hashlib.blake2b(gist.encode(), digest_size=8).hexdigest()),
        offer=offer,
        converses=converses,
        notices=notices,
        refusal=standing.vetted.refusal,
        needs_trust=standing.vetted.needs_trust,
    )


def _own_prompt(agent: Agent, role: Role, options: Options) -> str:
    if role == "main":
        chosen = options.get("system_prompt")
        parts = [
            agent.prompt or MAIN.prompt if chosen is None else chosen,
            options.get("append_system_prompt"),
        ]
    else:
        parts = [agent.prompt, options.get("append_subagent_system_prompt")]
    return "\n\n".join(filter(None, parts))


def _effort(order: Order, agent: Agent, setup: Setup) -> Effort | None:
    variable: Any = setup.environ.get(EFFORT, "").strip().lower()
    forced: Effort | None = variable if variable in get_args(Effort) else None
    effort = forced or order.effort or agent.effort or setup.options.get("effort") or setup.claude.effort
    check_choice("effort", effort, get_args(Effort))
    return effort


def _limits(agent: Agent, setup: Setup, *, trusted: bool, is_top: bool) -> Limits:
    """A trusted file may raise the default number of turns. Otherwise the lower limit holds."""
    limits = (
        setup.settings.limits if is_top else replace(setup.settings.limits, max_turns=setup.subagent_turns)
    )
    by_flag = is_top and setup.options.get("max_turns")
    turns = agent.max_turns or limits.max_turns
    may_raise = trusted and not by_flag and limits.max_turns == Limits().max_turns
    return replace(
        limits,
        max_turns=turns if may_raise else min(turns, limits.max_turns),
        timeout=min(filter(None, (agent.timeout, limits.timeout)), default=None),
    )
