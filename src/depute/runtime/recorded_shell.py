"""A shell whose commands can be undone."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.core.calling import to_the_end
from depute.core.errors import GitError, ToolError
from depute.core.shell import Command, CommandResult, Shell
from depute.workspace.changes.blame import Runner
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.tracker import PULSE_SECONDS


class RecordedShell(Struct, frozen=True, kw_only=True):
    shell: Shell
    keeper: Keeper
    agent_id: str
    trees: Sequence[Path]
    owned: Sequence[Path] | None
    changed_by: Callable[[str], Sequence[Path]]
    holds_observers: bool
    """The sandbox keeps a command that only looks from writing."""
    notify: Callable[[str], None]
    tidy: Callable[[], None]
    """Is called after each command, and blocks."""

    async def run(self, command: Command) -> CommandResult:
        if command.observes and self.holds_observers:
            return await self.shell.run(command)
        owned = None if self.owned is None else tuple(map(str, self.owned))
        targets = tuple(map(str, await asyncio.to_thread(self.changed_by, command.text)))
        runner = Runner(
            targets=targets,
            agent=self.agent_id,
            command=command.text,
            owned=owned,
            in_background=bool(command.output_file),
            round=self.keeper.round,
        )
        runners = {tree: replace(runner) for tree in self.trees}
        pulse = asyncio.create_task(self._pulse())
        try:
            too_large = await to_the_end(self._begin, runners)
            return await self.shell.run(replace(command, irreplaceable=too_large))
        finally:
            pulse.cancel()
            for failure in await to_the_end(self._end, runners):
                self.notify(failure)

    def _begin(self, runners: dict[Path, Runner]) -> tuple[Path, ...]:
        too_large: list[Path] = []
        for tree, runner in runners.items():
            try:
                too_large += (tree / name for name in self.keeper.tracker(tree).begin(runner).too_large)
            except (GitError, OSError) as error:
                raise ToolError(
                    f"The command was not run, as it could not be undone. No snapshot of {tree} could be "
                    f"taken: {error}. To run commands without one, the user can set `undo = false`."
                ) from None
        return tuple(too_large)

    def _end(self, runners: dict[Path, Runner]) -> list[str]:
        self.tidy()
        failures = []
        for tree, runner in runners.items():
            try:
                self.keeper.tracker(tree).end(runner)
            except (GitError, OSError) as error:
                what = f"What a command changed in {tree} is not on the receipt"
                failures.append(f"{what}: {error}. `tasks undo` will look again.")
        return failures

    async def _pulse(self) -> None:
        while True:
            await asyncio.sleep(PULSE_SECONDS)
            for tree in self.trees:
                await asyncio.to_thread(self.keeper.tracker(tree).pulse)
