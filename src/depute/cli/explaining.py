"""`depute doctor --explain`: what would become of a call, and why. It runs no hook and starts no server."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import aclosing, suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from depute.cli.terminal import say, say_fields, say_json, warn
from depute.core import tools
from depute.core.errors import UsageError, did_you_mean
from depute.core.rules import DELEGATING_TOOLS, EDITING_TOOLS, KNOWN_TOOLS, READING_TOOLS, Rule, parse_rule
from depute.core.text import well_formed
from depute.permissions.decision import Decision, strictest
from depute.runtime.blueprint import Blueprint, draw_up
from depute.runtime.options import Options
from depute.runtime.order import MAIN, Order
from depute.runtime.services import Services
from depute.runtime.setup import Setup, load_setup
from depute.runtime.station import Station
from depute.runtime.tree import new_agent_id
from depute.tools import BUILT_IN

Call = tuple[dict[str, Any], tools.Access]

# What a bare name is taken for: a call that no narrow rule is likely to cover.
_ANY_PATH, _ANY_COMMAND, _ANY_HOST = "any-file", "any-command", "any-host.invalid"


class Explanation(Struct, frozen=True, kw_only=True):
    call: str
    agent: str
    mode: str
    has_tool: bool
    verdict: str
    reason: str
    grant: str | None
    hooks: list[str]
    notes: list[str]


def show_explanations(calls: Sequence[str], agent: str | None, options: Options, *, as_json: bool) -> None:
    rules = [_parse(well_formed(each)) for each in calls]
    setup = load_setup(options if agent else {**options, "default_mode": "default"})
    blueprint = asyncio.run(_draw_up(agent, Services(setup)))
    explanations = [_explain(rule, blueprint, setup) for rule in rules]
    for notice in (*blueprint.notices, *filter(None, [blueprint.refusal])):
        warn(notice)
    if as_json:
        say_json(explanations)
        return
    for position, each in enumerate(explanations):
        say(("\n" if position else "") + each.call)
        say_fields(
            [
                ("  agent", f"{each.agent}, in the mode {each.mode}"),
                ("  verdict", each.verdict),
                ("  because", each.reason),
                ("  to allow", each.grant),
                ("  asked first", "\n".join(each.hooks)),
                ("  note", "\n".join(each.notes)),
            ]
        )


def _parse(text: str) -> Rule:
    try:
        rule = parse_rule(text)
    except ValueError as error:
        raise UsageError(f"--explain: {error}. Write, say, 'Bash(git push)'.") from None
    if rule.tool not in KNOWN_TOOLS and not re.fullmatch(r"mcp__[\w-]+__[\w-]+", rule.tool):
        hint = did_you_mean(rule.tool, KNOWN_TOOLS) or " Name an MCP tool as mcp__SERVER__TOOL."
        raise UsageError(f"--explain: there is no tool {rule.tool!r}.{hint}")
    return rule


async def _draw_up(agent: str | None, services: Services) -> Blueprint:
    setup, agent_id = services.setup, new_agent_id()
    order = Order(agent=agent) if agent else Order(agent=setup.claude.agent or MAIN, role="main")
    async with aclosing(services):
        return await draw_up(order, Station(agent_id=agent_id, top_id=agent_id), services)


def _explain(rule: Rule, blueprint: Blueprint, setup: Setup) -> Explanation:
    access, tool = blueprint.access, rule.tool
    calls = list(_calls(rule, setup))
    decision = strictest(blueprint.policy.decide(tool, *call) for call in calls)
    assert decision
    notes = []
    if lack := _why_lacking(tool, blueprint):
        why = decision.reason if decision.reason.startswith("the deny rule") else lack
        decision = Decision("deny", f"{blueprint.agent.name} has no tool {tool}: {why}")
    elif isinstance(calls[0][1], tools.UsesServer):
        reading = blueprint.policy.decide(tool, {}, tools.UsesServer(only_reads=True))
        if reading.verdict != decision.verdict:
            notes.append(f"If the server says that the tool only reads: {reading.verdict}.")
    if decision.verdict == "ask" and access.mode == "dontAsk":
        decision = replace(
            decision, verdict="deny", reason=f"{decision.reason}; dontAsk denies what would ask"
        )
    hooks = () if lack else blueprint.hooks.matching("PreToolUse", tool)
    return Explanation(
        call=str(rule),
        agent=blueprint.agent.name,
        mode=access.mode,
        has_tool=not lack,
        verdict=decision.verdict,
        reason=decision.reason,
        grant=decision.grant or None,
        hooks=[f"{hook}, if {hook.condition[0].rule}" if hook.condition else str(hook) for hook in hooks],
        notes=notes,
    )


def _why_lacking(tool: str, blueprint: Blueprint) -> str | None:
    access = blueprint.access
    if tool.startswith("mcp__") and not access.servers.provides(Rule(tool)):
        return "no such server is set up"
    if tool in access.built_in or (access.servers.provides(Rule(tool)) and access.servers.may_use(tool)):
        return None
    if tool not in (*BUILT_IN, *DELEGATING_TOOLS, "Skill") and "mcp" not in tool.lower():
        return "depute does not provide it"
    if tool in EDITING_TOOLS and access.read_only:
        return "it is read-only"
    return access.withheld.get(tool, "its `tools`, its `disallowedTools` or --tools leave it out")


def _calls(rule: Rule, setup: Setup) -> Iterator[Call]:
    """The call as a model would make it. An agent is judged again under its full name."""
    tool, text = rule.tool, rule.specifier or ""
    if tool == "Bash":
        yield {"command": text}, tools.Runs(text or _ANY_COMMAND)
    elif tool in READING_TOOLS + EDITING_TOOLS:
        kind = tools.Reads if tool in READING_TOOLS else tools.Writes
        yield {"file_path": text}, kind(text or _ANY_PATH)
    elif tool == "WebFetch":
        url = text if "://" in text else f"https://{text.removeprefix('domain:').strip() or _ANY_HOST}"
        yield {"url": url}, tools.Fetches(url)
    elif tool == "WebSearch":
        yield {"query": text}, tools.Searches()
    elif tool == "Agent":
        yield {"subagent_type": text}, tools.Delegates(text or None)
        with suppress(UsageError):
            yield {}, tools.Delegates(setup.roster.find(text).name if text else None)
    elif tool == "Skill":
        name, _, given = text.partition(" ")
        skill = setup.shelf.look_up(name) if name else None
        yield {"skill": name, "args": given}, skill.access() if skill else tools.Loads(name.removeprefix("/"))
    else:
        name, _, value = text.partition(":")
        yield {name: value}, tools.UsesServer(only_reads=False) if tool.startswith("mcp__") else tools.Calls()
