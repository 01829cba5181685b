"""Showing, applying and undoing the work of a run, stored or live."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import ChangeError, GitError, ToolError, UsageError
from depute.core.links import real_path
from depute.core.revision import Revision
from depute.core.text import well_formed
from depute.journal.runs import Run, Runs
from depute.runtime.places import find_places
from depute.workspace.changes import history, revising
from depute.workspace.changes.diffs import patch
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import Step
from depute.workspace.isolation import saving
from depute.workspace.isolation.layout import Copy


def diff(task_id: str) -> str:
    """What an agent and its descendants changed, as a patch. For an isolated one, that is its result."""
    return well_formed(os.fsdecode(raw_diff(task_id)))


def raw_diff(task_id: str) -> bytes:
    with _opened(task_id) as work:
        return b"".join(work.patches())


def apply(task_id: str, *, force: bool = False, dry_run: bool = False) -> Revision:
    """Merges an isolated agent's work into the project as it is now. A conflict raises `ConflictError`."""
    with _opened(task_id) as work:
        result = work.result()
        return revising.apply(work.keeper, result.agents[0], Path(result.root), force=force, dry_run=dry_run)


def undo(
    task_id: str, paths: Sequence[str | os.PathLike[str]] = (), *, force: bool = False, dry_run: bool = False
) -> Revision:
    """Reverts what an agent and its descendants changed, or an earlier revision, and keeps later edits."""
    if isinstance(paths, str):
        raise UsageError("Give paths as a list, not as one string.")
    with _opened(task_id) as work:
        return work.undo([real_path(Path(each).parent) / Path(each).name for each in paths], force, dry_run)


@contextmanager
def mended(run: Run) -> Iterator[tuple[Keeper, dict[str, str]]]:
    """Its keeper, once what a kill left unrecorded is recorded. And by agent, why a copy cannot be saved."""
    keeper, problems = Keeper(run.folder, find_places(), os.environ), {}
    with keeper.held():
        if not run.is_live:
            keeper.settle_commands()
            for copy in (each for each in Copy.all_in(run.folder) if each.beginning()):
                if problem := saving.save(copy, keeper).problem:
                    problems[copy.agent] = f"{problem}. Its workspace is {copy.root}"
        yield keeper, problems


@contextmanager
def _opened(task_id: str) -> Iterator["_Work"]:
    run, found = Runs(find_places().state).find(task_id, or_revision=True)
    try:
        with mended(run) as (keeper, problems):
            yield _Work(run, found, keeper, problems)
    except (GitError, ToolError) as error:
        raise ChangeError(f"{str(error).removesuffix('.')}.") from None


