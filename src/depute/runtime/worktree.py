"""One copy of the project for several top agents. It is their tenant too, so it lasts between them."""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from depute.core.calling import to_the_end
from depute.core.errors import IsolationError, UsageError
from depute.core.work import Work
from depute.journal.steps import digest
from depute.runtime import footprint
from depute.runtime.copying import make_copy
from depute.runtime.services import Services
from depute.runtime.site import Site
from depute.runtime.siting import places_at
from depute.runtime.unreadable import is_unreadable
from depute.workspace.changes.results import Results
from depute.workspace.isolation import saving, shared
from depute.workspace.isolation.layout import Copy


class Worktree:
    """Use it with `async with`, which waits for its agents at the end and saves their work as one branch."""

    def __init__(self, name: str, services: Services, prepare_folder: Callable[[], None]) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"A worktree's name is a string that is not empty, not {name!r}.")
        self.id = digest(services.run.id, "worktree", name, size=6)
        """What `depute.diff`, `apply` and `undo` take."""
        self.work = Work()
        """Empty until the block has ended."""
        self._name = name
        self._services = services
        self._prepare_folder = prepare_folder
        self._tenancy = services.copies[self.id]
        self._copy = Copy.of(self.id, services.run.folder, services.setup.places.root)

    async def __aenter__(self) -> Self:
        places = await places_at(Site((self.id,)), self._services)
        async with self._tenancy.turn:
            if self.id in self._tenancy.tenants:
                raise UsageError(f"The worktree {self._name!r} is open already.")
            try:
                await to_the_end(self._open, places.is_mounted)
            except (IsolationError, OSError) as error:
                raise UsageError(f"A copy of the project could not be made: {error}.") from None
            self._tenancy.tenants.add(self.id)
            self._services.worktrees.add(self.id)
        return self

    def _open(self, can_mount: bool) -> None:
        """Work that was saved needs no new copy, unless an agent goes on with it."""
        services = self._services
        self._prepare_folder()
        shared.register(services.run.folder, self.id)
        if not (self._copy.beginning() or self._results().of(self.id)):
            beginning, _ = make_copy(
                [self.id],
                services,
                name=self._name,
                is_denied=is_unreadable(services.setup),
                can_mount=can_mount,
                base_ref=services.setup.claude.base_ref,
            )
            self._copy.mark_whole(beginning)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is None:
                await self._all_ended()
        finally:
            for agent in self._tenancy.holders:
                agent.stop("stopped")
            await self._all_ended()
            async with self._tenancy.turn:
                self._tenancy.tenants.remove(self.id)
                self.work = await to_the_end(self._close, error is not None, self._awaits_anyone())

    async def _all_ended(self) -> None:
        while running := [each for each in self._tenancy.agents() if each.is_running]:
            await asyncio.gather(*(each.ended() for each in running))

    def _awaits_anyone(self) -> bool:
        """A step that ran out of money goes on too, when its run is resumed with more."""
        receipts = filter(None, (each.summary.receipt for each in self._tenancy.holders))
        return self._tenancy.awaits_anyone() or any(each.awaits_budget for each in receipts)

    def _close(self, was_interrupted: bool, is_awaited: bool) -> Work:
        """A copy that stays is saved to the same branch next time."""
        keeper, places = self._services.keeper, self._services.setup.places
        problem, stays = None, False
        if self._copy.beginning():
            saved = saving.save(self._copy, keeper)
            problem, has_work = saved.problem, saved.result and saved.result.changes
            stays = bool(problem or is_awaited or (was_interrupted and has_work))
        if self._copy.home.exists() and not stays:  # A kill may have left part of one.
            saving.remove(self._copy, keeper, places.root)
        results = self._results().of(self.id)
        work = footprint.work_of(results[-1], keeper, places) if results else Work()
        return replace(work, error=problem and saving.explain(problem, self._copy))

    def _results(self) -> Results:
        return Results(self._services.keeper.record.about([self.id]))
