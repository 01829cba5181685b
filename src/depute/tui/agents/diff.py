"""What an agent and its descendants changed, with the keys to apply or undo it."""

import asyncio
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from depute.core.text import counted
from depute.runtime import revisions
from depute.tui.agents import labels
from depute.tui.agents.page import AgentPage, PageLines
from depute.tui.agents.patch import Patch, PatchView
from depute.tui.agents.revising import Reviser, held
from depute.tui.dialogs import Choose
from depute.tui.session import Session
from depute.views.board import Activity
from depute.views.revisions import NO_CHANGE


class DiffScreen(AgentPage):
    AUTO_FOCUS = "PatchView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_file"),
        Binding("p", "previous_file"),
        Binding("f", "choose_file"),
        Binding("r", "read"),
        Binding("a", "revise('apply')"),
        Binding("u", "revise('undo')"),
        Binding("z", "revise('take_back')"),
    ]

    def __init__(self, session: Session, agent: Activity) -> None:
        super().__init__(session, agent)
        self._place, self._view = PageLines("place"), PatchView()
        self._reviser = Reviser(agent, session, self.app, self.tell)
        self._read_as: object = None
        """How the agent stood when its patch was last read."""
        self._without_patch = "Reading\u2026"
        self._reading = asyncio.Lock()
        self._is_revising = False

    def body(self) -> ComposeResult:
        yield self._place
        yield self._view

    def catch_up(self) -> None:
        if (standing := (self.agent.is_at_work, len(self.agent.stretches))) != self._read_as:
            self._read_as = standing
            self.action_read()
        super().catch_up()
        self._place.show(self._whereabouts())

    def _whereabouts(self) -> Text:
        patch, number = self._view.patch, self._view.file_number
        if not patch.starts:
            return self.spread(Text(self._without_patch, "dim"), Text())
        name = Text(f"{number:,}/{len(patch.starts):,} {patch.name_at(patch.starts[number - 1])}", "bold")
        files = counted(len(patch.starts), "file") + " so far" * self.agent.is_at_work
        added, removed = (f" +{patch.added:,}", "green"), (f" -{patch.removed:,}", "red")
        return self.spread(Text.assemble(name), Text.assemble((f" {files}", "dim"), added, removed))

    def footer(self) -> Text:
        agent, files = self.agent, len(self._view.patch.starts)
        may_be_isolated = agent.status == "interrupted" or (agent.receipt and agent.receipt.apply_command)
        keys = (
            ("n/p", "next/previous file", files > 1),
            ("f", "files", files > 1),
            ("r", "refresh", agent.is_at_work),
            ("x", "stop", agent.is_at_work),
            ("a", "apply", files and may_be_isolated),
            ("u", "undo", files and not agent.is_at_work),
            ("z", "take back", self._reviser.last),
            ("Esc", "back", True),
        )
        return labels.keys((key, does) for key, does, applies in keys if applies)

    def action_read(self) -> None:
        async def read() -> None:
            async with self._reading:
                target = held(self.agent, self.session)
                try:
                    patch = await asyncio.to_thread(lambda: Patch.of(revisions.raw_diff(target, None)))
                finally:
                    self._without_patch = ""
                self._without_patch = NO_CHANGE
                self._view.show(patch)
                await self._reviser.recall()

        self.attempt(read)

    def action_next_file(self) -> None:
        self._view.next_file()

    def action_previous_file(self) -> None:
        self._view.previous_file()

    def action_choose_file(self) -> None:
        async def choose() -> None:
            files = [(patch.name_at(start), start) for start in patch.starts]
            if (start := await self.app.push_screen_wait(Choose("Go to a file", files))) is not None:
                self._view.go_to(start)

        if (patch := self._view.patch).starts:
            self.attempt(choose)

    def action_revise(self, deed: Literal["apply", "undo", "take_back"]) -> None:
        async def revise() -> None:
            try:
                await getattr(self._reviser, deed)()
            finally:
                self._is_revising = False

        if not self._is_revising:
            self._is_revising = True
            self.tell()
            self.attempt(revise, is_a_deed=True)
