"""Which agent a caller asked for, and that wish in the form that a journal keeps."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.core.events import Commission, Role
from depute.core.model import Effort, Model
from depute.core.text import well_formed
from depute.definitions.definition import Definition
from depute.providers.choosing import choice
from depute.providers.registry import Choice
from depute.runtime.variables import SEARCHERS

ON_DELEGATING = (
    "Hand a task to an agent whose description fits it, and hand over wide searches and work that splits "
    "into independent parts; do small things yourself. Start any agent that the user names, as in "
    "@agent-NAME. "
)
MAIN = Agent(
    name="main",
    prompt=(
        "You work on a software project for its user. Do what they ask, and no more. Read code before you "
        f"change it, and check a change by running it. {ON_DELEGATING}End with a short answer that is "
        "complete in itself, with `path:line` for claims about code. Say what failed or is unchecked."
    ),
)

_DEFAULTS = asdict(Agent(name=""))


@lru_cache(maxsize=64)
def _shared(definition: bytes) -> dict[str, Any]:
    """A run keeps each agent's definition to its end, and most have the same one."""
    return msgspec.json.decode(definition, type=dict[str, Any])


class Order(Struct, frozen=True, kw_only=True):
    agent: Agent | Definition | str
    role: Role = "top"
    scope: str | None = None
    """Where an `Agent` was first found, which decides whether it is trusted."""
    output: Any = None
    model: str | Choice | Model | None = None
    """A `Choice` is settled, and a name is yet to be resolved."""
    effort: Effort | None = None
    read_only: bool = False
    """The caller forbids changes, whatever the agent's file says."""
    isolated: bool = False
    """The caller asks for a copy of the project, whatever the agent's file says."""
    worktree: str | None = None
    """The id of a copy that it shares with other top agents."""
    owns: Sequence[str] | None = None
    is_sited: bool = False
    """`isolated` now says whether it has a copy, and `owns` is in the form of `Site.owns`."""

    @property
    def is_a_searcher(self) -> bool:
        """These built-in agents need no git status, and `CLAUDE_CODE_SUBAGENT_MODEL` does not move them."""
        return self.scope == "built-in" and isinstance(self.agent, Agent) and self.agent.name in SEARCHERS

    @property
    def initial_prompt(self) -> str | None:
        agent = self.agent.agent if isinstance(self.agent, Definition) else self.agent
        return agent.initial_prompt if isinstance(agent, Agent) else None

    def commission(self, schema: dict[str, Any] | None) -> Commission:
        """For an order that a blueprint has settled."""
        agent, model = self.agent, self.model
        assert isinstance(agent, Agent)
        functions = tuple(each.__name__ for each in agent.tools or () if callable(each))
        storable = replace(
            agent,
            prompt=well_formed(agent.prompt),
            description="",
            tools=agent.tools and [each for each in agent.tools if isinstance(each, str)],
        )
        given = {name: value for name, value in asdict(storable).items() if value != _DEFAULTS[name]}
        return Commission(
            role=self.role,
            definition=_shared(msgspec.json.encode(given, enc_hook=repr)),
            scope=self.scope,
            functions=functions,
            model=(model.provider, model.model) if isinstance(model, Choice) else None,
            effort=self.effort,
            schema=schema,
            has_copy=self.isolated,
            worktree=self.worktree,
            owns=None if self.owns is None else tuple(self.owns),
        )

    @classmethod
    def restored(cls, commission: Commission) -> "Order":
        """Without its functions, which a journal cannot hold."""
        return cls(
            agent=Agent(**commission.definition),
            role=commission.role,
            scope=commission.scope,
            output=commission.schema,
            model=commission.model and choice(*commission.model),
            effort=commission.effort,
            isolated=commission.has_copy,
            worktree=commission.worktree,
            owns=commission.owns,
            is_sited=True,
        )

    def with_functions(self, names: Sequence[str], among: Sequence[Agent]) -> "Order":
        """Takes them from the agent of the same name. Raises `UsageError`."""
        agent = self.agent
        assert isinstance(agent, Agent)
        tools = (tool for each in among if each.name == agent.name for tool in each.tools or ())
        functions = {tool.__name__: tool for tool in tools if callable(tool)}
        if missing := [name for name in names if name not in functions]:
            raise UsageError(
                f"{agent.name} has Python functions as tools: {', '.join(missing)}. To take it up, "
                "give it again, as in depute.Runtime(resume=ID, agents=[agent])."
            )
        return replace(
            self, agent=replace(agent, tools=[*(agent.tools or ()), *map(functions.__getitem__, names)])
        )