class _Work:
    """That of a whole run, of an agent with its descendants, or of one revision by the user."""

    def __init__(self, run: Run, found: str | None, keeper: Keeper, problems: dict[str, str]) -> None:
        self.keeper = keeper
        self._id = found or run.id
        self._problems = problems
        self._steps = keeper.record.steps()
        is_live, summaries = run.is_live, run.summaries()
        self._agents: list[str] = []
        for each in summaries:  # Parents come first.
            self._agents += [each.id] * (found in (None, each.id) or each.parent in self._agents)
        self._running = [
            each.id for each in summaries if is_live and not each.receipt and each.id in self._agents
        ]
        tops = [each.id for each in summaries if not each.parent]
        self._head = found or (tops[0] if len(tops) == 1 else "")

    def _among(self, steps: Sequence[Step]) -> list[Step]:
        if self._agents:
            return history.made_by(steps, self._agents)
        return [each for each in steps if each.id.partition("-")[0] == self._id]

    def _check_ended(self) -> None:
        if self._running:
            raise UsageError(f"{self._running[0]} is still at work. Wait for it, or use `depute tasks stop`.")

    def _waiting(self) -> list[Step]:
        latest = {step.agents[0]: step for step in self._steps if step.kind == "result"}
        done = history.applied(self._steps)
        return [
            step
            for agent, step in latest.items()
            if agent in self._agents and step.changes and step.id not in done
        ]

    def result(self) -> Step:
        self._check_ended()
        own = history.results_of(self._steps, self._head)[-1:]
        if len(candidates := own or self._waiting()) == 1:
            return candidates[0]
        if candidates:
            names = ", ".join(each.agents[0] for each in candidates)
            raise UsageError(f"{self._id} has several isolated agents with changes. Apply each: {names}.")
        if problem := self._problems.get(self._head):
            raise ChangeError(f"The work of {self._id} could not be saved: {problem}.")
        where = " Its changes are in your files already." if self._among(self._steps) else ""
        raise UsageError(f"{self._id} has no isolated work to apply.{where}")

    def undo(self, paths: Sequence[Path], force: bool, dry_run: bool) -> Revision:
        self._check_ended()
        steps = [
            each
            for each in self._among(history.in_force(self._steps))
            if not self.keeper.is_a_copy(each.root)
        ]
        doubted = (
            [] if paths or force else [each for each in steps if history.is_in_doubt(each, self._agents)]
        )
        steps = revising.only(steps, paths) if paths else [each for each in steps if each not in doubted]
        for path in paths:
            if not any(each.changes or each.git.staged for each in revising.only(steps, [path])):
                raise UsageError(f"{self._id} has no change to {path} that could be undone.")
        revision = Revision(id=None, files={})
        if steps:
            revision = revising.undo(self.keeper, steps, force=force, dry_run=dry_run)
        in_doubt = tuple(map(well_formed, sorted(history.chains(doubted))))
        return replace(revision, in_doubt=in_doubt, notes=tuple(self._notes_on_undoing(steps, revision)))

    def _notes_on_undoing(self, steps: Sequence[Step], revision: Revision) -> Iterator[str]:
        moves = [each.git for each in steps if each.git.head_before != each.git.head_after]
        if moves and (start := moves[0].head_before) != moves[-1].head_after:
            yield f"Its commits and checkouts stay. Before them, HEAD was {(start or 'unborn')[:12]}."
        if revision.files or revision.in_git:
            return
        if any(self.keeper.is_a_copy(each.root) for each in self._among(self._steps)) or self._waiting():
            yield "Work in an isolated agent's own copy changes your files only once it is applied."
        ids = {each.id for each in steps}
        for step in [each for each in history.in_force(self._steps) if each.changes and ids & {*each.of}][
            -1:
        ]:
            yield f"It has been undone. To bring it back: depute tasks undo {step.id.partition('-')[0]}"

    def patches(self) -> Iterator[bytes]:
        blobs, environ = self.keeper.record.blobs, self.keeper.environ
        results = [] if self._running else history.results_of(self._steps, self._head)[-1:]
        steps = self._among(self._steps)
        if results:
            steps = [
                *results,
                *(each for each in steps if not (each.kind == "apply" or self.keeper.is_a_copy(each.root))),
            ]
        elif own := [each for each in steps if not self._is_in_a_childs_copy(each)]:
            steps = own
        by_root = history.by_root(steps)
        for root, some in by_root.items():
            yield from (
                os.fsencode(f"# {line}\n") for line in self._labels(some, root if len(by_root) > 1 else "")
            )
            yield from (patch(batch, blobs, environ) for batch in history.rounds(some))

    def _is_in_a_childs_copy(self, step: Step) -> bool:
        agent = self.keeper.is_a_copy(step.root) and Copy.around(Path(step.root)).agent
        return agent in self._agents and agent != self._head

    def _labels(self, steps: Sequence[Step], root: str) -> Iterator[str]:
        yield from [f"In {root}"] if root else []
        left = history.chains(steps)
        for step in (each for each in steps if each.kind == "command"):
            names = [each.path for each in step.changes if each.path in left]
            some = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
            doubt = " (perhaps by someone else)" if history.is_in_doubt(step, self._agents) else ""
            yield from (
                [" ".join(f"Changed while it ran `{step.subject}`{doubt}: {some}".split())] if names else []
            )
