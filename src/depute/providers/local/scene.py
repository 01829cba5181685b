"""What the model is shown for one request, and what it may do: work alone, or hand the task over."""

from dataclasses import dataclass

from depute.core.model import Request
from depute.core.text import estimate_tokens
from depute.providers.local import handover, prompt
from depute.providers.local.evidence import Evidence, gather
from depute.providers.local.evidence.exchange import Exchange
from depute.providers.local.handover import AGENT, DELEGATION_TOOLS, Team
from depute.providers.local.toolbox import Tool, present, worth_showing


@dataclass(frozen=True)
class Scene:
    system: str
    tools: list[Tool]
    """Those that are described. They seldom change, since a saved state covers them."""
    callable_tools: list[Tool]
    evidence: Evidence


def set_scene(request: Request, window: int) -> Scene:
    asked = "\n".join(message.text for message in request.messages if message.role == "user")
    tools = [present(spec) for spec in worth_showing(request.tools, asked)]
    team = Team.of(request.system) if any(tool.name == AGENT for tool in tools) else None
    if not team:
        return _alone(request, request.system, tools, window)

    own_tools = [tool for tool in tools if tool.name not in DELEGATION_TOOLS]
    exchange = Exchange.latest(request.messages)
    named = team.named_in(exchange.task)
    leads = not own_tools or (team.is_told_to_delegate and not handover.is_done_alone(exchange.task))
    if team.names and (named or leads) and not handover.has_begun_alone(exchange):
        return _handing_over(request, exchange, team, named)
    return _alone(request, team.system_without, own_tools, window)


def _alone(request: Request, system: str, tools: list[Tool], window: int) -> Scene:
    known = frozenset(tool.name for tool in tools if tool.is_ours)
    # The runtime counts look-ups at their full size, and they must not bring on a compaction.
    room = (window - estimate_tokens(request.system)) // 3 if request.may_call_tools else 0
    evidence = gather(request.messages, known, room, system)
    return Scene(
        system, tools, tools if request.may_call_tools and not evidence.must_answer else [], evidence
    )


def _handing_over(request: Request, exchange: Exchange, team: Team, named: tuple[str, ...]) -> Scene:
    task = handover.brief(exchange.task, named)
    choices = named or team.names
    evidence = handover.hand_over(
        exchange,
        insist=bool(named) or handover.needs_the_project(task),
        to_the_searcher=handover.is_for_the_searcher(task, choices),
    )
    may_call = request.may_call_tools and not exchange.later
    return Scene(
        prompt.lasting_part(request.system),  # the folder and its git status are for the child to read
        [handover.agent_tool(team.names, task)],
        [handover.agent_tool(choices, task)] if may_call else [],
        evidence,
    )
