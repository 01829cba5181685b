"""An eval, as a process: what it runs, its signals and its exit status."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from depute.cli import eval_view
from depute.cli.questions import choose_first_model, is_interactive
from depute.cli.signals import on_signals
from depute.cli.terminal import warn
from depute.core.errors import UsageError
from depute.evals.against import as_they_were
from depute.evals.finding import Subject, find_subjects, with_cases
from depute.evals.homes import SUFFIXES
from depute.evals.junit import as_junit
from depute.evals.plan import Manner, Trial, Variant, plan_trials
from depute.evals.results import Result
from depute.evals.running import run_trials
from depute.evals.tally import Tally
from depute.runtime.options import Options
from depute.runtime.setup import Setup, load_setup

_STATUSES = {"passed": 0, "failed": 1, "error": 2}


class Wishes(Struct, frozen=True, kw_only=True):
    """The command's own arguments."""

    targets: tuple[str, ...]
    patterns: tuple[str, ...]
    everything: bool
    lists: bool
    repeat: int | None
    models: tuple[str, ...]
    against: str | None
    judge_model: str | None
    record: bool
    replay: bool
    from_run: str | None
    junit: str | None
    keep: bool
    as_json: bool


def carry_out(wishes: Wishes, options: Options) -> int:
    """The exit status."""
    setup = load_setup(options)
    if wishes.from_run is not None:
        return _write_case(wishes, wishes.from_run, setup)
    subjects = with_cases(find_subjects(wishes.targets, setup, everything=wishes.everything), wishes.patterns)
    if wishes.lists:
        eval_view.show_cases(subjects, setup, as_json=wishes.as_json)
        for fault in (faults := [each.fault for each in subjects if each.fault]):
            warn(fault)
        return _STATUSES["error" if faults else "passed"]
    if not (wishes.models or wishes.replay or wishes.as_json) and is_interactive():
        choose_first_model(None, options)
        setup = load_setup(options)
    trials = plan_trials(subjects, _variants(wishes, subjects, setup), wishes.repeat or 1)
    if wishes.junit:  # A path that cannot be written must come to light before money is spent.
        _write_junit(Path(wishes.junit), [])
    return asyncio.run(_run(trials, wishes, setup))


def _write_junit(path: Path, results: list[Result]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_junit(results))
    except OSError as error:
        raise UsageError(f"--junit: {path} cannot be written: {error.strerror}.") from None


def _write_case(wishes: Wishes, run_id: str, setup: Setup) -> int:
    from depute.evals.from_run import case_from_run

    path = Path(wishes.targets[0]) if wishes.targets else None
    if wishes.targets[1:] or wishes.patterns[1:] or (path and path.suffix not in SUFFIXES):
        raise UsageError("--from-run takes at most one .yaml file to write to, and one --case as the name.")
    made = case_from_run(run_id, setup, name=next(iter(wishes.patterns), None), path=path)
    eval_view.show_made(made, as_json=wishes.as_json)
    return 0


def _variants(wishes: Wishes, subjects: list[Subject], setup: Setup) -> list[Variant]:
    models = wishes.models or (None,)
    if (ref := wishes.against) is None:
        label = "replay" if wishes.replay else "default"
        return [Variant(label=model or label, model=model, setup=setup) for model in models]
    earlier, agents = as_they_were((each.definition for each in subjects if not each.fault), ref, setup, warn)
    variants = []
    for model in models:
        prefix = f"{model} " if models[1:] else ""
        variants += [
            Variant(label=f"{prefix}at {ref}", model=model, setup=earlier, agents=agents, is_baseline=True),
            Variant(label=f"{prefix}now", model=model, setup=setup),
        ]
    return variants


async def _run(trials: list[Trial], wishes: Wishes, setup: Setup) -> int:
    view, ended = eval_view.EvalView(trials, as_json=wishes.as_json), dict[int, Result]()

    def take(trial: Trial, result: Result) -> None:
        ended[id(trial)] = result
        view.show(result)

    manner = Manner(
        tape="record" if wishes.record else "replay" if wishes.replay else None,
        judge_model=wishes.judge_model,
        keeps_failures=wishes.keep,
    )
    work = asyncio.create_task(run_trials(trials, setup, manner, take, view.hear))
    signals = on_signals(lambda _: work.cancel())
    with suppress(asyncio.CancelledError):
        await work
    done = [(trial.variant, ended[id(trial)]) for trial in trials if id(trial) in ended]
    # Without its baseline, a comparison has not been made, so an error there counts.
    counted = [result for variant, result in done if not variant.is_baseline or result.outcome == "error"]
    view.conclude([result for _, result in done], Tally.of(counted), is_recorded=wishes.record)
    if wishes.junit:
        await asyncio.to_thread(_write_junit, Path(wishes.junit), counted)
    return 128 + signals[0] if signals else max(_STATUSES[each.outcome] for each in counted)
