"""From the flags of `depute [PROMPT]` to the interactive interface."""

import asyncio
import os
import sys
import time
from pathlib import Path
from typing import Any

from depute.cli import debugging
from depute.cli.conversing import prompt_options
from depute.cli.inner import InnerCommandLine
from depute.cli.signals import on_signals
from depute.cli.terminal import say, silence
from depute.core.text import counted, dollars, read_user_file
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.tui.app import DeputeApp, Launch
from depute.tui.backstage import backstage
from depute.tui.garbage import put_off_full_collections
from depute.tui.session import Session

# The agents' thread gives the interpreter up this soon when the screen wants it. 5 ms would show.
SWITCH_SECONDS = 0.0005


def interact(flags: dict[str, Any]) -> int:
    prompt, agent, picks_a_run = flags.pop("text") or "", flags.pop("agent"), flags["resume"] == ""
    options = _with_pipes_read(prompt_options(flags, default_mode="auto"))
    if picks_a_run:
        del options["resume"]
    launch = Launch(
        options=options,
        command_line=InnerCommandLine(options),
        prompt=prompt,
        agent=agent,
        picks_a_run=picks_a_run,
    )
    if not debugging.file():  # On stderr, it would spoil the screen.
        debugging.send_to(
            find_places().state / "debug" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        )
    sys.setswitchinterval(SWITCH_SECONDS)
    put_off_full_collections()
    return asyncio.run(_run(launch))


def _with_pipes_read(options: Options) -> Options:
    """Settings are read again between prompts, and `<(...)` can be read only once."""

    def read(value: Any) -> Any:
        return (
            read_user_file(Path(value), may_be_pipe=True)
            if os.path.exists(value) and Path(value).is_fifo()
            else value
        )

    for name in ("agents", "settings"):
        if name in options:
            options[name] = read(options[name])
    if configs := options.get("mcp_config"):
        options["mcp_config"] = list(map(read, configs))
    return options


async def _run(launch: Launch) -> int:
    async with backstage() as bridge:
        app = DeputeApp(launch, bridge)
        on_signals(lambda number: app.exit(return_code=128 + number))
        try:
            await app.run_async()
        finally:
            session = await app.close()
    if not sys.stdout.isatty():  # It has been closed.
        silence(sys.stdout.fileno(), sys.stderr.fileno())
    if log := debugging.file():
        say(f"The debug log is in {log}.")
    if session and session.feed.main:
        _take_leave(session)
    if app.failure:
        raise app.failure
    return app.return_code or 0


def _take_leave(session: Session) -> None:
    bill = (board := session.feed.board).bill
    say(
        f"{counted(len(board.agents), 'agent')}, {bill.usage.total_tokens:,} tokens, {dollars(bill.cost_usd)}"
    )
    say(f"To go on: depute --resume {session.run.id}")
