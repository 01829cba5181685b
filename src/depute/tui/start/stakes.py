"""What trusting a folder would switch on. It is read as an untrusted folder is, and nothing is started."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute.context.rendering import has_commands
from depute.core.agent import MODES, Agent
from depute.core.errors import UsageError
from depute.core.json_text import JsonFile
from depute.core.layers import Layer
from depute.core.text import clip_middle, first_few
from depute.hooks.reading import HookReader
from depute.mcp.files import servers_in
from depute.plugins.loading import load_plugins
from depute.runtime.setup import Setup
from depute.settings.config import load_settings

_LONGEST = 2000
_NAMED = 10


class Stakes(Struct, frozen=True):
    lines: list[str]
    """What runs comes first."""
    has_guard: bool
    """A run would refuse to begin without trust, unless it is told to go without the project's hooks."""


def stakes_of(setup: Setup) -> Stakes:
    """Blocks."""
    places, layers = setup.project, [each for each in setup.claude.layers if not each.trusted]
    plugins = load_plugins(places, [] if setup.options.get("bare") else setup.claude.layers, ())
    vetted = setup.vetter.vet_files(layers, replace(plugins, plugins=[]), places.root, trusted=False)
    lines = [
        *(line for layer in layers if setup.vetter.runs_the_projects for line in _hooks(layer)),
        *_servers(setup),
        *(f"Plugins: {each}" for each in plugins.left_out),
        *(line for layer in layers for line in _grants(layer, setup.claude.left_out)),
        *(f"Setting: {each}" for each in load_settings(places, trusted=False)[1]),
        *_agents(setup),
        *_skills(setup),
    ]
    short = (clip_middle(" ".join(line.split()), _LONGEST) for line in lines)
    return Stakes(list(dict.fromkeys(short)), vetted.refusal is not None)


def _hooks(layer: Layer) -> Iterator[str]:
    if written := layer.values.get("hooks"):
        reading = HookReader(layer.place_of, layer.anchor).read(written)
        yield from (f"Hook on {hook.event}: {hook.handler}" for hook in reading.hooks.all)
        yield from (f"Hook that cannot be used: {each.message}" for each in reading.skipped)


def _servers(setup: Setup) -> Iterator[str]:
    for path in (folder / ".mcp.json" for folder in setup.project.project_dirs):
        if left_out := next((each for each in setup.servers.left_out if each.endswith(str(path))), None):
            try:
                servers = {} if path.is_symlink() else servers_in(JsonFile.read(path)).values
            except (UsageError, ValueError):
                servers = {}
            yield from [f"MCP server {name}: {_launch(each)}" for name, each in servers.items()] or [left_out]


def _launch(server: Any) -> str:
    match server:
        case {"command": str(command), "args": list(arguments), **rest} if not rest.keys() - {"type"}:
            return " ".join(map(str, [command, *arguments]))
    return _written(server)


def _grants(layer: Layer, left_out: list[str]) -> Iterator[str]:
    values = layer.values | (layer.values.get("permissions") or {})
    for key, value in values.items():
        if f"{key} in {layer.source}" in left_out:
            title = {"allow": "Allowed without asking", "env": "Variables"}.get(key, f"Setting {key}")
            yield f"{title}: {_written(value)}"


def _written(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _agents(setup: Setup) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for each in setup.roster.definitions:
        wishes = _wishes(each.agent, setup) if each.agent and each.state == "active" else []
        if any(problem.rule == "outside-link" for problem in each.problems):
            wishes = ["a link out of the project"]
        for wish in wishes if each.scope == "project" else ():
            names.setdefault(wish, []).append(each.name)
    return (f"Agents with {wish}: {first_few(agents, _NAMED)}" for wish, agents in names.items())


def _wishes(agent: Agent, setup: Setup) -> list[str]:
    wishes = {
        "hooks": agent.hooks and setup.vetter.runs_the_projects,
        "MCP servers": not all(isinstance(each, str) for each in agent.mcp_servers),
        "a looser mode": MODES.index(agent.permission_mode or "default") > MODES.index("default"),
        "memory": agent.memory,
        "a provider of their own": ":" in (agent.model or "") or agent.model == "local",
        "more turns": (agent.max_turns or 0) > setup.subagent_turns,
    }
    return [wish for wish, is_made in wishes.items() if is_made]


def _skills(setup: Setup) -> Iterator[str]:
    names = [
        each.name
        for each in setup.shelf.skills
        if not each.origin.trusted and (has_commands(each) or each.hooks.hooks.all or each.rules.allow)
    ]
    if names:
        yield f"Skills that run commands or allow calls: {first_few(names, _NAMED)}"
