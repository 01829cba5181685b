"""`/clear`, `/resume`, `/compact` and `/exit`: the end of a conversation, or of its context."""

import asyncio

from textual.message import Message

from depute.core.text import counted
from depute.journal.runs import Runs
from depute.runtime.options import Options
from depute.tui import start
from depute.tui.commands.desk import Desk
from depute.tui.dialogs import confirm
from depute.tui.session import Session, for_another_run


class Restart(Message):
    """Asks the app for another conversation, with these options."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options


async def clear(desk: Desk, _: str) -> None:
    if await _may_end(desk, "Begin a new conversation?"):
        desk.screen.post_message(Restart(_without_old_leave(desk.session.options, desk.session)))


async def resume(desk: Desk, wanted: str) -> None:
    session, places = desk.session, desk.session.setup.users
    if not (wanted := wanted or await start.pick_run(desk.screen.app, places) or ""):
        return
    run, _ = await asyncio.to_thread(Runs(places.state).find, wanted)
    if run.id == session.run.id:
        desk.remark("That is this conversation.")
        return
    # It keeps its own options, apart from the flags that the user typed.
    options = _without_old_leave(for_another_run(desk.command_line.flags), session) | {"resume": run.id}
    options.pop("trust", None)
    manifest = await asyncio.to_thread(run.manifest)
    if session.given.get("trust") and manifest and manifest.root == str(places.root):
        options["trust"] = True
    settled = await start.settle_trust(desk.screen.app, options)
    if settled is not None and await _may_end(desk, "Go to that conversation?"):
        desk.screen.post_message(Restart(settled))


def _without_old_leave(options: Options, session: Session) -> Options:
    """Trust or a bypass that a resumed run brought with it was given for that run alone."""
    given, kept = session.given, options.copy()
    if not given.get("trust"):
        kept.pop("trust", None)
    if kept.get("permission_mode") == "bypassPermissions" != given.get("permission_mode"):
        del kept["permission_mode"]
    return kept


async def leave(desk: Desk, _: str) -> None:
    if await _may_end(desk, "Leave?"):
        desk.screen.app.exit()


async def _may_end(desk: Desk, question: str) -> bool:
    if not (at_work := sum(each.is_at_work for each in desk.session.feed.board)):
        return True
    agents = counted(at_work, "agent")
    about = f"That stops {agents} at work. This conversation can be resumed."
    return bool(await desk.ask(confirm(question, about, f"Stop {agents}")))


async def compact(desk: Desk, focus: str) -> None:
    with desk.hinting("Summarising the conversation."):
        await desk.session.compact(focus)
