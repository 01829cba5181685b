"""What a program can set for one agent that it starts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from depute.core.agent import Agent
from depute.core.errors import UsageError, did_you_mean
from depute.core.model import Effort, Model
from depute.runtime.order import Order
from depute.runtime.setup import check_choice

if TYPE_CHECKING:
    from depute.runtime.worktree import Worktree


class Terms(TypedDict, total=False):
    key: str | None
    """Makes it a step of a workflow. When the run is resumed, the same key and task find the same agent."""
    output: Any
    """A type or a JSON Schema for the report."""
    model: str | Model | None
    """Beats the agent's own, as does `effort`."""
    effort: Effort | None
    read_only: bool
    """Forbids changes, whatever its file says."""
    isolation: "Literal['worktree'] | Worktree | None"
    """Gives it a copy of the project: its own, or one that it shares."""
    owns: Sequence[str] | None
    """The only paths that it may change."""
    repository: str | None
    """On a cluster, a git URL and perhaps `#REF`, to work on in place of the project."""


def order_for(agent: Agent | str, terms: Terms) -> Order:
    """Raises `UsageError`."""
    for name in terms.keys() - Terms.__annotations__:
        raise UsageError(f"There is no option {name!r}.{did_you_mean(name, Terms.__annotations__)}")
    if terms.get("repository") is not None:
        raise UsageError(
            "Only a cluster's workers fetch a `repository`. Clone it, and give its folder as `cwd`."
        )
    isolation = terms.get("isolation")
    return Order(
        agent=agent,
        output=terms.get("output"),
        model=terms.get("model"),
        effort=terms.get("effort"),
        read_only=terms.get("read_only", False),
        isolated=isolation == "worktree",
        worktree=_worktree_in(isolation),
        owns=terms.get("owns"),
    )


def _worktree_in(isolation: Any) -> str | None:
    """Raises `UsageError`. Most runs have none, and need not load what makes one."""
    if not isinstance(isolation, str | None):
        from depute.runtime.worktree import Worktree

        if isinstance(isolation, Worktree):
            return isolation.id
    check_choice("isolation", isolation, ["worktree"])
    return None
