"""The live tree. SKELETON"""

from textual.message import Message
from textual.widget import Widget

from depute.tui.session import Session
from depute.views.board import Activity


class AgentTree(Widget, can_focus=True):
    """Hidden (`display`) while there is no agent but the main one."""

    class Opened(Message):
        def __init__(self, agent: Activity) -> None:
            super().__init__()
            self.agent = agent

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.display = False

    def catch_up(self) -> None:
        """Called for each frame."""
