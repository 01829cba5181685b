"""The output of `depute agents list` and `depute agents search`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from depute.cli.terminal import say, say_json, warn, width
from depute.core.rules import parse_rule
from depute.core.text import one_line, well_formed
from depute.definitions.definition import Definition
from depute.definitions.roster import Roster
from depute.views.columns import filled

_MAX_NAME_COLUMN = 32


def show(definitions: list[Definition], *, everything: bool, as_json: bool) -> None:
    listed = [each for each in definitions if everything or each.state == "active"]
    if as_json:
        say_json([_as_json(each) for each in listed])
    else:
        say("\n".join(_table(listed, everything=everything)))
    counts = Counter(each.state for each in definitions if each.state != "active")
    if counts and not everything:
        left_out = " and ".join(f"{count} {state}" for state, count in counts.items())
        warn(f"Not listed: {left_out}. `depute agents list --all` says why.")


def show_matches(roster: Roster, query: str, *, limit: int, as_json: bool) -> None:
    matches = [roster.find(each.name) for each in roster.index.search(query, limit)]
    if matches or as_json:
        show(matches, everything=False, as_json=as_json)
    if not matches:
        warn(f"No agent matches {one_line(query, 80)!r}. `depute agents list` shows them all.")


def _as_json(definition: Definition) -> dict[str, Any]:
    agent = definition.agent
    # A rejected file has no tools, and null would say that it has them all.
    tools = () if agent is None else agent.tools
    return {
        "name": definition.name,
        "description": agent and agent.description,
        "tools": tools,
        "resolved_tools": tools and list(dict.fromkeys(str(parse_rule(str(each))) for each in tools)),
        "model": agent and agent.model,
        "path": definition.path and well_formed(str(definition.path)),
        "scope": definition.scope,
        "format": definition.format,
        "state": definition.state,
        "shadowed_by": definition.shadowed_by and well_formed(definition.shadowed_by),
        "problems": definition.problems,
    }


def _table(definitions: list[Definition], *, everything: bool) -> Iterator[str]:
    column = min(_MAX_NAME_COLUMN, max((len(each.name) for each in definitions), default=0))
    has_others = any(each.format != "claude" for each in definitions)
    room = width()
    for each in definitions:
        start = f"{one_line(each.name, 256):{column}}  {each.scope:8}  "
        start += f"{each.format:8}  " if has_others else ""
        about = each.agent.description if each.agent and each.state == "active" else each.state
        yield filled(start, about, room)
        if each.shadowed_by:
            yield f"    {each.source} is hidden by {each.shadowed_by}"
        for problem in each.problems if everything else ():
            yield f"    {problem.severity}: {each.describe(problem)}"
