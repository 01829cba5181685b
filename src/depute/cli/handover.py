"""What a run has left for its user: changes to keep or undo, and work to apply."""

from collections.abc import Iterator, Sequence

from depute.core.receipt import Report

_MOST_NAMES = 40


def on_changes(head: Report, tree: Sequence[Report], *, has_record: bool) -> Iterator[str]:
    if head.changed_files and not head.apply_command:
        yield f"changed: {_some(head.changed_files)}"
    if head.overwritten_files:
        yield f"overwrote uncommitted work in: {_some(head.overwritten_files)}"
    if head.undo_command and has_record:
        showing = head.undo_command.replace(" undo ", " show ", 1)
        yield f"To see it: {showing} --diff. To take it back: {head.undo_command}"
    for report in tree:
        who = "" if report is head else f"{report.agent} {report.id} "
        if report.apply_command:
            yield f"{who}changed in its own copy: {_some(report.changed_files)}"
        if report.branch:
            yield f"saved on: {_some([report.branch, *report.other_branches])}"
        is_taken = report is not head and set(report.changed_files) <= set(head.changed_files)
        if report.apply_command and has_record and not is_taken:
            yield f"To see it: depute tasks show {report.id} --diff. To take it: {report.apply_command}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (
        f" and {len(names) - _MOST_NAMES:,} more" if names[_MOST_NAMES:] else ""
    )
