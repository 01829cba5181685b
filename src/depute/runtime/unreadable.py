"""What Read rules keep from models, for code that handles files outside any agent's gate. It blocks."""

from collections.abc import Callable, Iterable
from pathlib import Path

from depute.core.agent import Agent
from depute.core.rules import READING_TOOLS
from depute.permissions.paths import PathRule
from depute.runtime.access import rules_of
from depute.runtime.setup import Setup


def unreadable_rules(setup: Setup, agents: Iterable[Agent | str] = ()) -> list[PathRule]:
    """Those that bind every agent, and these agents' own."""
    placed = [*setup.rules.deny, *setup.rules.ask]
    for given in agents:
        agent = setup.roster.find_for_caller(given).agent if isinstance(given, str) else given
        assert agent
        placed += rules_of(agent, setup, agent.disallowed_tools, restricts=True)
    on_paths = (each for each in placed if each.rule.specifier and each.rule.tool in READING_TOOLS)
    return [PathRule(each, setup.places, restricts=True) for each in on_paths]


def is_unreadable(setup: Setup, agents: Iterable[Agent | str] = ()) -> Callable[[Path], bool]:
    rules = unreadable_rules(setup, agents)
    return lambda path: any(rule.covers(path) for rule in rules)
