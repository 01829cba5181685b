"""A plugin's agents, under names that begin with its own."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.plugin import Plugin
from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.core.text import printable
from depute.definitions.definition import Definition, Problem
from depute.definitions.tree import Tree


class PluginAgents:
    def __init__(self, plugin: Plugin, limits: Limits = DEFAULT_LIMITS) -> None:
        self._trees = [
            Tree(path, "plugin", plugin.root, partial(_adopt, plugin, path), limits) for path in plugin.agents
        ]

    def load(self) -> list[Definition]:
        """A file that the manifest names both alone and by its folder comes once."""
        return list({each.path: each for tree in self._trees for each in tree.load()}.values())


def _adopt(plugin: Plugin, top: Path, definition: Definition) -> Definition:
    assert definition.path
    subfolders = map(printable, definition.path.relative_to(top).parent.parts)
    name = ":".join((plugin.name, *subfolders, definition.name))
    agent = definition.agent and replace(expanded(definition.agent, plugin), name=name)
    return replace(definition, name=name, agent=agent, problems=tuple(map(_in_plugin, definition.problems)))


def expanded(agent: Agent, plugin: Plugin) -> Agent:
    """With the plugin's variables filled in."""
    expand = partial(plugin.expand, secrets=False)
    tools = agent.tools and tuple(expand(str(each)) for each in agent.tools)
    return replace(agent, prompt=expand(agent.prompt), tools=tools)


def _in_plugin(problem: Problem) -> Problem:
    """Claude Code asks less of a plugin's agent than of any other."""
    if problem.rule == "no-name":
        return replace(problem, severity="info")
    return problem.outside_claude_code()
