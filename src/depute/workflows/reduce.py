"""Combining many reports into one, in stages when they exceed the reducer's window."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from depute import Agent, Report, Runtime
from depute.core.text import byte_size, clip_middle, counted, first_few
from depute.workflows.each import Result
from depute.workflows.refine import words_of

COMBINE = (
    "Combine the reports into one. Merge what repeats, and keep each finding with its item and citation."
)

_BRIEF = "An agent did this task for each of {items}:\n<task>\n{task}\n</task>\n{gaps}\n{goal}"
_GAPS = "These {count:,} did not succeed, which your answer must say: {items}\n"
_IN_PART = (
    "\n\nYou have only some of the reports, and your answer will be combined with others. "
    "Keep all that the final answer needs, name the items that failed, and stay under {words:,} words."
)
_CUT = "\n[The middle of this summary was cut for length.]\n"
_BYTES_PER_WORD = 8
_LEAST_ROOM = 1000
_TAG_BYTES = 300


async def reduce(
    runtime: Runtime,
    agent: Agent | str,
    task: str,
    results: Sequence[Result],
    *,
    goal: str = COMBINE,
    output: Any = None,
) -> Report:
    """The reducer's last report, or the first that did not complete. `task` is what the items' agents had.

    `goal` says what to make of the reports, and `output` is the shape of the last. Only that one may write.
    """
    whole = await runtime.room(agent)
    results = sorted(results, key=lambda result: result.index)
    brief = _brief(task, results, goal, whole)
    room = max(whole - byte_size(brief + _IN_PART), _LEAST_ROOM)
    parts = [part for result in results for part in _parts_of(result, room)]
    # Past the first stage any two parts fit together, so each stage halves their number at least.
    for stage in count(1):
        if len(groups := list(_grouped(parts, room))) == 1:
            break
        request = brief + _IN_PART.format(words=room // 4 // _BYTES_PER_WORD)
        tasks = (f"{request}\n{group}" for group in groups)
        reports = await asyncio.gather(
            *(
                runtime.run(agent, text, key=f"reduce {stage}.{n}", read_only=True)
                for n, text in enumerate(tasks)
            )
        )
        if failed := next((report for report in reports if report.status != "completed"), None):
            return failed
        parts = [_summary(runtime, report, room // 2) for report in reports]
    return await runtime.run(agent, f"{brief}\n{groups[0]}", key="reduce", output=output)


def _brief(task: str, results: Sequence[Result], goal: str, room: int) -> str:
    failed = [result.item for result in results if result.failure]
    gaps = (
        _GAPS.format(count=len(failed), items=clip_middle(first_few(failed, 20), room // 8)) if failed else ""
    )
    items = counted(len(results), "item")
    return _BRIEF.format(items=items, task=clip_middle(task, room // 4), gaps=gaps, goal=goal)


def _parts_of(result: Result, room: int) -> Iterator[str]:
    """A report that is too long for one request is divided, and not cut."""
    text = words_of(result.report)
    if result.failure:
        text = f"This item did not succeed: {result.failure}\n{text}".strip()
    about = f" item={json.dumps(clip_middle(result.item, _TAG_BYTES // 2, '...'), ensure_ascii=False)}"
    pieces = list(_divided(_inert(text), room - byte_size(about) - _TAG_BYTES))
    for number, piece in enumerate(pieces, 1):
        yield _tagged(piece, about + (f' part="{number} of {len(pieces)}"' if pieces[1:] else ""))


def _divided(text: str, size: int) -> Iterator[str]:
    """Into pieces of at most `size` bytes, at the end of a line where there is one."""
    start = 0
    while start < len(text):
        piece = text[start : start + size].encode()[:size].decode(errors="ignore")
        if start + len(piece) < len(text):
            piece = piece[: piece.rfind("\n") + 1] or piece
        start += len(piece)
        yield piece


def _summary(runtime: Runtime, report: Report, room: int) -> str:
    text = _inert(words_of(report))
    kept = clip_middle(text, room - byte_size(_tagged("")), _CUT)
    if kept != text:
        where = f"`depute tasks show {report.id}` has the whole"
        runtime.notify(
            f"A summary by {report.agent} was too long to combine, so its middle was cut. {where}."
        )
    return _tagged(kept)


def _inert(text: str) -> str:
    """So that no report can pass for another's."""
    return text.replace("</report", "<\\/report")


def _tagged(text: str, about: str = "") -> str:
    return f"\n<report{about}>\n{text}\n</report>"


def _grouped(parts: Sequence[str], room: int) -> Iterator[str]:
    group: list[str] = []
    size = 0
    for part in parts:
        if group and size + byte_size(part) > room:
            yield "".join(group)
            group, size = [], 0
        group.append(part)
        size += byte_size(part)
    yield "".join(group)
