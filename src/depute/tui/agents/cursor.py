"""Where the user is in the whole tree, and what they have folded."""

from textual.geometry import clamp

from depute.tui.agents.census import lineage
from depute.tui.agents.outline import Outline
from depute.views.board import Activity, Board


class Cursor:
    """It needs a board with an agent on it."""

    def __init__(self, board: Board) -> None:
        self.folded: set[str] = set()
        self._board = board
        self._chosen: Activity | None = None
        self._outline: Outline | None = None
        self._outlined = 0
        """How many agents there were then."""
        self._top = 0

    @property
    def outline(self) -> Outline:
        if not self._outline or self._outlined != len(self._board.agents):
            self._outline = Outline(self._board.tops, lambda it: () if it.id in self.folded else it.children)
            self._outlined = len(self._board.agents)
        return self._outline

    @property
    def agent(self) -> Activity:
        return self._chosen or self._board.tops[0]

    @property
    def place(self) -> int:
        return self.outline.places[self.agent.id]

    @property
    def is_on_an_agent_at_work(self) -> bool:
        return bool(self._chosen and self._chosen.is_at_work)

    def go_to(self, agent: Activity) -> None:
        self._chosen = agent
        if hiding := self.folded & {each.parent for each in lineage(agent, self._board)}:
            self._fold_only(self.folded - hiding)

    def jump(self, place: int) -> None:
        self._chosen = self.outline.rows[place]

    def move(self, rows: int) -> None:
        self.jump(clamp(self.place + rows, 0, len(self.outline.rows) - 1))

    def fold(self) -> None:
        """Where there is nothing to fold, it goes to the parent."""
        if (agent := self.agent).children and agent.id not in self.folded:
            self._fold_only(self.folded | {agent.id})
        else:
            self._chosen = self.outline.parent(agent) or agent

    def unfold(self) -> None:
        self._fold_only(self.folded - {self.agent.id})

    def _fold_only(self, ids: set[str]) -> None:
        self.folded, self._outline = ids, None

    def rows_around(self, room: int) -> list[Activity]:
        """It scrolls no further than it must."""
        rows, place = self.outline.rows, self.place
        self._top = clamp(clamp(self._top, place - room + 1, place), 0, max(0, len(rows) - room))
        return rows[self._top : self._top + room]
