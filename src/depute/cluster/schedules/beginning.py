"""On a worker, making an ordinary run of a firing, or else a record of why there is none."""

import asyncio
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from temporalio import activity
from temporalio.exceptions import ApplicationError

from depute.cluster import closing, founding
from depute.cluster.flow import Page, Ticket, first_page
from depute.cluster.papers import Job
from depute.cluster.records import Records
from depute.cluster.schedules import sweeping
from depute.cluster.schedules.firing import Call
from depute.cluster.schedules.templates import Shelf, Template
from depute.cluster.shipping.packing import pack
from depute.cluster.store import Store
from depute.cluster.worker.capping import Capper
from depute.cluster.worker.grounds import Ground
from depute.cluster.worker.parts import MOST_TRIES
from depute.core.calling import to_the_end
from depute.core.errors import GitError, UsageError
from depute.core.links import real_path
from depute.core.text import well_formed
from depute.journal.results import Result
from depute.journal.runs import COMMAND_JOB, Manifest
from depute.runtime.redaction import redact
from depute.runtime.setup import Setup
from depute.workspace.sandbox.folders import remove_tree

_FETCHES = 3
_BEAT_SECONDS = 0.25

_log = logging.getLogger("depute")


class Beginner(Struct, frozen=True, kw_only=True):
    store: Store
    own: Setup
    quarters: Path
    tell: Callable[[str], None]

    @activity.defn
    async def begin(self, call: Call, run_id: str) -> Page | None:
        """None if there is nothing to run."""
        work = asyncio.create_task(to_the_end(self._begin, call, run_id, activity.info().attempt))
        try:
            while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
                activity.heartbeat()
            return work.result()
        except Exception as error:
            _log.debug("Run %s did not begin", run_id, exc_info=True)
            self.tell(f"Leaving the start of run {run_id} for another try: {_words(error)}")
            raise ApplicationError("The worker's log says why.", type=type(error).__name__) from None
        finally:
            await asyncio.gather(work, return_exceptions=True)

    def _begin(self, call: Call, run_id: str, number: int) -> Page | None:
        """`number` counts Temporal's tries. Of two that overlap, the first to finish founds the run."""
        self.store.check_is_there()
        run, template = self.store.run(run_id), None
        try:
            if not run.folder.exists():
                template = Shelf.of(self.store, call.name).template()
                if not template or template.id != call.template:
                    self.tell(f"Passing over a firing of {call.name}, which the store no longer has.")
                    return None
                if number > MOST_TRIES:
                    raise UsageError(
                        f"It was tried {MOST_TRIES} times, and its worker or the store was lost."
                    )
                self._found(call.name, run, template)
        except Exception as error:
            if not run.folder.exists():
                if number < _tries_for(error):
                    raise
                self._give_up(run, template, _words(error))
        if not run.is_open(COMMAND_JOB, 1):
            return None
        ticket = Ticket(self.store.id, run.id, COMMAND_JOB, 1)
        return first_page(ticket, run.job(COMMAND_JOB), run.charter(1))

    def _found(self, name: str, run: Records, template: Template) -> None:
        capper = Capper(own=self.own, charter=template.charter, store=self.store.folder)
        ground = Ground(self.quarters, capper, template.remote)

        def fill(draft: Records) -> None:
            if template.remote:
                draft.save_job(self._fetch(template, ground, draft.snapshot))
            else:
                shutil.copytree(Shelf.of(self.store, name).snapshot, draft.snapshot, copy_function=os.link)
                draft.save_job(template.job)
            draft.open(COMMAND_JOB, 1)

        try:
            charter = replace(template.charter, origin=ground.origin)
            founding.found(self.store, run.id, template.manifest, charter, fill)
        finally:
            remove_tree(ground.folder)

    def _fetch(self, template: Template, ground: Ground, snapshot: Path) -> Job:
        """Nothing that was fetched is read as settings here. Read rules bind the agents, as in any clone."""
        ground.clone(None)
        root, subfolder = real_path(ground.root), template.charter.subfolder
        if not ((cwd := root / subfolder).is_dir() and real_path(cwd).is_relative_to(root)):
            raise UsageError(f"{template.remote} has no folder {subfolder}, where the schedule was added.")
        job = sweeping.on_a_clone(template.job, template.patterns, cwd, root)
        pack(replace(self.own.places, root=root, cwd=cwd), snapshot, self.own.environ, lambda _: False)
        return job

    def _give_up(self, run: Records, template: Template | None, why: str) -> None:
        """Leaves a run that has no job, and only an error for its result."""
        self.tell(f"Giving up on run {run.id}. {why}")
        manifest = template.manifest if template else Manifest(root="", options={})
        with founding.drafting(self.store, run.folder) as folder:
            closing.keep_result(draft := Records(folder), Result("", None, f"It could not begin. {why}"))
            draft.save(replace(manifest, steps="done"))


def _tries_for(error: Exception) -> int:
    """A network may be back soon, or another worker have the credentials."""
    return 1 if isinstance(error, UsageError) else _FETCHES if isinstance(error, GitError) else MOST_TRIES


def _words(error: Exception) -> str:
    return redact(well_formed(str(error))).removesuffix(".") + "."
