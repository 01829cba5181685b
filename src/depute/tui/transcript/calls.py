"""A tool call: one line with its state, and what little of it is worth seeing at once."""

from itertools import groupby
from typing import Any

from depute.core.arguments import arguments_in
from depute.core.text import one_line
from depute.permissions.approvals import changes_between
from depute.tui import look
from depute.tui.transcript.pieces import UNDER, Line, Piece, Span, cut_line, more_lines, passages
from depute.tui.transcript.receipts import name_of, sign_of, summary
from depute.views.arguments import listed
from depute.views.board import Activity, Standing
from depute.views.revisions import PATCH_COLOURS
from depute.views.transcript import Call

_ERROR_LINES = 4
_DIFF_LINES = 8
_SUBJECT_CHARS = 300
_MOST_DIFFED_LINES = 300
"""Comparing takes quadratic time."""
_TODO_MARKS = {"completed": "[x]", "in_progress": "[>]"}
_SUBJECTS = ("description", "command", "file_path", "pattern", "url", "query")


def call_pieces(call: Call, child: Activity | None, *, is_over: bool, is_unfolded: bool) -> list[Piece]:
    """`is_over` says that its agent has ended since."""
    try:
        return _pieces(call, arguments_in(call.arguments), child, is_over, is_unfolded)
    except RecursionError:  # Arguments can be nested just shallowly enough to be read, but not written.
        return _pieces(call, {}, child, is_over, is_unfolded)


def _pieces(
    call: Call, given: dict[str, Any], child: Activity | None, is_over: bool, is_unfolded: bool
) -> list[Piece]:
    head = _head(call, given, child, is_over)
    changes = _changes(call, given) if call.result and not call.result.is_error else []
    if is_unfolded:
        return [head, *(_diff(changes) or _listed(call, given)), *_result(call)]
    if call.result and call.result.is_error:
        return [head, *_error(call, call.result.content)]
    if changes:
        shown = [cut_line(line, _style_of(line)) for line in changes[:_DIFF_LINES]]
        return [head, *shown, *more_lines(len(changes) - _DIFF_LINES)]
    return [head]


def _head(call: Call, given: dict[str, Any], child: Activity | None, is_over: bool) -> Piece:
    standing, state = _state(call, is_over)
    mark, style = look.SIGNS[standing]
    sign: Span = f"{mark} ", style
    tail: tuple[Span, ...] = ((f"  {state}", style),) if state else ()
    name: Span = one_line(call.tool, 60), "bold"
    subject = call.subject or next((str(given[key]) for key in _SUBJECTS if key in given), "")
    if child:
        name = name_of(child)
        subject = child.about if call.tool == "Agent" else f"{call.tool} {subject}"
        report = next((each.report for each in child.signings if each.time >= call.time), None)
        if call.effects.launched:
            sign, tail = ("\u2192 ", "blue"), (("  in the background", "dim"),)
        elif call.effects.reports and report:
            sign, tail = sign_of(report), ((" ", ""), *summary(report, child))
    return Line((name, (f" {one_line(subject, _SUBJECT_CHARS)}".rstrip(), "")), sign, tail)


def _state(call: Call, is_over: bool) -> tuple[Standing, str]:
    if not call.result:
        if is_over:
            return "cancelled", "never finished" if call.has_begun else "never ran"
        return ("running", "running") if call.has_begun else ("queued", "waiting")
    if call.effects.denial:
        return "failed", "denied"
    if (command := call.effects.command) and command.exit != 0:
        return "failed", "stopped" if command.exit is None else f"exit {command.exit}"
    return ("failed", "error") if call.result.is_error else ("completed", "")


def _error(call: Call, content: str) -> list[Piece]:
    """A command's last lines say why it failed, and any other error's first words."""
    if not (command := call.effects.command):
        reason = call.effects.denial.reason if call.effects.denial else content
        return passages(one_line(reason, _SUBJECT_CHARS), "dim", UNDER)
    output = content.rstrip().removesuffix(f"[Exit {command.exit}.]").rstrip()
    last = output.rsplit("\n", _ERROR_LINES)[-_ERROR_LINES:] if output else []
    return [*more_lines(output.count("\n") + 1 - _ERROR_LINES), *(cut_line(line, "dim") for line in last)]


def _changes(call: Call, given: dict[str, Any]) -> list[str]:
    match call.tool, given:
        case "Edit", {"file_path": str(), "old_string": str(old), "new_string": str(new)}:
            if max(old.count("\n"), new.count("\n")) > _MOST_DIFFED_LINES:
                return _marked("-", old) + _marked("+", new)
            return changes_between(old, new)
        case "Write", {"content": str(content)}:
            return _marked("+", content)
        case "TodoWrite", {"todos": list(todos)}:
            items = (each for each in todos if isinstance(each, dict))
            return [
                f"{_TODO_MARKS.get(str(each.get('status')), '[ ]')} {one_line(str(each.get('content')), 200)}"
                for each in items
            ]
    return []


def _marked(mark: str, text: str) -> list[str]:
    return [mark + line for line in text.removesuffix("\n").split("\n")] if text else []


def _style_of(line: str) -> str:
    return PATCH_COLOURS.get(line[:1], "dim")


def _diff(lines: list[str]) -> list[Piece]:
    runs = groupby(lines, _style_of)
    return [piece for style, run in runs for piece in passages("\n".join(run), style, UNDER, "cells")]


def _listed(call: Call, given: dict[str, Any]) -> list[Piece]:
    return passages(listed(given) or call.arguments, "", UNDER, "cells")


def _result(call: Call) -> list[Piece]:
    return passages(call.result.content, "dim", UNDER, "cells") if call.result else []
