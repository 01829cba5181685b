"""The agents that a parent is told of."""

from collections.abc import Callable

from msgspec import Struct

from depute.core.text import estimate_tokens, how_many_more
from depute.definitions.listing import list_within
from depute.definitions.roster import Roster
from depute.delegation.directory import FORK
from depute.permissions.policy import Policy
from depute.runtime.setup import Setup

_FORK_LINE = f"- {FORK}: A copy of you, which has this whole conversation."
_MORE = "{} Find them with SearchAgents."


class Offer(Struct, frozen=True, kw_only=True):
    text: str
    names: tuple[str, ...]
    """All that it may start, listed or not."""
    needs_search: bool
    includes: Callable[[str], bool]
    fork_refusal: str | None


def make_offer(roster: Roster, policy: Policy, setup: Setup, task: str, *, is_fork: bool) -> Offer:
    """Blocks."""

    def includes(name: str) -> bool:
        return policy.on_agent(name).verdict != "deny"

    names = tuple(agent.name for agent in roster.active if includes(agent.name))
    fork_refusal = "A fork cannot fork again." if is_fork else None
    if setup.switch("CLAUDE_CODE_FORK_SUBAGENT") is False:
        fork_refusal = "CLAUDE_CODE_FORK_SUBAGENT has switched forks off."
    longest_end = f"\n{_FORK_LINE}\n{_MORE.format(how_many_more(len(names)))}"
    room = setup.settings.limits.listing_tokens - estimate_tokens(longest_end)
    listing = list_within(roster, includes, task, max(0, room - 2))
    lines = [listing.text]
    if includes(FORK) and not fork_refusal and FORK not in names:
        lines.append(_FORK_LINE)
    if listing.left_out:
        lines.append(_MORE.format(how_many_more(listing.left_out)))
    return Offer(
        text="\n".join(filter(None, lines)),
        names=names,
        needs_search=bool(listing.left_out),
        includes=includes,
        fork_refusal=fork_refusal,
    )
