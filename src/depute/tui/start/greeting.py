"""The first lines of a conversation."""

from depute.core.text import counted
from depute.core.version import VERSION
from depute.journal.summary import is_cut_short
from depute.tui.session import Session
from depute.tui.start.paths import from_home
from depute.views.board import Activity
from depute.views.transcript import Remark

_KEYS = "Ctrl+J new line \u00b7 Esc interrupts \u00b7 Shift+Tab mode \u00b7 Ctrl+D leaves \u00b7 /help"


def greet(session: Session) -> None:
    is_resumed = bool(session.setup.options.get("resume"))
    text = _on_resuming(session) if is_resumed else _on_beginning(session)
    if session.setup.options.get("no_project_hooks"):  # A resumed run keeps that, whatever is trusted by now.
        text += "\nThis conversation goes without the project's hooks."
    session.feed.conversation.add(Remark(text))


def _on_beginning(session: Session) -> str:
    setup = session.setup
    agents = counted(len(setup.roster.active), "agent")
    return (
        f"depute {VERSION} in {from_home(setup.places.cwd, setup.places)}\n"
        f"{session.outlook.model}, with {agents} to delegate to\n{_KEYS}"
    )


def _on_resuming(session: Session) -> str:
    setup = session.setup
    if setup.options.get("fork_session"):
        return f"This is a copy of {setup.options['resume']}, which stays as it was."
    line = f"Resumed {session.run.id} in {from_home(setup.places.cwd, setup.places)}."
    if any(map(_was_interrupted, session.feed.board)):
        line += " Agents that were interrupted go on with your next prompt."
    return line


def _was_interrupted(agent: Activity) -> bool:
    cause = agent.receipt.cause if agent.receipt else None
    return agent.status == "interrupted" or is_cut_short(cause, is_child=bool(agent.parent))
