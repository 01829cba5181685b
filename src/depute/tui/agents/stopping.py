"""Stopping an agent, which stops all beneath it."""

from textual.app import App

from depute.core.errors import UsageError
from depute.core.text import counted, first_few
from depute.tui.agents.labels import name_of
from depute.tui.dialogs import confirm
from depute.tui.session import Session
from depute.views.board import Activity

_MOST_NAMES = 10


async def stop(agent: Activity, session: Session, app: App[None]) -> None:
    """Asks first if others would stop too. Call it in a worker. Raises `UsageError`."""
    at_work = [each for each in agent.subtree() if each.is_at_work]
    if not at_work:
        raise UsageError(f"{name_of(agent)} is not at work.")
    if any(each is not agent for each in at_work):
        names, stopping = [*map(name_of, at_work)], f"Stop {counted(len(at_work), 'agent')}"
        about = (
            f"This stops {first_few(names, _MOST_NAMES)}.\nTheir work is kept, and a message continues each."
        )
        if not await app.push_screen_wait(confirm(f"{stopping}?", about, stopping)):
            return
    await session.stop(agent)
