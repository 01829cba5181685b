"""What the sandbox is told about a command, and running one that belongs to no agent."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import aclosing
from pathlib import Path

from depute.core.rules import READING_TOOLS, PlacedRule
from depute.core.shell import Command, CommandResult
from depute.permissions.paths import PathRule
from depute.permissions.policy import Policy
from depute.runtime.services import Services
from depute.runtime.setup import Setup
from depute.workspace.sandbox import Sandbox
from depute.workspace.sandbox.confinement import Confinement, Isolation
from depute.workspace.shell import AgentShell


def confinement_under(
    policy: Callable[[], Policy], isolation: Isolation | None, services: Services
) -> Confinement:
    """`policy` is asked again for each command, since a skill can change it."""
    setup, terms = services.setup, policy().terms
    return Confinement(
        root=terms.places.root,
        cwd=terms.places.cwd,
        extra_dirs=terms.places.extra_dirs,
        owned=terms.owned,
        isolation=isolation,
        read_only=terms.read_only,
        tmp=terms.tmp,
        outputs=terms.outputs,
        handover=terms.handover,
        private=tuple(dict.fromkeys((*setup.places.private, setup.project.state))),
        denied=lambda: policy().unreadable_paths(),
        unwritable=lambda: policy().unwritable_paths(),
        key_variables=services.key_variables,
        environ=setup.environ,
        settings=setup.settings.sandbox,
        readable=terms.readable,
        denied_patterns=policy().unreadable_patterns(),
        bypass=terms.bypasses,
        programs=tuple(plugin.programs for plugin in setup.plugins if plugin.programs),
    )


async def run_alone(command: Command, sandbox: Sandbox, confinement: Confinement) -> CommandResult:
    """In a shell that goes with it. Raises `ToolError` for one that cannot be started."""
    async with aclosing(AgentShell(sandbox, confinement, asyncio.Semaphore())) as shell:
        return await shell.run(command)


def unreadable_rules(setup: Setup, also: Iterable[PlacedRule] = ()) -> list[PathRule]:
    """Of the restrictions that bind every agent, and of `also`. Blocks."""
    placed = (*setup.rules.deny, *setup.rules.ask, *also)
    on_paths = (each for each in placed if each.rule.specifier and each.rule.tool in READING_TOOLS)
    return [PathRule(each, setup.places, restricts=True) for each in on_paths]


def is_unreadable(setup: Setup, also: Iterable[PlacedRule] = ()) -> Callable[[Path], bool]:
    """Blocks."""
    rules = unreadable_rules(setup, also)
    return lambda path: any(rule.covers(path) for rule in rules)
