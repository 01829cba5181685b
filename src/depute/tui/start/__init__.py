"""SKELETON"""

from textual.app import App

from depute.runtime.options import Options
from depute.tui.session import Session


async def prepare(app: App[None], options: Options, *, picks_a_run: bool) -> Options | None:
    """Asks what must be settled before a conversation. None if the user leaves. Runs in a worker."""
    return options


def greet(session: Session) -> None:
    """Adds the first lines to the conversation."""
