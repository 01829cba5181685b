"""Showing, applying and undoing the work of a run, stored or live."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from depute.core.errors import ChangeError, GitError, UsageError
from depute.core.links import real_path
from depute.core.revision import Revision
from depute.core.text import well_formed
from depute.journal.runs import ClusterRun, Run
from depute.runtime.finding import find
from depute.runtime.patches import patches, remarks_on_branches
from depute.runtime.places import find_places
from depute.runtime.selection import Held, Selection
from depute.workspace.changes import history, revising
from depute.workspace.changes.keeper import Keeper
from depute.workspace.changes.record import CLONED, Step
from depute.workspace.git_folders import git_dirs
from depute.workspace.isolation import saving
from depute.workspace.isolation.layout import Copy
from depute.workspace.repository import Repository


def diff(task_id: str | Held, *, round: int | None = None) -> str:
    """What an agent and its descendants changed, as a patch. For an isolated one, that is its result."""
    return well_formed(os.fsdecode(raw_diff(task_id, round)))


def raw_diff(task_id: str | Held, round_number: int | None) -> bytes:
    with _opened(task_id, round_number) as (chosen, _):
        return b"".join(patches(chosen))


def apply(task_id: str | Held, *, force: bool = False, dry_run: bool = False) -> Revision:
    """Merges an isolated agent's work into the project as it is now. A conflict raises `ConflictError`."""
    with _opened(task_id) as (chosen, problems):
        chosen.check_ended()
        agents = chosen.to_apply()
        if len(agents) > 1:
            raise UsageError(
                f"{chosen.id} has several isolated agents with changes. Apply each: {', '.join(agents)}."
            )
        if not agents and chosen.head in problems:
            raise ChangeError(f"The work of {chosen.id} could not be saved: {problems[chosen.head]}.")
        if not agents:
            raise UsageError(f"{chosen.id} has no isolated work to apply.{_whereabouts(chosen)}")
        results = chosen.results.to_apply(agents[0])
        root = _home_of(results[-1], chosen.run)
        revision = revising.apply(chosen.keeper, results, root, force=force, dry_run=dry_run)
        return replace(revision, notes=(*revision.notes, *remarks_on_branches(results)))


def _home_of(result: Step, run: Run) -> Path:
    """A cluster's work that has no folder on this machine is for any clone that has its commit."""
    commit = result.git.head_before or ""

    def has_commit(folder: Path) -> bool:
        return bool(git_dirs(folder) and Repository(folder, os.environ).having([commit]))

    if not result.root.startswith(CLONED):
        sent = Path(result.root)
        if not (isinstance(run, ClusterRun) and commit):
            return sent
        if has_commit(sent) if git_dirs(sent) else sent.is_dir():  # Another project may have that path here.
            return sent
    if not has_commit(root := find_places().root):
        url = result.root.removeprefix(CLONED)
        raise UsageError(f"That work is on {url}. Apply it in a clone that has fetched {commit[:12]}.")
    return root


def authors(task_id: str | Held, paths: Sequence[str]) -> list[str]:
    """Who can resolve conflicts in these files: of a worktree's agents, the last to change each."""
    with _opened(task_id) as (chosen, _):
        steps = (each for each in chosen.among(chosen.steps) if chosen.keeper.is_a_copy(each.root))
        last = {each.path: step.agents[0] for step in steps for each in step.changes}
        found = sorted({last[path] for path in paths if path in last})
        return found if found and chosen.head in chosen.worktrees else chosen.to_apply()


def last_revision(task_id: Held) -> str | None:
    """Undoing this takes back what the user last did with the work, here or with `depute tasks`."""
    with _opened(task_id) as (chosen, _):
        return chosen.last_revision()


def _whereabouts(chosen: Selection) -> str:
    for step in chosen.among(chosen.steps)[-1:]:
        if not chosen.keeper.is_a_copy(step.root):
            return " Its changes are in your files already."
        return f" It shared the copy of {Copy.around(Path(step.root)).agent}, so apply that."
    return ""


