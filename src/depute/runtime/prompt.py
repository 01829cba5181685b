"""The system prompt. Users pay for each word of it on every turn, so it holds only what the agent needs."""

import datetime
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from depute.core.agent import Agent
from depute.core.model import ENVIRONMENT_HEADING
from depute.core.text import well_formed
from depute.permissions.terms import Terms
from depute.runtime.access import AgentAccess
from depute.runtime.order import ON_DELEGATING

AGENTS_HEADING = "# Agents that you can start\n"
SKILLS_HEADING = "# Skills that you can load\n"
GIT_HEADING = "# Git, when you started\n"


def system_prompt(
    agent: Agent,
    access: AgentAccess,
    terms: Terms,
    *,
    knowledge: Sequence[str],
    memory: str | None,
    agents: str | None,
    git_status: str | None,
    schema: dict[str, Any] | None,
    converses: bool,
) -> str:
    """What differs between runs comes last, so that a cache can keep the rest."""
    own = agent.prompt if "Agent" in access.built_in else agent.prompt.replace(ON_DELEGATING, "")
    sections = [own, *knowledge]
    if agents:
        sections.append(AGENTS_HEADING + agents)
    if schema is not None:
        compact = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        sections.append(f"# Report\nYour last message must be JSON alone, fitting this schema:\n{compact}")
    sections.append(memory or "")
    sections.append(ENVIRONMENT_HEADING + " ".join(_environment(agent, access, terms, converses=converses)))
    if git_status:
        sections.append(GIT_HEADING + git_status)
    return well_formed("\n\n".join(filter(None, sections)))


def _environment(agent: Agent, access: AgentAccess, terms: Terms, *, converses: bool) -> Iterator[str]:
    places = terms.places
    yield f"Working folder: {places.working_folder} ({sys.platform}, {datetime.date.today()})."
    if places.checkout:
        yield "It is a private copy of the project, in which any uncommitted changes were committed."
        yield "What you leave there is saved, committed or not."
    if terms.owned is not None:
        owned = ", ".join(map(places.show, terms.owned))
        yield f"Others work here too, so you can change only {owned}, and cannot commit."
    if places.extra_dirs:
        yield f"You may also use {', '.join(map(str, places.extra_dirs))}."
    if converses:
        yield "The user sees all that you write, and can answer."
        if "Agent" in access.built_in:
            yield "Agents run in the background unless `run_in_background` is false. To wait, end your turn."
    else:
        yield "Nobody can answer questions, and only your last message is handed back."
    for only in access.only:
        yield f"You are limited to {', '.join(str(placed.rule) for placed in only)}."
    if "Bash" in access.built_in:
        if access.read_only:
            yield "You are read-only: commands cannot change the project, but can write in $TMPDIR."
        if agent.network:
            yield "Your job needs the network, so set `network` on each command that uses it."
