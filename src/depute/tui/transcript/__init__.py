"""SKELETON"""

from textual.widgets import Static

from depute.views.board import Activity, Board
from depute.views.transcript import Transcript


class TranscriptView(Static):
    def __init__(self, transcript: Transcript, board: Board, agent: Activity | None) -> None:
        super().__init__(markup=False)
        self.agent = agent
        self._transcript = transcript

    def catch_up(self) -> None:
        """Called for each frame."""
        self.update("\n".join(repr(each)[:300] for each in self._transcript.entries[-8:]))

    def follow(self) -> None:
        """Goes to the end, and stays there as more comes."""

    def toggle_details(self) -> None:
        """Shows, or folds, the whole of every call and report."""
