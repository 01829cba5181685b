"""The workflow: ask every reviewer, check and merge what they claim, then challenge each finding."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from depute import Agent, Report, Runtime, UsageError
from depute.core.calling import end_tasks
from depute.core.claims import Claims, Ruling, gap_in
from depute.core.text import byte_size, clip_middle
from depute.workflows.review.anchoring import anchor
from depute.workflows.review.briefs import CHALLENGER, challenge_task, review_task
from depute.workflows.review.change import Change
from depute.workflows.review.diff import FileChange
from depute.workflows.review.findings import Dropped, Finding, Gap, Review, Skipped
from depute.workflows.review.hiding import Screen
from depute.workflows.review.merging import by_line, merge
from depute.workflows.review.panel import ALWAYS, SPECIALISTS
from depute.workflows.review.parts import Part, notes_on, shown, split

Progress = Callable[[int, int, str], None]
_T = TypeVar("_T")

# A model with a huge window still reads a long diff less closely, and every challenger pays for its part.
_MOST_REVIEWED, _MOST_CHALLENGED = 100_000, 20_000
_LEAST_ROOM = 600


class _Assignment(NamedTuple):
    agent: Agent | str
    part: Part

    @property
    def name(self) -> str:
        return _name_of(self.agent)


async def review(
    runtime: Runtime,
    change: Change,
    reviewers: Sequence[Agent | str] | None = None,
    refute: bool = True,
    notes: str = "",
    *,
    on_progress: Progress = lambda _done, _total, _label: None,
) -> Review:
    """`notes` are criteria of your own. `on_progress` gets how many are done, of how many, and of what."""
    panel = _panel(runtime, change, reviewers)
    screen = await asyncio.to_thread(Screen, runtime, [agent for agent, _ in panel])
    change = await asyncio.to_thread(screen.over, change)
    files = [each for each in change.files if not (each.skipped or each.unreadable)]
    divide = cache(partial(split, files))  # Most reviewers have the same room.
    assignments = [
        _Assignment(agent, part)
        for agent, is_called_for in (panel if files else ())
        for part in await _parts(runtime, agent, divide, review_task("", notes=notes), _MOST_REVIEWED)
        if any(map(is_called_for, part.files))
    ]
    # Before anything is spent, since the challenger's model may be missing, or its window too small.
    excerpts = await _parts(runtime, CHALLENGER, divide, notes, _MOST_CHALLENGED) if refute and files else []

    @cache
    def task_for(part: Part) -> str:
        return review_task(part.text, notes=notes_on(part, change, runtime.cwd, notes))

    def ask(each: _Assignment) -> Awaitable[Report]:
        return runtime.run(each.agent, task_for(each.part), key="review", read_only=True, output=Claims)

    reports = await _all([ask(each) for each in assignments], on_progress, "reviews")
    answered = list(zip(assignments, reports, strict=True))
    claims = [
        (each.name, claim) for each, report in answered if report.output for claim in report.output.findings
    ]
    findings: list[Finding] = []
    dropped: list[Dropped] = []
    if claims:
        key = f"lines of {hashlib.sha256(msgspec.json.encode([claims, change])).hexdigest()}"
        work = partial(anchor, claims, change, runtime.cwd, screen)
        findings, dropped = await runtime.step(key, work, tuple[list[Finding], list[Dropped]])
    findings = merge(findings)
    if refute and findings:
        findings = await _challenged(runtime, change, excerpts, findings, notes, on_progress)
    return Review(
        findings=by_line(each for each in findings if each.challenge != "refuted"),
        refuted=tuple(each for each in findings if each.challenge == "refuted"),
        dropped=tuple(dropped),
        skipped=tuple(
            Skipped(each.path, each.skipped, each.needs_look) for each in change.files if each.skipped
        ),
        not_reviewed=tuple(dict.fromkeys(_gaps(change, answered))),
        reviewers=tuple(dict.fromkeys(each.name for each in assignments)),
        files=tuple(each.path for each in files),
    )


def _panel(
    runtime: Runtime, change: Change, reviewers: Sequence[Agent | str] | None
) -> list[tuple[Agent | str, Callable[[FileChange], bool]]]:
    """Each reviewer, and which files call for it."""
    if reviewers is None:
        roles = dict.fromkeys(ALWAYS, lambda _: True) | SPECIALISTS
        return [(runtime.bundled(name), test) for name, test in roles.items() if any(map(test, change.files))]
    if isinstance(reviewers, str) or not reviewers:
        raise UsageError("Give reviewers as a list of one or more agents.")
    agents = [runtime.find(each) if isinstance(each, str) else each for each in reviewers]
    by_name = {_name_of(each): each for each in agents}
    if namesake := next((each for each in agents if by_name[_name_of(each)] != each), None):
        raise UsageError(f"Two reviewers are called {_name_of(namesake)}. Rename one.")
    return [(each, lambda _: True) for each in by_name.values()]


def _name_of(agent: Agent | str) -> str:
    return agent if isinstance(agent, str) else agent.name


async def _parts(
    runtime: Runtime, agent: Agent | str, divide: Callable[[int], list[Part]], brief: str, most: int
) -> list[Part]:
    """A fifth of the room is kept for what is said about each part."""
    room = await runtime.room(agent) * 4 // 5 - byte_size(brief)
    if room < _LEAST_ROOM:
        raise UsageError("The criteria leave no room for the change. Shorten them, or use a larger window.")
    return await asyncio.to_thread(divide, min(room, most))


async def _challenged(
    runtime: Runtime,
    change: Change,
    parts: list[Part],
    findings: list[Finding],
    notes: str,
    show: Progress,
) -> list[Finding]:
    most = await runtime.room(CHALLENGER) // 10

    async def challenge(finding: Finding) -> Finding:
        part = _part_about(finding, parts)
        code = clip_middle("-" * (finding.side == "old") + finding.code.strip(), most // 2, " ... ")
        scenario = clip_middle(finding.scenario, max(most, _LEAST_ROOM))
        task = challenge_task(
            part.text, path=shown(finding.path), line=finding.line, code=shown(code), scenario=scenario
        )
        task = "\n\n".join(filter(None, [notes_on(part, change, runtime.cwd, notes), task]))
        report = await runtime.run(CHALLENGER, task, key="challenge", read_only=True, output=Ruling)
        if report.status != "completed":
            return replace(finding, challenge="failed", reason=report.error)
        verdict = "refuted" if report.output.verdict == "refuted" else "upheld"
        return replace(finding, challenge=verdict, reason=report.output.reasoning.strip())

    return await _all([challenge(each) for each in findings], show, "challenges")


def _part_about(finding: Finding, parts: list[Part]) -> Part:
    """The one that is nearest to its line, or for a file outside the change, that has most of its words."""
    distances = [
        (abs(line.number - finding.line) + (line.side != finding.side), place)
        for place, part in enumerate(parts)
        for file in part.files
        if file.path == finding.path
        for line in file.lines()
    ]
    if distances:
        return parts[min(distances)[1]]
    words = set(f"{finding.code} {finding.scenario}".split())
    return max(parts, key=lambda part: len(words.intersection(part.text.split())))


def _gaps(change: Change, answered: list[tuple[_Assignment, Report]]) -> Iterator[Gap]:
    for file in change.files:
        if file.unreadable:
            yield Gap(paths=(file.path,), reviewer=None, reason=file.unreadable)
    for each, report in answered:
        if report.status != "completed":
            yield Gap(paths=each.part.paths, reviewer=each.name, reason=report.error or report.status)
        if report.output:
            yield from _admitted_gaps(each, report.output)
        for path, number in each.part.cut:
            yield Gap(paths=(path,), reviewer=None, reason=f"Line {number} is too long to be shown whole.")


def _admitted_gaps(assignment: _Assignment, claims: Claims) -> Iterator[Gap]:
    lines = claims.reasoning.split("\n")
    for path in assignment.part.paths:
        start = gap_in(shown(path))
        reasons = (line.removeprefix(start) for line in lines if line.startswith(start))
        yield from (Gap(paths=(path,), reviewer=assignment.name, reason=each) for each in reasons)


async def _all(work: list[Awaitable[_T]], show: Progress, label: str) -> list[_T]:
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        for done, next_to_end in enumerate(asyncio.as_completed(tasks), 1):
            await next_to_end
            show(done, len(tasks), label)
    finally:
        await end_tasks(*tasks)
    return [task.result() for task in tasks]
