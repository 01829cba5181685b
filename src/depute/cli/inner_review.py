"""`depute review`, within a conversation. It prints nothing."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import click

from depute.cli import conclusion, options
from depute.cli.jobs import Outcome, has_steps_left, see_through, store_command
from depute.cli.process import forget
from depute.cli.review import check_source, job_for, review
from depute.cli.review_job import ReviewJob
from depute.core.errors import UsageError
from depute.runtime.chat import Chat
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.tui.commands.command_line import Count, Reviewed
from depute.tui.session import Session
from depute.views.transcript import Remark

_FOR_A_SHELL = ("bg", "output_format", "fail_on", "debug", "debug_file")
_NOT_REPLACED = ("tools", "settings", "agents")
_COMMAND = click.Command(
    "/review",
    help=(review.help or "").partition(" The exit status")[0],
    params=[each for each in review.params if each.name not in _FOR_A_SHELL],
)


async def review_within(session: Session, words: list[str], count: Count) -> Reviewed:
    if {"-h", "--help"} & set(words):
        return Reviewed("", [_COMMAND.get_help(click.Context(_COMMAND, info_name="/review"))])
    with _telling_of_withheld(session):
        job, given = await asyncio.to_thread(_read, words, session.options, session.setup.users.cwd)
    hosted = _Hosted(job, count)
    with job.discarding_if_refused():
        return await hosted.run_on(partial(session.host, options=given))


@contextmanager
def _telling_of_withheld(session: Session) -> Iterator[None]:
    """Fetching a pull request takes the token out of this process, and so from the conversation too."""
    before = set(os.environ)
    try:
        yield
    finally:
        if gone := ", ".join(sorted(before - set(os.environ))):
            text = f"Until depute starts again, commands, hooks and servers go without {gone}."
            session.feed.conversation.add(Remark(f"{text} /review keeps its token."))


def _read(words: list[str], standing: Options, cwd: Path) -> tuple[ReviewJob, Options]:
    def locate(name: str) -> Path:
        if (path := cwd / name).exists() and not path.is_file():  # /dev/stdin would take the keys.
            raise UsageError(f"{name} is not a regular file.")
        return path

    try:
        flags = _COMMAND.make_context("/review", list(words), help_option_names=[]).params
        check_source(flags)
        if flags["pr"] or flags["post"]:
            standing = _for_a_pull_request(standing, cwd)
        return job_for(flags, partial(_on_top_of, standing), locate)
    except click.ClickException as error:
        flag = error.option_name if isinstance(error, click.NoSuchOption) else ""
        if any(flag in each.opts for each in review.params):
            raise UsageError(f"{flag} is for `depute review` in a shell. Leave it out here.") from None
        raise UsageError(f"{error.format_message()} `/review --help` lists the flags.") from None


def _for_a_pull_request(standing: Options, cwd: Path) -> Options:
    """What the conversation may do unasked was not given to a stranger's code."""
    if find_places(cwd).root != find_places().root:  # The number would mean another repository's.
        raise UsageError(f"This conversation works in {cwd}. To review a pull request, start depute there.")
    mode = standing.get("permission_mode")
    return standing | {
        "allowed_tools": None,
        "permission_mode": None if mode == "bypassPermissions" else mode,
    }


def _on_top_of(standing: Options, flags: dict[str, Any]) -> Options:
    """A list adds to the conversation's, so that none of its restrictions is dropped."""
    merged: dict[str, Any] = dict(standing)
    for name, value in options.runtime_options(flags).items():
        if name in _NOT_REPLACED and merged.get(name) is not None:
            raise UsageError(f"This conversation has --{name} already, and the review keeps it.")
        merged[name] = (*(merged.get(name) or ()), *value) if isinstance(value, tuple) else value
    return cast("Options", merged)


class _Hosted:
    """One review. It is also its job's `Audience`."""

    def __init__(self, job: ReviewJob, count: Count) -> None:
        self.output_format = "markdown"
        self._job = job
        self._count = count
        self._screen = asyncio.get_running_loop()
        self._stop: Future[None] = Future()
        self._chat: Chat | None = None

    def count(self, done: int, total: int, label: str) -> None:
        self._screen.call_soon_threadsafe(self._count, done, total, label)

    async def run_on(self, host: Callable[..., Coroutine[Any, Any, Outcome]]) -> Reviewed:
        """When it is cancelled, it stops the run in good order, and says how to finish it."""
        began, hosting = time.monotonic(), asyncio.create_task(host(self._perform))
        try:
            await asyncio.wait([hosting])
        except asyncio.CancelledError:
            self._stop.set_result(None)
            await asyncio.wait([hosting])
        unfinished = await asyncio.to_thread(self._tidy_up)
        outcome = hosting.result()
        reports = self._chat.reports if self._chat else []
        lines = conclusion.of_workflow(reports, time.monotonic() - began, outcome.error, unfinished)
        return Reviewed(outcome.text, list(lines))

    def _tidy_up(self) -> str | None:
        """The id of the run, if it can go on."""
        if not (run := self._chat and self._chat.stored) or (not any(run.journals()) and forget(run)):
            return None
        return run.id if has_steps_left(run) else None

    async def _perform(self, chat: Chat) -> Outcome:
        """On the agents' thread."""
        self._chat, loop = chat, asyncio.get_running_loop()
        await store_command(self._job, chat, self.output_format)
        work = asyncio.create_task(self._job.run(chat, self))
        chat.on_stop(work.cancel)
        self._stop.add_done_callback(lambda _: loop.call_soon_threadsafe(work.cancel))
        return await see_through(work, chat, chat.stored, has_spent=lambda: bool(chat.reports))
