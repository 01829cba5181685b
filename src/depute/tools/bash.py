"""Bash."""

import math
import re
from collections.abc import Iterator

from msgspec import field
from msgspec.structs import replace

from depute.core.errors import ToolError
from depute.core.events import Effects
from depute.core.receipt import CommandRecord
from depute.core.shell import TO_CHECK, Command, CommandResult, by_cause, is_protected
from depute.core.text import first_few
from depute.core.tools import Action, Allowance, Delegates, Output, Runs
from depute.core.workspace import Workspace
from depute.tools.parameters import BuiltIn, Natural, NonEmpty

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 600_000
MAX_COMMAND_CHARS = 100_000
HOW_TO_ALLOW_WRITES = (
    'To allow such writes, set `readOnly: false` in the agent, or `writable = ["NAME"]` in settings.'
)

_ONLY_TMPDIR = f"You are read-only, so only $TMPDIR can be written. {HOW_TO_ALLOW_WRITES}"
_ROOM_FOR_NOTES = 500
_BACKGROUND_BYTES = 3000
_WRITE_REFUSED = "Read-only file system"
_READ_OR_WRITE_REFUSED = re.compile("Permission denied|Operation not permitted")
_OFFLINE = re.compile(
    r"(?i)network is unreachable|resolve host|name resolution|getaddrinfo|ENOTFOUND|EAI_AGAIN"
)


class Bash(BuiltIn):
    """Run a shell command. Each starts afresh in the working folder. `timeout` is in ms (default 120000).
    There is no network unless you set `network`, which needs the user's approval."""

    tolerated = ("description", "dangerouslyDisableSandbox", "allowed_domains")

    command: NonEmpty
    timeout: Natural = 0
    network: bool = False
    description: str = ""
    run_in_background: bool = False
    unsandboxed: bool = field(default=False, name="dangerouslyDisableSandbox")
    allowed_domains: tuple[str, ...] = ()

    def action(self, workspace: Workspace) -> Action:
        if len(self.command) > MAX_COMMAND_CHARS:
            raise ToolError(f"The command is longer than {MAX_COMMAND_CHARS:,} characters.")
        # Each command has a shell of its own, whose `wait` would know no job.
        word, _, job_id = self.command.strip().partition(" ")
        if word == "wait" and job_id in workspace.jobs:
            return self._wait_for(job_id, workspace)
        network = self.network or self.unsandboxed or bool(self.allowed_domains)

        async def run(allowance: Allowance) -> Output:
            command = Command(
                text=self.command,
                timeout=min(self.timeout or DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS) / 1000,
                output_limit=max(allowance.output_limit - _ROOM_FOR_NOTES, _ROOM_FOR_NOTES),
                network=network,
                observes=not allowance.may_change,
            )
            if self.run_in_background:
                return _start(replace(command, timeout=self.timeout / 1000 or math.inf), workspace)
            return await _run(command, workspace)

        # Jobs start one by one, so that their ids follow the order of the calls.
        return Action(Runs(self.command, network), self.command, run, alone=self.run_in_background)

    def _wait_for(self, job_id: str, workspace: Workspace) -> Action:
        async def wait(_: Allowance) -> Output:
            ended = await workspace.jobs.wait(job_id, min(self.timeout or math.inf, MAX_TIMEOUT_MS) / 1000)
            return Output(f"{job_id} has ended." if ended else f"{job_id} is still running.")

        return Action(Delegates(), self.command, wait)


def _start(command: Command, workspace: Workspace) -> Output:
    brief = replace(command, output_limit=min(command.output_limit, _BACKGROUND_BYTES))
    job_id, path = workspace.jobs.start(
        command.text, lambda path: _run(replace(brief, output_file=path), workspace)
    )
    return Output(
        f"Running as {job_id}, with its output in {path}. You will be told when it ends. "
        f"Your last message ends it too, so if you need its result, run `wait {job_id}` first."
    )


async def _run(command: Command, workspace: Workspace) -> Output:
    result = await workspace.shell.run(command)
    text = "\n".join(filter(None, [result.output.rstrip(), *_notes(command, result, workspace)]))
    return Output(
        text or "[No output.]",
        is_error=result.exit_code != 0,
        effects=Effects(command=CommandRecord(command.text, result.exit_code), discarded=result.discarded),
        whole=result.full_output,
    )


def _notes(command: Command, result: CommandResult, workspace: Workspace) -> Iterator[str]:
    if result.stopped:
        yield "[Stopped.]"
    elif result.exit_code is None:
        yield f"[Ended at its timeout of {command.timeout:g} s.]"
    elif result.exit_code:
        yield f"[Exit {result.exit_code}.]"
    if result.exit_code and not command.network and _OFFLINE.search(result.output):
        yield "[This command had no network. To ask for it, set `network`.]"
    yield from _notes_on_writes(result, workspace)


def _notes_on_writes(result: CommandResult, workspace: Workspace) -> Iterator[str]:
    dropped, protected = by_cause(result.discarded)
    if staying := [each for each in protected if TO_CHECK in each]:
        yield f"[For the user: {first_few(staying, 2)}.]"
    if left := [each for each in protected if not is_protected(each)]:
        yield f"[Not changed: {first_few(left, 5)}.]"
    if undone := [each for each in filter(is_protected, protected) if TO_CHECK not in each]:
        advice = "Commands cannot change these paths: use Write or Edit, and do not commit the difference."
        yield f"[{first_few(undone, 2)}. {advice}]"
    if dropped:
        names = first_few(dropped, 10)
        yield f"[You are read-only, so changes to {names} were discarded. {HOW_TO_ALLOW_WRITES}]"
    elif workspace.read_only and result.exit_code and _WRITE_REFUSED in result.output:
        yield f"[{_ONLY_TMPDIR}]"
    elif workspace.read_only and result.exit_code and _READ_OR_WRITE_REFUSED.search(result.output):
        yield f"[The sandbox keeps commands from reading denied paths. If this was a write: {_ONLY_TMPDIR}]"
    elif not (workspace.read_only or protected) and _WRITE_REFUSED in result.output:
        yield "[Commands can write only in your part of the project, and not in paths such as .claude.]"
