"""Putting a writer's work in the run's own record, where `depute tasks apply` finds it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depute.cluster.records import Records
from depute.cluster.worker.fence import Attempt
from depute.core.receipt import Report
from depute.core.stored_json import as_json
from depute.core.text import well_formed
from depute.workspace.changes import history
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import FORMAT_VERSION, Record, Step
from depute.workspace.changes.results import Results
from depute.workspace.changes.tracker import digest
from depute.workspace.isolation.saving import Saved
from depute.workspace.repository import Repository


class Courier(Struct, frozen=True, kw_only=True):
    """Its methods block, and raise `OSError`, `GitError` or `SupersededError`."""

    run: Records
    attempt: Attempt
    keeper: Keeper
    origin: str

    def deliver(self, report: Report, saved: Saved) -> Report:
        self.attempt.check_is_current()
        if saved.problem and report.workspace:
            report = self._with_workspace_kept(report, Path(report.workspace))
        else:
            report = replace(report, workspace=None)
        if not saved.result:
            return report
        self._publish(saved.result)
        names = list(map(well_formed, self._bundle(saved.result)))
        return replace(report, branch=names[0] if names else None, other_branches=tuple(names[1:]))

    def _publish(self, latest: Step) -> None:
        """All of the agent's work so far, which takes the place of what it handed over before."""
        own, shared, (agent,) = self.keeper.record, Record(self.run.folder), latest.agents
        changes = history.net(Results(own.about([agent])).of(agent))
        step = replace(
            latest,
            id=digest(repr((agent, changes))),
            root=self.origin,
            changes=changes,
            subject=agent,
            of=(),
            branches=(),
        )
        for blob in {each.blob for change in changes for each in (change.before, change.after) if each}:
            shared.blobs.path(blob).parent.mkdir(parents=True, exist_ok=True)
            self.attempt.publish(own.blobs.path(blob), shared.blobs.path(blob))
        shared.path(step.id).parent.mkdir(parents=True, exist_ok=True)
        self.attempt.publish(as_json(step, FORMAT_VERSION), shared.path(step.id))

    def _bundle(self, result: Step) -> Iterator[str]:
        """Each branch leaves the worker's checkout as a file that `git fetch` reads."""
        for branch in result.branches:
            repository = Repository(Path(result.root, branch.repository), self.keeper.environ)
            bundle = self.run.outputs(result.agents[0]) / f"{branch.commit[:12]}.bundle"
            ref, base = f"refs/heads/{branch.name}", repository.resolve("HEAD")
            # git refuses an empty bundle, which one of a commit that the user has would be.
            since = [f"^{base}"] if base and not repository.leads_to(base, branch.commit) else []
            bundle.parent.mkdir(exist_ok=True)
            self.attempt.publish(repository.git("bundle", "create", "-q", "-", ref, *since), bundle)
            repository.git("update-ref", "-d", ref)
            yield f"{branch.name} in {bundle}" + (
                f", for {branch.repository[:-1]}" if branch.repository else ""
            )

    def _with_workspace_kept(self, report: Report, copy: Path) -> Report:
        """Some of the work is nowhere else, and the worker's folders do not last."""
        kept = self.run.outputs(report.id) / f"workspace-{self.attempt.folder.name}"
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(copy, kept, symlinks=True, ignore=lambda at, _: [".git"] * (at == str(copy)))
        error = report.error and report.error.replace(str(copy), well_formed(str(kept)))
        return replace(report, workspace=well_formed(str(kept)), error=error)
