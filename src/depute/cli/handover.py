"""What a run has left for its user: changes to keep or undo, and work to apply."""

from collections.abc import Iterator, Sequence

from depute.core.receipt import Report
from depute.core.text import first_few

_MOST_NAMES = 40


def on_changes(head: Report, tree: Sequence[Report], *, has_record: bool) -> Iterator[str]:
    if head.changed_files and not head.apply_command:
        yield f"changed: {first_few(head.changed_files, _MOST_NAMES)}"
    if head.overwritten_files:
        yield f"overwrote uncommitted work in: {first_few(head.overwritten_files, _MOST_NAMES)}"
    if head.undo_command and has_record:
        showing = head.undo_command.replace(" undo ", " show ", 1)
        yield f"To see it: {showing} --diff. To take it back: {head.undo_command}"
    for report in tree:
        who = "" if report is head else f"{report.agent} {report.id} "
        if report.apply_command:
            yield f"{who}changed in its own copy: {first_few(report.changed_files, _MOST_NAMES)}"
        if report.branch:
            yield f"saved on: {first_few([report.branch, *report.other_branches], _MOST_NAMES)}"
        is_taken = report is not head and set(report.changed_files) <= set(head.changed_files)
        if report.apply_command and has_record and not is_taken:
            yield f"To see it: depute tasks show {report.id} --diff. To take it: {report.apply_command}"
