"""Bash."""

import re
from collections.abc import Iterator

from msgspec import field

from depute.core.errors import ToolError
from depute.core.events import Effects
from depute.core.receipt import CommandRecord
from depute.core.shell import Command, CommandResult
from depute.core.tools import Action, Allowance, Output, Runs
from depute.core.workspace import Workspace
from depute.tools.parameters import BuiltIn, Natural, NonEmpty

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 600_000
MAX_COMMAND_CHARS = 100_000
HOW_TO_ALLOW_WRITES = (
    'To allow such writes, set `readOnly: false` in the agent, or `writable = ["NAME"]` in settings.'
)

_ROOM_FOR_NOTES = 500
_WRITE_REFUSED = re.compile("Read-only file system|Permission denied|Operation not permitted")
_OFFLINE = re.compile(
    r"(?i)network is unreachable|resolve host|name resolution|getaddrinfo|ENOTFOUND|EAI_AGAIN"
)


class Bash(BuiltIn):
    """Run a shell command. Each starts afresh in the working folder. `timeout` is in ms (default 120000).
    There is no network unless you set `network`, which needs the user's approval."""

    tolerated = ("description", "run_in_background", "dangerouslyDisableSandbox", "allowed_domains")

    command: NonEmpty
    timeout: Natural = DEFAULT_TIMEOUT_MS
    network: bool = False
    description: str = ""
    run_in_background: bool = False
    unsandboxed: bool = field(default=False, name="dangerouslyDisableSandbox")
    allowed_domains: tuple[str, ...] = ()

    def action(self, workspace: Workspace) -> Action:
        if self.run_in_background:
            raise ToolError("Commands cannot run in the background. Run it with a longer timeout.")
        if len(self.command) > MAX_COMMAND_CHARS:
            raise ToolError(f"The command is longer than {MAX_COMMAND_CHARS:,} characters.")
        network = self.network or self.unsandboxed or bool(self.allowed_domains)

        async def run(allowance: Allowance) -> Output:
            command = Command(
                text=self.command,
                timeout=min(self.timeout or DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS) / 1000,
                output_limit=max(allowance.output_limit - _ROOM_FOR_NOTES, _ROOM_FOR_NOTES),
                network=network,
                observes=not allowance.may_change,
            )
            result = await workspace.shell.run(command)
            return Output(
                "\n".join(filter(None, [result.output.rstrip(), *_notes(command, result, workspace)]))
                or "[No output.]",
                is_error=result.exit_code != 0,
                effects=Effects(
                    command=CommandRecord(self.command, result.exit_code), discarded=result.discarded
                ),
                whole=result.full_output,
            )

        return Action(Runs(self.command, network), self.command, run)


def _notes(command: Command, result: CommandResult, workspace: Workspace) -> Iterator[str]:
    if result.exit_code is None:
        yield f"[Ended at its timeout of {command.timeout:g} s.]"
    elif result.exit_code:
        yield f"[Exit {result.exit_code}.]"
    if result.exit_code and not command.network and _OFFLINE.search(result.output):
        yield "[This command had no network. To ask for it, set `network`.]"
    if result.discarded:
        more = f" and {len(result.discarded) - 10} more" if len(result.discarded) > 10 else ""
        names = ", ".join(result.discarded[:10]) + more
        yield f"[You are read-only, so changes to {names} were discarded. {HOW_TO_ALLOW_WRITES}]"
    elif workspace.read_only and result.exit_code and _WRITE_REFUSED.search(result.output):
        yield f"[You are read-only, so only $TMPDIR can be written. {HOW_TO_ALLOW_WRITES}]"
