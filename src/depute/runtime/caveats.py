"""What the user must hear before an agent runs, and what must keep it from running."""

from collections.abc import Iterator
from typing import Any

from depute.core.agent import Agent, mentions_guard
from depute.definitions.definition import Definition
from depute.permissions.policy import Policy
from depute.runtime.access import AgentAccess
from depute.runtime.setup import Setup
from depute.workspace.git import Git
from depute.workspace.sandbox import Sandbox


def refusal(agent: Agent, access: AgentAccess, setup: Setup) -> str | None:
    """An agent does not run without a safeguard that its user relies on."""
    if agent.isolation and not access.read_only:
        return (
            f"{agent.name} asks for `isolation: worktree`, which depute cannot set up yet, so it will "
            "not edit your working tree. Remove the field, or make it read-only with --permission-mode plan."
        )
    for source, hooks in _hooks(agent, setup).items():
        if mentions_guard(hooks):
            return (
                f"{source} has a PreToolUse hook, and depute does not run hooks yet. "
                "To run without that guard, pass --no-hooks."
            )
    return None


def of_definition(definition: Definition, setup: Setup) -> Iterator[str]:
    yield from (definition.describe(each) for each in definition.problems if each.severity == "warning")
    yield from (f"{definition.source} hides {each.source}." for each in setup.roster.hidden_by(definition))


def of_unapplied_fields(agent: Agent, setup: Setup) -> Iterator[str]:
    fields = {
        "skills": agent.skills,
        "mcpServers": agent.mcp_servers,
        "memory": agent.memory,
        "isolation": agent.isolation,
    }
    if names := [name for name, value in fields.items() if value]:
        yield f"{agent.name} sets {', '.join(names)}, which depute does not apply yet."
    yield from (f"{source} has hooks, which depute does not run yet." for source in _hooks(agent, setup))


def of_sandbox(sandbox: Sandbox, policy: Policy, setup: Setup) -> Iterator[str]:
    """Blocks, to ask git."""
    terms, root = policy.terms, setup.places.root
    if not terms.sandboxed:
        yield " ".join(("No sandbox is in force, so every command needs approval.", *sandbox.advice))
    elif terms.mode == "auto" and not (terms.read_only or terms.guards_paths):
        why = f"{sandbox.backend} cannot keep a writer from protected paths"
        yield " ".join((f"Commands that may write need approval, because {why}.", *sandbox.advice))
    tracked = Git(root, setup.environ).tracked(["."]) if policy.unreadable else None
    for name in tracked or ():
        if any(rule.covers(f"{root}/{name}") for rule in policy.unreadable):
            yield f"{name} is denied, but git tracks it, so a command can still print it with `git show`."
            break


def _hooks(agent: Agent, setup: Setup) -> dict[str, Any]:
    """Each set of hooks that will not run and that the user has not waived, by where it is."""
    if setup.options.get("no_hooks") or setup.options.get("bare"):
        return {}
    return setup.claude.hooks | ({f"Agent {agent.name!r}": agent.hooks} if agent.hooks else {})
