"""What the sandbox is told about a command, and running one that belongs to no agent."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from depute.core.shell import Command, CommandResult
from depute.permissions.policy import Policy
from depute.runtime.services import Services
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
