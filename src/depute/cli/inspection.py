"""The output of `depute agents show` and `depute doctor`."""

import asyncio
import shutil
import sys
from contextlib import aclosing
from pathlib import Path
from typing import Any

from depute.cli.terminal import say, say_fields, say_json, warn
from depute.core.settings import Limits
from depute.core.text import well_formed
from depute.core.version import VERSION
from depute.providers.local import missing_packages
from depute.runtime.blueprint import Blueprint, draw_up
from depute.runtime.connecting import connected
from depute.runtime.options import Options
from depute.runtime.order import Order
from depute.runtime.redaction import redact
from depute.runtime.services import Services
from depute.runtime.setup import load_setup
from depute.runtime.station import Station
from depute.runtime.tree import new_agent_id
from depute.settings.config import user_file
from depute.tracing.settings import describe_tracing
from depute.workspace.sandbox import Sandbox
from depute.workspace.search import find_ripgrep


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
    _say_facts(facts)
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
        "limits": _limits(blueprint.limits, blueprint.agent.max_budget_usd),
    }


def show_doctor(options: Options, *, as_json: bool) -> None:
    services = Services(setup := load_setup(options))

    async def try_out() -> tuple[Sandbox, dict[Path, str], str | None]:
        return await services.sandbox(), await services.undo_obstacles(), await services.why_not_unattended()

    sandbox, no_undo, not_auto = asyncio.run(try_out())
    mode = options.get("permission_mode") or setup.claude.mode
    model = services.providers.main(
        flag if isinstance(flag := options.get("model"), str) else None, setup.claude.model
    )
    own_files = (user_file(setup.places), setup.places.root / ".depute.toml")
    programs = {
        "git": shutil.which("git"),
        "ripgrep": find_ripgrep(setup.environ),
        "bubblewrap": shutil.which("bwrap"),
    }
    has_local = not missing_packages()
    advice = {
        "Install ripgrep for faster searches.": not programs["ripgrep"],
        "Install git, so that agents know the repository's state.": not programs["git"],
        'The embedded model needs `pip install ".[local]"`, in a clone of depute.': model.provider == "local"
        and not has_local,
    }
    rules = {"deny": setup.rules.deny, "ask": setup.rules.ask, "allow": setup.rules.allow}
    facts = {
        "version": f"{VERSION}, on Python {sys.version.split()[0]}",
        "model": model.name,
        "keys": sorted(name for name in services.providers.key_variables if setup.environ.get(name)),
        "sandbox": sandbox.backend,
        "sandbox_summary": sandbox.summary,
        "programs": {name: path or "not found" for name, path in programs.items()},
        "project": well_formed(str(setup.places.root)),
        "trusted": setup.trusted,
        "settings": [
            *(str(path) for path in own_files if path.exists()),
            *(layer.source for layer in setup.claude.layers),
        ],
        "not_applied": setup.claude.ignored,
        "permission_mode": mode or "default",
        "mode_of_run": mode or ("default" if not_auto else "auto"),
        "undo": not no_undo,
        "rules": [f"{kind} {placed}" for kind, each in rules.items() for placed in each],
        "hooks": [f"{hook.event} in {hook.place}" for hook in setup.hooks.hooks.all],
        "servers": [f"{name}: {config.summary}" for name, config in setup.servers.configs.items()],
        "plugins": [f"{plugin.name} in {well_formed(str(plugin.root))}" for plugin in setup.plugins],
        "skills": [skill.name for skill in setup.shelf.skills],
        "limits": _limits(setup.settings.limits, None),
        "tracing": redact(describe_tracing(setup.claude.env)),
        "journals": str(services.run.folder.parent),
        "advice": [
            *sandbox.advice,
            *[f"`depute run` cannot default to auto, because {not_auto}."] * bool(not_auto and not mode),
            *model.warnings,
            *setup.notices,
            *setup.hooks.notices,
            *filter(None, [setup.hooks.refusal]),
            *setup.shelf.faults,
            *(text for text, due in advice.items() if due),
        ],
    }
    if as_json:
        say_json(facts)
    else:
        _say_facts(facts)


def _limits(limits: Limits, own_budget: float | None) -> dict[str, float | None]:
    return {
        "max_turns": limits.max_turns,
        "max_budget_usd": min(own_budget or limits.max_budget_usd, limits.max_budget_usd),
        "max_tokens": limits.max_tokens,
        "timeout": limits.timeout,
    }


def _say_facts(facts: dict[str, Any]) -> None:
    say_fields(
        [
            (name.replace("_", " "), _in_words(value))
            for name, value in facts.items()
            if value not in (None, [])
        ]
    )


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{name} {each}" for name, each in value.items() if each is not None)
    if isinstance(value, list):
        return ("\n" if any(" " in each or "/" in each for each in value) else ", ").join(value)
    return str(value)
