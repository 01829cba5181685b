"""One agent. SKELETON"""

from textual.screen import Screen

from depute.tui.session import Session
from depute.views.board import Activity


class AgentScreen(Screen[None]):
    def __init__(self, session: Session, agent: Activity) -> None:
        super().__init__()
