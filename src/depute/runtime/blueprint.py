"""Exactly what one agent gets: its prompt, tools, model, limits and sandbox."""

import asyncio
import logging
import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.messages import ToolSpec
from depute.core.model import Effort, Model
from depute.core.settings import Limits
from depute.definitions.definition import Definition
from depute.permissions.policy import Policy, Terms
from depute.providers.registry import Choice
from depute.reports.shape import Shape
from depute.runtime import caveats
from depute.runtime.access import AgentAccess, resolve_access
from depute.runtime.prompt import system_prompt
from depute.runtime.services import Services
from depute.runtime.setup import Setup, check_choice
from depute.settings.instructions import Instructions
from depute.tools import BUILT_IN
from depute.tools.parameters import spec_of
from depute.workspace.sandbox import Sandbox

_SEARCHERS = ("Explore", "Plan")
"""The built-in agents that need no git status, and that `CLAUDE_CODE_SUBAGENT_MODEL` does not move."""

_log = logging.getLogger("depute")


class Order(Struct, frozen=True, kw_only=True):
    """What the caller asked for."""

    agent: Agent | str
    output: Any = None
    model: str | Model | None = None
    effort: Effort | None = None


class Blueprint(Struct, frozen=True, kw_only=True):
    agent: Agent
    definition: Definition | None
    model: Choice | Model
    effort: Effort | None
    access: AgentAccess
    policy: Policy
    sandbox: Sandbox | None
    """None for an agent without a shell."""
    limits: Limits
    shape: Shape | None
    system: str
    notices: tuple[str, ...]
    refusal: str | None
    """Why the agent must not run, although it can be shown."""

    @property
    def model_name(self) -> str:
        return self.model.name if isinstance(self.model, Choice) else self.model.info.name

    @property
    def tool_specs(self) -> tuple[ToolSpec, ...]:
        built_in = (spec_of(BUILT_IN[name]) for name in self.access.built_in)
        return (*built_in, *(tool.spec for tool in self.access.functions))


async def draw_up(order: Order, services: Services, agent_id: str) -> Blueprint:
    """Raises `UsageError` when the agent cannot run as it is defined."""
    setup = services.setup
    definition = setup.roster.find(order.agent) if isinstance(order.agent, str) else None
    agent = definition.agent if definition else order.agent
    assert isinstance(agent, Agent)
    trusted = setup.trusted or definition is None or definition.scope != "project"
    built_in = definition is not None and definition.scope == "built-in"

    access = resolve_access(agent, setup, trusted=trusted)
    model = _model(order, agent, services, trusted=trusted, built_in=built_in)
    sandbox = await services.sandbox() if "Bash" in access.built_in else None
    wants_status = access.built_in and not (built_in and agent.name in _SEARCHERS)
    git_status = await services.git_status() if wants_status else None

    def read_files() -> tuple[Policy, Instructions, Shape | None, list[str]]:
        policy = _policy(access, sandbox, services, agent_id)
        wanted = agent.output_schema if order.output is None else order.output
        instructions = Instructions(setup.places, policy.forbids_reading, managed_only=agent.omit_claude_md)
        about_sandbox = list(caveats.of_sandbox(sandbox, policy, setup)) if sandbox else []
        return policy, instructions, None if wanted is None else Shape(wanted), about_sandbox

    policy, instructions, shape, about_sandbox = await asyncio.to_thread(read_files)
    notices = (
        *setup.notices,
        *(caveats.of_definition(definition, setup) if definition else ()),
        *access.notices,
        *(model.warnings if isinstance(model, Choice) else ()),
        *instructions.left_out,
        *caveats.of_unapplied_fields(agent, setup),
        *about_sandbox,
    )
    _log.debug(
        "%s: mode %s, read-only %s, tools %s, model %s",
        agent.name,
        access.mode,
        access.read_only,
        access.built_in,
        model,
    )
    return Blueprint(
        agent=agent,
        definition=definition,
        model=model,
        effort=_effort(order, agent, setup),
        access=access,
        policy=policy,
        sandbox=sandbox,
        limits=_limits(agent, setup, trusted=trusted),
        shape=shape,
        system=system_prompt(
            agent,
            access,
            setup.places,
            instructions=instructions.files,
            git_status=git_status,
            schema=shape.schema if shape else None,
        ),
        notices=notices,
        refusal=caveats.refusal(agent, access, setup),
    )


def _model(
    order: Order, agent: Agent, services: Services, *, trusted: bool, built_in: bool
) -> Choice | Model:
    if order.model is not None and not isinstance(order.model, str):
        return order.model
    main = services.main_model()
    if not isinstance(main, Choice) or (order.model and order.model == services.setup.options.get("model")):
        return main
    choose = partial(
        services.providers.for_agent,
        main,
        may_change_provider=trusted or order.model is not None,
        follows_subagent_variable=not (built_in and agent.name in _SEARCHERS),
    )
    try:
        chosen = choose(order.model or agent.model)
    except UsageError as error:
        # A name with a provider in it says where the code may go, so no other model can stand in.
        if order.model or ":" in (agent.model or ":"):
            raise UsageError(f"Agent {agent.name!r}: {error}") from None
        family = re.search("haiku|sonnet|opus|fable", (agent.model or "").lower())
        chosen = choose(family[0] if family else "inherit")
        unknown = f"{agent.name} sets `model: {agent.model}`, which is no model's name. Using {chosen.name}."
        chosen = replace(chosen, warnings=(unknown,))
    # The user did not write a built-in agent's alias, so its falling back to the main model is no news.
    return replace(chosen, warnings=main.warnings + (() if built_in and not order.model else chosen.warnings))


def _effort(order: Order, agent: Agent, setup: Setup) -> Effort | None:
    variable: Any = setup.environ.get("CLAUDE_CODE_EFFORT_LEVEL", "").strip().lower()
    forced: Effort | None = variable if variable in get_args(Effort) else None
    effort = forced or order.effort or agent.effort or setup.options.get("effort")
    check_choice("effort", effort, get_args(Effort))
    return effort


def _limits(agent: Agent, setup: Setup, *, trusted: bool) -> Limits:
    """A trusted file may raise the default number of turns. Otherwise the lower limit holds."""
    limits = setup.settings.limits
    turns = agent.max_turns or limits.max_turns
    may_raise = trusted and not setup.options.get("max_turns") and limits.max_turns == Limits().max_turns
    return replace(
        limits,
        max_turns=turns if may_raise else min(turns, limits.max_turns),
        timeout=min(filter(None, (agent.timeout, limits.timeout)), default=None),
    )


def _policy(access: AgentAccess, sandbox: Sandbox | None, services: Services, agent_id: str) -> Policy:
    terms = Terms(
        mode=access.mode,
        read_only=access.read_only,
        sandboxed=sandbox is not None and sandbox.backend != "none",
        guards_paths=sandbox is not None and sandbox.confines_writers,
        rules=services.setup.rules,
        only=access.only,
        places=services.setup.places,
        tmp=Path(os.path.realpath(tempfile.gettempdir()), f"depute-{agent_id}"),
        outputs=services.folder / agent_id,
    )
    return Policy(terms)