def undo(
    task_id: str | Held,
    paths: Sequence[str | os.PathLike[str]] = (),
    *,
    round: int | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Revision:
    """Reverts what an agent and its descendants changed, or an earlier revision, and keeps later edits."""
    if isinstance(paths, str):
        raise UsageError("Give paths as a list, not as one string.")
    named = {str(real_path(Path(each).parent) / Path(each).name) for each in map(os.path.abspath, paths)}
    with _opened(task_id, round) as (chosen, _):
        chosen.check_ended()
        steps = chosen.in_users_trees(chosen.among(history.in_force(chosen.steps), as_bystander=bool(named)))
        doubted = [
            each for each in steps if history.is_in_doubt(each, chosen.agents) and not (named or force)
        ]
        if named:
            steps, unmet = history.only(steps, named)
            if unmet:
                raise UsageError(f"{chosen.id} has no change to {min(unmet)} that could be undone.")
        undecided, steps = steps, history.without(steps, doubted)
        revision = Revision(id=None, root=well_formed(doubted[0].root if doubted else os.getcwd()), files={})
        if steps:
            revision = revising.undo(chosen.keeper, steps, force=force, dry_run=dry_run)
        in_doubt = tuple(map(well_formed, sorted(history.chains(undecided).keys() & history.chains(doubted))))
        notes = tuple(map(well_formed, _notes_on_undoing(chosen, steps, doubted, revision)))
        return replace(revision, in_doubt=in_doubt, notes=notes)


def _notes_on_undoing(
    chosen: Selection, steps: Sequence[Step], doubted: Sequence[Step], revision: Revision
) -> Iterator[str]:
    moves = [each.git for each in steps if each.git.head_before != each.git.head_after]
    if moves and (start := moves[0].head_before) != moves[-1].head_after:
        yield f"Its commits and checkouts stay. Before them, HEAD was {(start or 'unborn')[:12]}."
    if any(each.git.merges for each in steps):
        yield "git's record of conflicts stays as it left it. Look at `git status` before you commit."
    if lost := [name for each in (*steps, *doubted) for name in each.lost]:
        yield f"These were too large to keep, and are gone or were moved: {', '.join(lost)}."
    if any(each.git.staged or each.git.dropped for each in doubted):
        yield "git's index or stash changed too, perhaps by someone else's hand. --force reverts that."
    if revision.files or revision.in_git:
        return
    if chosen.waiting() or any(chosen.keeper.is_a_copy(each.root) for each in chosen.among(chosen.steps)):
        yield "Work in an isolated agent's own copy changes your files only once it is applied."
    ids = {each.id for each in steps}
    if undoings := [each for each in history.in_force(chosen.steps) if each.changes and ids & {*each.of}]:
        yield f"It has been undone. To bring it back: depute tasks undo {undoings[-1].id.partition('-')[0]}"


@contextmanager
def mended(run: Run, cut_off: Collection[str] = ()) -> Iterator[tuple[Keeper, dict[str, str]]]:
    """Its keeper, once what a kill left unrecorded is recorded. And by agent, why a copy cannot be saved.

    In a live run, whose opening has settled the commands, only the copies of `cut_off` are saved.
    Raises `ChangeError`.
    """
    keeper, problems = Keeper(run.folder, find_places(), os.environ), {}
    with keeper.held():
        if not (is_live := run.is_live):
            keeper.settle_commands()
        for copy in (each for each in Copy.all_in(run.folder) if not is_live or each.agent in cut_off):
            if copy.beginning() and (problem := saving.save(copy, keeper).problem):
                problems[copy.agent] = f"{problem}. Its workspace is {copy.root}"
        yield keeper, problems


@contextmanager
def _opened(
    task_id: str | Held, round_number: int | None = None
) -> Iterator[tuple[Selection, dict[str, str]]]:
    if isinstance(task_id, Held):
        run, found, cut_off = task_id.run, task_id.id or None, task_id.cut_off
    else:
        (run, found), cut_off = find(task_id, or_revision=True), frozenset()
    try:
        with mended(run, cut_off) as (keeper, problems):
            yield Selection(run, found, keeper, round_number, cut_off), problems
    except GitError as error:
        raise ChangeError(f"{error}.") from None
