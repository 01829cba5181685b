"""What `depute build` prints."""

from collections.abc import Iterator
from textwrap import indent

from depute.core.revision import Revision
from depute.core.text import counted, first_few, one_line
from depute.workflows.build import Built, Fix, Plan, Stream, StreamResult

_MOST_NAMES = 20
_LINE_CHARS = 300


def of_plan(plan: Plan) -> str:
    interfaces = "".join(f"\n{indent(each, '  ')}" for each in plan.interfaces)
    streams = (f"{_heading(each)}\n{indent(each.task, '  ')}" for each in plan.streams)
    return "\n\n".join(filter(None, [plan.summary, interfaces and f"Interfaces:{interfaces}", *streams]))


def _heading(stream: Stream) -> str:
    after = f", after {', '.join(stream.depends_on)}" if stream.depends_on else ""
    return " ".join(f"{stream.name}{after}: {', '.join(stream.owns)}".split())


def of_progress(news: Plan | StreamResult) -> str:
    if isinstance(news, Plan):
        lines = (f"  {one_line(_heading(each), _LINE_CHARS)}" for each in news.streams)
        return "\n".join([f"plan: {one_line(news.summary, _LINE_CHARS)}", *lines])
    who = f" [{news.agent_id[:6]}]" if news.agent_id else ""
    return f"{news.status}: {one_line(news.name, _LINE_CHARS)}{who}"


def of_result(built: Built, until: str | None) -> str:
    lines = [line for stream in built.streams for line in _of_stream(stream)]
    lines += _of_fix(built.fix) if built.fix else ()
    if until and built.streams:
        lines += ["", _of_check(built, until)]
    if files := built.work.changed_files:
        where = f", on the branch {built.work.branch}" if built.work.branch else ""
        lines += ["", f"{counted(len(files), 'file')}{where}: {first_few(files, _MOST_NAMES)}"]
    if lost := built.work.discarded_files:
        lines.append(f"Not kept: {first_few(lost, _MOST_NAMES)}")
    return "\n".join(lines)


def _of_stream(stream: StreamResult) -> Iterator[str]:
    name, text = one_line(stream.name, _LINE_CHARS), one_line(stream.text, _LINE_CHARS)
    files = f" ({counted(len(stream.changed_files), 'file')})" if stream.agent_id else ""
    yield f"{stream.status:9}{name}{files}: {text}"
    if stream.discarded_files:
        yield f"{'':9}Not kept: {first_few(stream.discarded_files, _MOST_NAMES)}"


def _of_fix(fix: Fix) -> Iterator[str]:
    yield f"{'fixer':9}({counted(len(fix.changed_files), 'file')}): {one_line(fix.text, _LINE_CHARS)}"
    if fix.changed_files:
        yield f"{'':9}To pass the check, it changed {first_few(fix.changed_files, _MOST_NAMES)}."
        yield f"{'':9}Make sure that the check is no weaker: depute tasks show {fix.agent_id} --diff"


def _of_check(built: Built, until: str) -> str:
    if not built.rounds:
        return f"`{until}` was not run."
    if not built.failure:
        return f"`{until}` passed in round {built.rounds}."
    return f"In round {built.rounds}: {built.failure.summary}\n{indent(built.failure.detail, '  ')}".rstrip()


def of_handover(built: Built, applied: Revision | None) -> str:
    if applied and applied.id:
        lost = first_few(applied.overwritten, _MOST_NAMES)
        warnings = [*[f"This overwrote uncommitted work in {lost}."] * bool(lost), *applied.notes]
        return "\n".join([*warnings, f"Applied. To take it back: depute tasks undo {applied.id}"])
    if not built.work.changed_files:
        return ""
    if applied or not built.work.apply_command:
        return "It has been applied already."
    unfinished = ", unfinished as it is" if built.error else ""
    return (
        f"Your files are unchanged. To see it: depute tasks show {built.id} --diff\n"
        f"To take it{unfinished}: {built.work.apply_command}"
    )
