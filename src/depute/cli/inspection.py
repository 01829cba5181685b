"""The output of `depute agents show`."""

import asyncio
from contextlib import aclosing
from typing import Any

from depute.cli.facts import limits_in_force, say_facts
from depute.cli.terminal import say, say_json, warn
from depute.core.text import well_formed
from depute.runtime.blueprint import Blueprint, draw_up
from depute.runtime.connecting import connected
from depute.runtime.options import Options
from depute.runtime.order import Order
from depute.runtime.services import Services
from depute.runtime.setup import load_setup
from depute.runtime.station import Station
from depute.runtime.tree import new_agent_id


def show_agent(name: str, options: Options, *, as_json: bool) -> None:
    services = Services(load_setup(options))
    order = Order(agent=name, model=options.get("model"), effort=options.get("effort"))
    agent_id = new_agent_id()

    async def draw_up_with_servers() -> Blueprint:
        async with aclosing(services):
            drawn = await draw_up(order, Station(agent_id=agent_id, top_id=agent_id), services)
            async with connected(drawn, services, asyncio.Future()) as blueprint:
                return blueprint

    blueprint = asyncio.run(draw_up_with_servers())
    system, tools = blueprint.preamble.system, blueprint.preamble.tools
    facts = _agent_facts(blueprint)
    notices = [*blueprint.notices, *filter(None, [blueprint.refusal])]
    if as_json:
        say_json(facts | {"tool_specs": tools, "notices": notices, "prompt": system})
        return
    say_facts(facts)
    say(f"\n{system}")
    for notice in notices:
        warn(notice)


def _agent_facts(blueprint: Blueprint) -> dict[str, Any]:
    definition, access = blueprint.definition, blueprint.access
    assert definition
    return {
        "name": definition.name,
        "description": blueprint.agent.description,
        "scope": definition.scope,
        "format": definition.format,
        "path": definition.path and well_formed(str(definition.path)),
        "model": blueprint.model_name,
        "effort": blueprint.order.effort,
        "tools": [spec.name for spec in blueprint.preamble.tools],
        "limited_to": [str(placed.rule) for only in access.only for placed in only],
        "memory": blueprint.policy.terms.memory and well_formed(str(blueprint.policy.terms.memory)),
        "hooks": [f"{hook.event} in {hook.place}" for hook in blueprint.hooks.all],
        "read_only": access.read_only,
        "permission_mode": access.mode,
        "isolation": "worktree" if blueprint.site.copies else None,
        "sandbox": blueprint.sandbox and blueprint.sandbox.summary,
        "limits": limits_in_force(blueprint.limits, blueprint.agent.max_budget_usd),
    }
