"""Applying and undoing an agent's work: a dry run, a question, and then the deed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Literal, Protocol

from msgspec import Struct
from textual.app import App

from depute.core.errors import ChangeError, ConflictError, UsageError
from depute.core.revision import Revision
from depute.core.text import counted, first_few
from depute.runtime import revisions
from depute.runtime.selection import Held
from depute.tui.agents.labels import name_of
from depute.tui.dialogs import Choose
from depute.tui.session import Session
from depute.views.board import Activity
from depute.views.revisions import MAKE_WAY, changes_in, upshot, warnings_on

_MOST_NAMES = 20
_MOST_LINES = 500
_RESOLVE = "Resolve the conflicts"
_CHANGED = "Nothing was done yet, because the files changed while you were deciding."
_WHOLE_CONVERSATION = "This covers every prompt since the conversation began, not only the last."

_Way = Literal["leave", "go", "resolve", "force"]


class _Revise(Protocol):
    def __call__(self, task_id: Held, *, force: bool, dry_run: bool) -> Revision: ...


class _Deed(Struct, frozen=True):
    verb: str
    past: str
    revise: _Revise
    forcing: str
    """What force does about a conflict."""


_APPLY = _Deed("apply", "applied", revisions.apply, "Take the agent's version of these files")
_UNDO = _Deed("undo", "undid", revisions.undo, "Put these files back as they were, later edits and all")
_TAKE_BACK = _Deed("take back", "took back their last apply or undo of", revisions.undo, _UNDO.forcing)


def held(agent: Activity, session: Session, revision_id: str | None = None) -> Held:
    """An agent that was cut off counts as at work while a descendant is, which may share its copy."""
    interrupted = (each for each in agent.subtree() if each.status == "interrupted")
    cut_off = (each.id for each in interrupted if not any(below.is_at_work for below in each.subtree()))
    return Held(session.run_of(agent), revision_id or agent.id, frozenset(cut_off))


class Reviser:
    """Call its methods in a worker. They raise `DeputeError`."""

    def __init__(
        self, agent: Activity, session: Session, app: App[None], tell: Callable[[str], None]
    ) -> None:
        self.last: str | None = None
        """What `take_back` would revert."""
        self._agent = agent
        self._session = session
        self._app = app
        self._tell = tell

    async def recall(self) -> None:
        self.last = await asyncio.to_thread(revisions.last_revision, held(self._agent, self._session))

    async def apply(self) -> None:
        await self._revise(_APPLY, self._ended)

    async def undo(self) -> None:
        await self._revise(_UNDO, self._ended)

    async def take_back(self) -> None:
        await self.recall()
        if not self.last:
            raise UsageError("You have not applied or undone any of this work.")
        await self._revise(_TAKE_BACK, partial(held, self._agent, self._session, self.last))

    def _ended(self) -> Held:
        if busy := next((each for each in self._agent.subtree() if each.is_at_work), None):
            raise UsageError(f"{name_of(busy)} is still at work. Wait for it, or stop it with x.")
        return held(self._agent, self._session)

    async def _revise(self, deed: _Deed, target: Callable[[], Held], *, force: bool = False) -> None:
        """`target` is asked again after each question, since agents may have started meanwhile."""
        try:
            way = await self._try(deed, target, force=force)
        except ConflictError as error:
            if force:
                raise ChangeError(f"{error}\n{MAKE_WAY}") from None
            if (way := await self._way_out(deed, error)) == "resolve":
                await self._have_resolved(target(), error)
        if way == "force":
            await self._revise(deed, target, force=True)

    async def _try(self, deed: _Deed, target: Callable[[], Held], *, force: bool) -> _Way | None:
        def plan() -> Awaitable[Revision]:
            return asyncio.to_thread(deed.revise, target(), force=force, dry_run=True)

        revision, preface = await plan(), ""
        while revision.files or revision.in_git or revision.in_doubt:
            if (way := await self._ask(deed, revision, preface, force=force)) != "go":
                self._tell("")
                return way
            self._tell("Working\u2026")
            agreed, revision, preface = revision, await plan(), _CHANGED
            if revision == agreed:
                revision = await asyncio.to_thread(self._carry_out, deed, target(), force=force)
                self.last = revision.id or self.last
                break
        self._tell("\n".join(filter(None, [upshot(revision, deed.verb), *warnings_on(revision)])))
        return None

    async def _ask(self, deed: _Deed, planned: Revision, preface: str, *, force: bool) -> _Way | None:
        changes, verb = list(changes_in(planned)), deed.verb.capitalize()
        if (more := len(changes) - _MOST_LINES) > 0:
            changes[_MOST_LINES:] = [f"and {more:,} more"]
        outcome = upshot(planned, deed.verb, dry_run=True)
        lines = filter(None, [preface, *self._reach(deed), *warnings_on(planned), outcome, *changes])
        ways: list[tuple[str, _Way]] = [("Cancel", "leave")]
        if changes:
            ways.append((verb + " by force" * force, "go"))
        if planned.in_doubt:
            ways.append((f"{verb} the doubtful files too", "force"))
        title = f"{verb} {self._object_of(deed)}?"
        return await self._app.push_screen_wait(Choose(title, ways, "\n".join(lines)))

    def _object_of(self, deed: _Deed) -> str:
        if deed is _TAKE_BACK:
            return "your last apply or undo"
        if deed is _UNDO and self._agent.is_main:
            return "all the work of this conversation"
        return f"the work of {name_of(self._agent)}"

    def _reach(self, deed: _Deed) -> Iterator[str]:
        """Where an undo goes further than the user may think."""
        if deed is _UNDO and self._agent.is_main:
            yield _WHOLE_CONVERSATION
        if deed is _UNDO and (below := len([*self._agent.subtree()]) - 1):
            yield f"It includes the work of {counted(below, 'agent')} under {name_of(self._agent)}."

    def _carry_out(self, deed: _Deed, target: Held, *, force: bool) -> Revision:
        """Blocks. The main agent is told from here, since closing the screen does not stop a thread."""
        done = deed.revise(target, force=force, dry_run=False)
        if done.id:
            whose = (
                "your work" if self._agent.is_main else f"the work of {self._agent.name} ({self._agent.id})"
            )
            files = first_few([*done.files, *done.in_git], _MOST_NAMES)
            self._session.for_next_prompt.append(f"The user {deed.past} {whose}, which changed {files}.")
        return done

    async def _way_out(self, deed: _Deed, error: ConflictError) -> _Way | None:
        ways: list[tuple[str, _Way]] = [("Leave it", "leave")]
        if deed is _APPLY:
            ways.append(("Have the agent merge your changes with its own", "resolve"))
        ways.append((f"{deed.forcing} (can be taken back)", "force"))
        self._tell("")
        return await self._app.push_screen_wait(Choose("Conflict", ways, str(error)))

    async def _have_resolved(self, target: Held, error: ConflictError) -> None:
        for author in await asyncio.to_thread(revisions.authors, target, error.files):
            await self._session.tell(self._session.feed.board.agents[author], _RESOLVE)
        self._tell("The agent was asked to resolve the conflicts. Apply its work when it has ended.")
