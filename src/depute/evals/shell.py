"""A case's own commands, which can write only in its copy and have no network."""

from pathlib import Path

from msgspec import Struct

from depute.core.errors import UsageError
from depute.core.shell import Command as ShellCommand
from depute.core.shell import CommandResult
from depute.evals.start import Command
from depute.permissions.covered import covered_by
from depute.runtime.confining import run_alone
from depute.runtime.setup import Setup
from depute.runtime.unreadable import unreadable_rules
from depute.workspace.git_program import committer
from depute.workspace.sandbox import Sandbox
from depute.workspace.sandbox.confinement import Confinement

_OUTPUT_BYTES = 2000
COMMITTER = committer(time=1_700_000_000)
"""With one author and one date, a case's commits always have the same hashes."""


class CaseShell(Struct, frozen=True, kw_only=True):
    setup: Setup
    sandbox: Sandbox
    key_variables: frozenset[str]
    copy: Path
    state: Path
    trusted: bool

    def check_may_run(self) -> None:
        if self.sandbox.backend == "none" and not self.trusted:
            raise UsageError(
                "No sandbox is in force, so `setup` and `command` run only in a folder that you trust. "
                "See `depute doctor` and `depute trust`."
            )

    async def run(self, command: Command) -> CommandResult:
        """Raises `ToolError` for one that cannot be started."""
        self.check_may_run()
        setup = self.setup
        confinement = Confinement(
            root=self.copy,
            cwd=self.copy,
            extra_dirs=(),
            read_only=False,
            tmp=self.copy.with_name("tmp"),
            outputs=self.state / "outputs",
            handover=self.state / "outputs",
            private=(self.state, setup.places.state, setup.places.config),
            denied=self._denied,
            unwritable=tuple,
            key_variables=self.key_variables,
            environ={**setup.environ, **COMMITTER},
            settings=setup.settings.sandbox,
        )
        wanted = ShellCommand(text=command.run, timeout=command.timeout, output_limit=_OUTPUT_BYTES)
        return await run_alone(wanted, self.sandbox, confinement)

    def _denied(self) -> list[Path]:
        paths = set(covered_by(unreadable_rules(self.setup)))
        return sorted(path for path in paths if not path.is_relative_to(self.copy.parent))


def complaint(command: Command, result: CommandResult) -> str | None:
    """None when the command ended as it should."""
    if result.exit_code == command.exit:
        return None
    if result.exit_code is None:
        ending = f"it was ended after {command.timeout:g} s, which its `timeout` can raise"
    else:
        ending = f"it exited with {result.exit_code}, not {command.exit}"
    return f"{ending}\n{result.output}".strip()
