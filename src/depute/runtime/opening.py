"""Beginning a run, or taking hold of a stored one with the options that it had."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from depute.core.errors import ChangeError, StorageError, UsageError
from depute.core.events import StoredEvent
from depute.core.places import Places
from depute.journal.runs import ClusterRun, Manifest, Run, Runs
from depute.journal.summary import Summary
from depute.runtime.options import Options
from depute.runtime.places import find_places
from depute.runtime.setup import Setup, as_flag, load_setup

# Each agent's journal has its model. The rest are about one process.
_NOT_STORED = ("model", "session_id", "resume", "fork_session", "approve", "on_event", "attendant", "stage")


class Opening(Struct, frozen=True, kw_only=True):
    setup: Setup
    run: Run
    manifest: Manifest
    summaries: list[Summary] = []
    round: int = 0
    ancestor: list[StoredEvent] = []
    """With `fork_session`, the journal of the top agent that is copied."""


def open_run(options: Options) -> Opening:
    """Blocks. Raises `UsageError`."""
    if host := options.get("host"):
        return host.open()
    if stage := options.get("stage"):
        from depute.runtime.staging import staged

        setup = staged(stage, options)
        run = Runs(stage.state).new(options.get("session_id"))
        return Opening(setup=setup, run=run, manifest=manifest_of(setup))
    runs, wanted = Runs(find_places(options.get("cwd")).state, with_stores=True), options.get("resume")
    if wanted is None:
        if options.get("fork_session"):
            raise UsageError("--fork-session needs --continue or --resume.")
        setup = load_setup(options)
        return Opening(setup=setup, run=runs.new(options.get("session_id")), manifest=manifest_of(setup))
    run, _ = runs.find(wanted)
    if isinstance(run, ClusterRun):
        raise UsageError(f"Run {run.id} is a cluster's, and goes on only there. See `depute resume`.")
    if options.get("fork_session"):
        return _fork(run, runs, options)
    if options.get("session_id"):
        raise UsageError(
            "--session-id names a new run, so with --continue or --resume it needs --fork-session."
        )
    run.hold()
    try:
        stored, summaries = _stored_manifest(run), _stored_summaries(run)
        goes_on = run.was_interrupted(summaries)
        setup = _set_up_again(stored, options, goes_on=goes_on)
        _take_up_changes(run, stored, setup)
    except BaseException:
        run.release()
        raise
    return Opening(
        setup=setup,
        run=run,
        manifest=replace(
            manifest_of(setup),
            has_main_agent=stored.has_main_agent,
            steps=stored.steps if goes_on else None,
            model=stored.model,
        ),
        summaries=summaries,
        round=max((each.round for each in summaries), default=0) + (not goes_on),
    )


def _take_up_changes(run: Run, stored: Manifest, setup: Setup) -> None:
    """Records what commands had changed when the run was killed."""
    if any((run.folder / name).exists() for name in ("changes", "workspaces")):
        from depute.workspace.changes.keeper import Keeper
        from depute.workspace.isolation.layout import Copy

        if moved := next(
            (each for each in Copy.all_in(run.folder) if stored.root != str(_home_of(setup).root)), None
        ):
            raise UsageError(f"{moved.agent} has a copy of {stored.root}, so this run can go on only there.")
        # If that fails, `tasks undo` will say so.
        with (keeper := Keeper(run.folder, setup.places, setup.environ)).held(), suppress(ChangeError):
            keeper.settle_commands()


def _fork(source: Run, runs: Runs, options: Options) -> Opening:
    setup = _set_up_again(_stored_manifest(source), options, goes_on=False)
    ancestor = source.history(principal(_stored_summaries(source), source.id).id)
    run = runs.new(options.get("session_id"))
    return Opening(setup=setup, run=run, manifest=manifest_of(setup), ancestor=ancestor)


def principal(summaries: list[Summary], run_id: str) -> Summary:
    """The agent that a new prompt is for: the main one, or else the only top one."""
    tops = [each for each in summaries if not each.parent]
    mains = [each for each in tops if each.commission and each.commission.role == "main"]
    if len(candidates := mains or tops) != 1:
        raise UsageError(f"Run {run_id} has {len(tops)} top agents. Name one, with `depute tasks send`.")
    return candidates[0]


def _stored_summaries(run: Run) -> list[Summary]:
    summaries = run.summaries()
    if lost := next((each for each in summaries if not each.commission), None):
        raise StorageError(
            f"{run.journal(lost.id)} has lost the line with its restrictions, so the run cannot go on."
        )
    return summaries


def _stored_manifest(run: Run) -> Manifest:
    if manifest := run.manifest():
        return manifest
    raise UsageError(
        f"Run {run.id} did not store its restrictions, so it cannot go on. `depute tasks logs` shows it."
    )


def _set_up_again(stored: Manifest, given: Options, *, goes_on: bool) -> Setup:
    setup = load_setup(cast("Options", options_again(stored, given, goes_on=goes_on)))
    here, there = find_places(given.get("cwd")).cwd, setup.users.cwd
    moved = [] if there == here else [f"This run works in {there}. --here would move it."]
    return replace(setup, notices=(*moved, *setup.notices))


def options_again(stored: Manifest, given: Options, *, goes_on: bool) -> dict[str, Any]:
    """Those that the run had, under those that are given now. Blocks. Raises `UsageError`."""
    options: dict[str, Any] = {"default_mode": "default", "model": stored.model, **stored.options}
    # Leave to do anything was given for one job, not for whatever is asked next.
    if options.get("permission_mode") == "bypassPermissions" and not goes_on:
        del options["permission_mode"]
    here, there = find_places(given.get("cwd")).cwd, options["cwd"]
    if given.get("cwd") and str(here) != there:
        options.pop("trust", None)  # That was given for the other folder.
    elif not os.path.isdir(there):
        raise UsageError(f"This run worked in {there}, which is gone. --here goes on in the current folder.")
    if (folder := options.get("work_dir")) and not os.path.isdir(folder):
        raise UsageError(f"This run worked in {folder}, which is gone. Start it again.")
    options |= {name: value for name, value in given.items() if value is not None}
    for name in given.keys() & {"agents", "settings"}:
        options[name] = _from(here, options.get(name))
    for name in given.keys() & {"plugin_dirs", "mcp_config"}:
        options[name] = [_from(here, each) for each in options.get(name) or ()]
    return options


def _from(here: Path, value: Any) -> Any:
    """A path that is given now starts from here, although the run works elsewhere."""
    return (
        str(here / value) if isinstance(value, str | os.PathLike) and os.path.exists(here / value) else value
    )


def manifest_of(setup: Setup) -> Manifest:
    given: dict[str, Any] = {
        name: value for name, value in setup.options.items() if name not in _NOT_STORED and value is not None
    }
    for name in given.keys() & {"agents", "settings"}:
        given[name] = None if isinstance(given[name], list | tuple) else as_flag(given[name])
    for name in given.keys() & {"plugin_dirs", "mcp_config"}:
        given[name] = list(map(as_flag, given[name]))
    for name in given.keys() & {"config_dir", "work_dir"}:
        given[name] = os.path.realpath(os.path.expanduser(given[name]))
    folders = setup.places.extra_dirs[: len(given.get("add_dirs", ()))]
    given.setdefault("default_mode", "auto")
    given |= {"cwd": str(_home_of(setup).cwd), "add_dirs": list(map(str, folders))}
    return Manifest(root=str(_home_of(setup).root), options=given)


def _home_of(setup: Setup) -> Places:
    """The project that lists the run as its own."""
    return setup.places if setup.stage else setup.users
