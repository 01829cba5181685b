"""Asking what to change in an agent's file. `authoring` makes the change, as it does for the command line."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace
from textual.app import SuspendNotSupported

from depute.authoring import acts
from depute.authoring.creating import OwnScope, checked_description, checked_name, destination_for
from depute.authoring.drafting import draft_in, for_drafting
from depute.authoring.finding import find_to_delete, find_to_edit, needs_a_copy
from depute.authoring.spelling import Fields
from depute.authoring.templates import Outline, Template, fill
from depute.authoring.tool_choice import Tools, tool_choices, tools_of
from depute.core.calling import to_the_end
from depute.core.errors import UsageError
from depute.definitions.definition import Definition
from depute.runtime.setup import Setup
from depute.tui.commands.agents.tools import Checklist
from depute.tui.commands.desk import Desk
from depute.tui.dialogs import Ask, Choose, Dialog, confirm

_T = TypeVar("_T")

_AFTER_CTRL_C = 130
_SCOPES: list[tuple[str, OwnScope]] = [("This project", "project"), ("You, in every project", "user")]
_STARTS: list[tuple[str, tuple[Template, bool]]] = [
    ("The standard template", ("standard", False)),
    ("A minimal template", ("minimal", False)),
    ("An advanced template", ("advanced", False)),
    ("A model's draft", ("standard", True)),
]


class NoAnswerError(Exception):
    """The user left a dialog, so nothing is changed."""


class Change:
    """One change. Its methods give the file that it left, and raise `DeputeError` or `OSError`."""

    def __init__(self, desk: Desk, setup: Setup, waiting: Callable[[str], None]) -> None:
        self.told: list[str] = []
        self._desk = desk
        self._setup = setup
        self._waiting = waiting

    async def create(self) -> Path:
        setup = self._setup
        scope = await self._ask(Choose("A new agent, for whom?", _SCOPES))
        name, problem, destination = "", "As in sql-reviewer.", None
        while not destination:
            name = await self._ask(Ask("Its name", checked_name, problem, name))
            try:
                destination = await asyncio.to_thread(destination_for, name, scope, setup)
            except UsageError as error:
                problem = str(error)
        description = await self._ask(Ask("When should it be used?", checked_description))
        template, is_drafted = await self._ask(Choose("Start from", _STARTS))
        outline = await self._draft(description) if is_drafted else Outline(name="", description=description)
        outline = replace(outline, name=name, tools=await self._pick_tools(name, outline.tools))
        write = partial(acts.write_new, with_case=True)
        await to_the_end(write, destination, fill(template, outline).encode(), setup, self.told.append)
        return await self._lint(destination.path)

    async def _draft(self, wish: str) -> Outline:
        session = self._desk.session
        self._waiting(f"{session.outlook.model} is drafting it.")
        work = partial(draft_in, wish=wish, roster=self._setup.roster)
        outline, _ = await session.host(work, for_drafting(session.options))
        return outline

    async def edit(self, definition: Definition) -> Path:
        definition = await self._editable(definition)
        path = await self._copy(definition, {}) if needs_a_copy(definition) else definition.path
        assert path
        try:
            with self._desk.screen.app.suspend():  # The screen waits. The agents' thread does not.
                status = self._edit(path)
        except SuspendNotSupported:
            raise UsageError(f"This terminal cannot be lent to an editor. The file is {path}.") from None
        return await self._lint(path, edit_status=status)

    def _edit(self, path: Path) -> int:
        """An error within `suspend` would leave the screen down."""
        try:
            return self._desk.command_line.edit(path, self._setup)
        except OSError as error:
            self.told.append(str(error))
            return 1

    async def choose_tools(self, definition: Definition) -> Path | None:
        if not (definition := await self._editable(definition)).agent:
            raise UsageError("This file is rejected, so its tools are not known. Ctrl+E opens it.")
        if (tools := await self._pick_tools(definition.name, tools_of(definition))) == tools_of(definition):
            return definition.path
        if needs_a_copy(definition):
            return await self._lint(await self._copy(definition, {"tools": tools}))
        await to_the_end(acts.change, definition, {"tools": tools}, self.told.append)
        assert definition.path
        return await self._lint(definition.path)

    async def delete(self, definition: Definition) -> None:
        found = await asyncio.to_thread(find_to_delete, _reference(definition), None, self._setup)
        about = f"{found.path}\nA copy is kept in the state folder."
        if await self._ask(confirm(f"Delete {found.name}?", about, "Delete it")):
            await to_the_end(acts.remove, found, self._setup, self.told.append)

    async def _editable(self, definition: Definition) -> Definition:
        if needs_a_copy(definition) and definition.shadowed_by:
            raise UsageError(f"It is hidden by {definition.shadowed_by}. Change that instead.")
        found = await asyncio.to_thread(find_to_edit, _reference(definition), None, self._setup)
        return definition if needs_a_copy(definition) else found

    async def _copy(self, source: Definition, fields: Fields) -> Path:
        about = f"{acts.why_a_copy(source)}, so you get a copy."
        scope = await self._ask(Choose("A copy, for whom?", _SCOPES, about))
        return await to_the_end(acts.write_copy, source, scope, fields, self._setup, self.told.append)

    async def _pick_tools(self, name: str, tools: Tools) -> Tools:
        self._waiting("Listing the tools.")
        choices, notices = await tool_choices(self._setup)
        return (await self._ask(Checklist(name, tools, choices, "\n".join(notices)))).tools

    async def _lint(self, path: Path, *, edit_status: int = 0) -> Path:
        self._waiting("Checking it.")
        printed = await self._desk.output_of("lint", str(path))
        if edit_status not in (0, _AFTER_CTRL_C) and not printed.status:
            self.told.append("The editor failed. $VISUAL or $EDITOR chooses it.")
        self.told.append(printed.text)
        return path

    async def _ask(self, dialog: Dialog[_T]) -> _T:
        self._waiting("")
        if (answer := await self._desk.ask(dialog)) is None:
            raise NoAnswerError
        return answer


def _reference(definition: Definition) -> str:
    """A name may mean another file, which hides this one."""
    return str(definition.path or definition.name)
