"""An ordinary runtime for one part, joined to its worker and to its run in the store."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from depute.cluster.records import Records
from depute.cluster.worker.fence import Attempt
from depute.cluster.worker.grounds import Ground
from depute.cluster.worker.handing_over import Courier
from depute.cluster.worker.sittings import Sitting
from depute.core.calling import to_the_end
from depute.core.errors import GitError, StorageError
from depute.core.receipt import Report
from depute.core.text import well_formed
from depute.journal.runs import Manifest, Run
from depute.providers.registry import Providers
from depute.runtime.opening import Opening
from depute.runtime.setup import Setup
from depute.workspace.changes.keeper import Keeper
from depute.workspace.isolation.saving import Saved
from depute.workspace.sandbox import Sandbox

STORED_FOLDERS = ("changes", "steps")

_MOVED = (
    "[You were interrupted, and go on elsewhere. Your working folder is now {folder}. Its files are as your "
    "last finished call left them. Gone are commits, $TMPDIR, background commands, and ignored files that "
    "commands made, such as build output and installed dependencies.]"
)


class PartOfRun(Run):
    """Its copies of the project are on the worker's disk. All else is written in the try's folder."""

    def __init__(self, folder: Path, whole: Records, attempt: Attempt) -> None:
        super().__init__(folder / whole.id)
        self.is_settled = False
        self.shown: set[str] = set()
        """The agents whose journals the whole run has."""
        self._whole = whole
        self._attempt = attempt

    def lay_out(self) -> None:
        self.folder.mkdir(parents=True)
        for name in STORED_FOLDERS:
            (self.folder / name).symlink_to(self._attempt.folder / name)
        # By way of the try's folder, so that one that was taken over can swallow no letter.
        letters = os.path.relpath(self._whole.folder / "letters", self._attempt.folder)
        (self.folder / "letters").symlink_to(self._attempt.folder / letters)
        for journal in list(self.journals()):
            self.show(journal)

    def journal(self, agent_id: str) -> Path:
        return self._attempt.folder / f"{agent_id}.jsonl"

    def journals(self) -> Iterator[Path]:
        return self._attempt.folder.glob("*.jsonl")

    def outputs(self, agent_id: str) -> Path:
        return self._whole.outputs(agent_id)

    def tmp(self, agent_id: str) -> Path:
        """An earlier try may still have its own, on this very machine."""
        return super().tmp(f"{agent_id}-{self.folder.parent.name}")

    def show(self, journal: Path) -> None:
        if journal.stem not in self.shown:
            journal.touch(0o600)
            self._attempt.publish(journal, self._whole.journal(journal.stem))
            self.shown.add(journal.stem)

    def save(self, manifest: Manifest) -> None:
        self.is_settled = manifest.steps == "done"

    def hold(self) -> None:
        """The fence does the work of a lock."""

    @property
    def is_live(self) -> bool:
        return True


class PartHost:
    def __init__(
        self,
        sitting: Sitting,
        ground: Ground,
        setup: Setup,
        attempt: Attempt,
        providers: Providers,
        sandbox: Sandbox,
    ) -> None:
        self.providers = providers.narrowed(sitting.capper.charter.preferences.available_models)
        self.sandbox = sandbox
        self.purse, self.unpriced = sitting.pool.purse, sitting.pool.unpriced
        self.run = PartOfRun(ground.folder / os.urandom(4).hex(), sitting.run, attempt)
        self._whole = sitting.run
        self._ground = ground
        self._setup = setup
        self._attempt = attempt
        self._moved: set[str] = set()

    def open(self) -> Opening:
        self.run.lay_out()
        self._moved = set(self.run.shown)
        options = self._setup.options | {"host": self, "on_event": lambda _: None}  # The journals have them.
        return Opening(
            setup=replace(self._setup, options=options),
            run=self.run,
            manifest=Manifest(root=str(self._ground.root), options={}),
            summaries=self.run.summaries(),
        )

    async def git_status(self) -> str | None:
        return await self._ground.git_status()

    def news_for(self, agent_id: str, folder: Path) -> str | None:
        if agent_id not in self._moved:
            return None
        self._moved.remove(agent_id)
        return _MOVED.format(folder=folder)

    async def hand_over(self, report: Report, saved: Saved | None, keeper: Callable[[], Keeper]) -> Report:
        report = replace(report, journal=well_formed(str(self._whole.journal(report.id))))
        if not saved:
            return replace(report, workspace=None)
        courier = Courier(run=self._whole, attempt=self._attempt, keeper=keeper(), origin=self._ground.origin)
        try:
            return await to_the_end(courier.deliver, report, saved)
        except (OSError, GitError) as error:
            raise StorageError(f"The work of {report.id} cannot be put in the store: {error}.") from None
