"""How a child's words enter its parent: within a budget, as data, under what the runtime saw."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from depute.core.errors import StorageError
from depute.core.events import Effects, Prompted, Received
from depute.core.receipt import Report
from depute.core.shell import by_cause, is_protected
from depute.core.text import byte_size, clip_middle, first_few
from depute.core.tools import Batch, Keep, Output
from depute.tools.bash import HOW_TO_ALLOW_WRITES

HEADER_BYTES = 600
"""What a report may take beyond its own budget."""
LEAST_BYTES = 110
"""What a report takes when it is only named, with a server's own additions."""

_LEAST_EXCERPT = 120
_MOST_LISTED = 4
_SEPARATOR_BYTES = 2
# What could pass for the end of the quotation, a header, another speaker, or a model's control token.
_IMITATION = re.compile(
    r"<(?=\||[\s/]{0,9}(?:subagent|command-output|system|user|human|assistant|task-|tool_|function_|antml)"
    r"|[^<>\n]{0,40}[\u00ad\u200b-\u200f\u2060\ufeff])"
    r"|^[ \t]*(?=(?:Human|Assistant|User|System):|\[(?:[^\n]{0,256} )?[0-9a-f]{12}[: ])",
    re.IGNORECASE | re.MULTILINE,
)
_PLAIN_NAME = re.compile(r"[\w./:#@+-]+")


def quote(text: str, tag: str = "subagent") -> str:
    return f'<{tag} authority="none">\n{_defuse(text)}\n</{tag}>'


def _defuse(text: str) -> str:
    return _IMITATION.sub(lambda match: f"{match[0]}\\", text)


async def admit(report: Report, most: int, batch: Batch, keep: Keep, *, is_client: bool = False) -> Output:
    """The report in at most `most` bytes and its share of `batch`, or failing that a line that names it.

    An MCP client has no TaskApply, and its user learns of undoing from nowhere else.
    """
    header = _header(report, is_client=is_client)
    text = f"{header}\n{quote(report.text)}" if report.text else header
    limit = min(most, batch.share - _SEPARATOR_BYTES)
    if byte_size(text) > limit:
        whole = report.report_file or report.journal
        if not report.report_file:
            with suppress(StorageError):
                whole = str(await keep(f"{header}\n{report.text}"))
        text = _cut(report, header, Path(whole), limit, batch)
    batch.spend(byte_size(text) + _SEPARATOR_BYTES)
    return Output(text, is_error=report.status == "failed", effects=_effects([report]))


async def digest(reports: Sequence[Report], keep: Keep) -> Output:
    """For more reports than there is room to name. Raises `StorageError`."""
    path = await keep("\n\n".join(f"{_header(each)}\n{quote(each.text)}" for each in reports))
    counts = ", ".join(f"{count:,} {how}" for how, count in Counter(map(_outcome, reports)).items())
    text = f"[{len(reports):,} subagents have ended: {counts}. Their reports are in {path}.]"
    return Output(text, effects=_effects(reports))


async def admit_notes(notes: Sequence[Received], room: int, keep: Keep) -> Prompted:
    """All at once, so that none costs a turn of its own. Raises `StorageError`."""
    texts, rest = [], []
    for note in notes:
        if (size := byte_size(note.text)) <= room:
            texts.append(note.text)
            room -= size
        else:
            rest.append(note.text)
    if rest:
        path = await keep("\n\n".join(rest))
        texts.append(f"[Notes from subagents that do not fit here: {len(rest)}. They are in {path}.]")
    return Prompted("\n\n".join(texts), effects=Effects(notes=tuple(each.key for each in notes)))


def _effects(reports: Sequence[Report]) -> Effects:
    return Effects(
        changed=tuple(name for each in reports if not each.apply_command for name in each.changed_files),
        discarded=tuple(name for each in reports for name in each.discarded_files),
        reports=tuple(each.id for each in reports),
        doubted=tuple(ref for each in reports for ref in each.unverified),
    )


def _header(report: Report, *, is_client: bool = False) -> str:
    return (
        f"[{report.agent} {report.id}: {_outcome(report)}. {' '.join(_facts(report, is_client=is_client))}]"
    )


def _cut(report: Report, header: str, whole: Path, limit: int, batch: Batch) -> str:
    pointer = f"[The whole report is in {whole}.]"
    room = limit - byte_size(f"{header}\n{quote('')}\n{pointer}")
    if room >= _LEAST_EXCERPT:
        return f"{header}\n{quote(clip_middle(_defuse(report.text), room))}\n{pointer}"
    line = f"[{report.id}: {_outcome(report)}. Read {whole}]"
    if byte_size(line) > limit and batch.told_folder:
        return f"[{report.id}: {report.status}. Read {whole.name}, same folder]"
    batch.told_folder = True
    return line


def _outcome(report: Report) -> str:
    return f"{report.status} ({report.cause})" if report.cause else report.status


def _facts(report: Report, *, is_client: bool) -> Iterator[str]:
    if report.error:
        error = _inline(report.error, 240)
        yield json.dumps(error, ensure_ascii=False) if "]" in error or report.cause == "schema" else error
    yield f"Tool calls: {report.tool_calls}."
    exits = (
        f"{_named(each.command)} {'was cut short' if each.exit is None else f'exit {each.exit}'}"
        for each in reversed(report.commands)
    )
    as_read_only, as_protected = by_cause(report.discarded_files)
    lists = {
        "Commands, last first": exits,
        "Changed in its own copy, and not yet applied" if report.apply_command else "Changed": map(
            _named, report.changed_files
        ),
        "Saved on": map(_named, filter(None, (report.branch, *report.other_branches))),
        "Overwrote uncommitted work in": map(_named, report.overwritten_files),
        "Denied": (f"{_named(each.tool_name)} {_named(each.reason)}" for each in report.denials),
        "Unverified, as it never saw them": map(_named, report.unverified),
        "Discarded, as it is read-only": map(_named, as_read_only),
        "Protected paths": map(_named, filter(is_protected, as_protected)),
        "Not kept": (_named(each) for each in as_protected if not is_protected(each)),
    }
    yield from (
        f"{title}: {some}."
        for title, items in lists.items()
        if (some := first_few(list(items), _MOST_LISTED))
    )
    if report.overwritten_files:
        yield f"The user can bring that back with `{report.undo_command}`."
    elif report.undo_command and is_client:
        yield f"To take it back: `{report.undo_command}`."
    if report.apply_command and is_client:
        yield f"To take it: `{report.apply_command}`."
    elif report.apply_command:
        yield f"To take it, use TaskApply, or tell the user of `{report.apply_command}`."
    if as_read_only:
        yield HOW_TO_ALLOW_WRITES


def _named(text: str) -> str:
    """The child chose these words, so they must not read as the header's own."""
    short = _inline(text, 100)
    return short if _PLAIN_NAME.fullmatch(short) else json.dumps(short, ensure_ascii=False)


def _inline(text: str, limit: int) -> str:
    return _defuse(clip_middle(" ".join(text.split()), limit, " ... "))
