"""SKELETON"""

from textual.widget import Widget

from depute.tui.approvals.queue import Questions
from depute.tui.composer import Composer


class QuestionPanel(Widget):
    def __init__(self, questions: Questions, composer: Composer) -> None:
        super().__init__()
        self.display = False
