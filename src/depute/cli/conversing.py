"""From the flags of `depute -p` to a run of the main agent."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from depute.cli import options, stored
from depute.cli.piped import piped_limit, with_piped_input
from depute.cli.process import Manner
from depute.cli.running import Begin, drive, load_schema
from depute.cli.stream_input import user_messages
from depute.core.agent import Mode
from depute.core.errors import UsageError
from depute.core.text import read_user_file
from depute.runtime.api import Runtime
from depute.runtime.options import Options
from depute.runtime.task import Task

_PROMPT_FLAGS = ("system_prompt", "append_system_prompt", "append_subagent_system_prompt")


def converse(flags: dict[str, Any]) -> int:
    text, agent, shape = flags.pop("text"), flags.pop("agent"), load_schema(flags.pop("json_schema"))
    is_streamed = flags.pop("input_format") == "stream-json"
    manner = Manner(
        output_format=flags.pop("output_format"),
        detached=flags.pop("bg"),
        agent=agent,
        forgets=flags.pop("forget"),
        partial_messages=flags.pop("include_partial_messages"),
        subagent_text=flags.pop("forward_subagent_text"),
    )
    given = prompt_options(flags)
    _check(manner, given, is_streamed=is_streamed, has_prompt=text is not None)

    def say(text: str, runtime: Runtime) -> list[Task]:
        if not text and given.get("resume") and not given.get("fork_session"):
            return runtime.resume()
        return [runtime.prompt(text, agent=agent, output=shape)]

    async def turns(most_bytes: int) -> AsyncIterator[Begin]:
        async for message in user_messages(most_bytes):
            yield partial(say, message)

    return drive(turns(piped_limit()) if is_streamed else partial(say, with_piped_input(text)), given, manner)


def prompt_options(flags: dict[str, Any], default_mode: Mode = "default") -> Options:
    for name in _PROMPT_FLAGS:
        if (path := flags.pop(f"{name}_file")) is not None:
            if flags[name] is not None:
                flag = f"--{name.replace('_', '-')}"
                raise UsageError(f"Give {flag} or {flag}-file, not both.")
            flags[name] = read_user_file(Path(path), may_be_pipe=True).strip()
    if flags.pop("bypass"):
        if flags["permission_mode"] not in (None, "bypassPermissions"):
            raise UsageError("--dangerously-skip-permissions contradicts --permission-mode. Give one.")
        flags["permission_mode"] = "bypassPermissions"
    if flags.pop("goes_on"):
        if flags["resume"] is not None:
            raise UsageError("Give --continue or --resume, not both.")
        flags["resume"] = stored.latest_conversation()
    if (sources := flags["setting_sources"]) is not None:
        flags["setting_sources"] = sources.replace(",", " ").split()
    return options.runtime_options(flags | {"default_mode": default_mode})


def _check(manner: Manner, given: Options, *, is_streamed: bool, has_prompt: bool) -> None:
    needs_stream = {
        "--input-format stream-json": is_streamed,
        "--include-partial-messages": manner.partial_messages,
        "--forward-subagent-text": manner.subagent_text,
    }
    for flag in (flag for flag, is_set in needs_stream.items() if is_set):
        if manner.output_format != "stream-json":
            raise UsageError(f"{flag} needs --output-format stream-json.")
    if is_streamed and (has_prompt or manner.detached):
        raise UsageError("--input-format stream-json reads its prompts from stdin. Drop the prompt and --bg.")
    if manner.forgets and (manner.detached or (given.get("resume") and not given.get("fork_session"))):
        raise UsageError(
            "--no-session-persistence would delete the only record. Drop it, or --bg, or add --fork-session."
        )
