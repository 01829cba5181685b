"""What the user reads about a call before they answer."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from depute.core.errors import DeputeError
from depute.core.links import real_path
from depute.core.text import read_user_file
from depute.core.tools import Applies, Approval, Fetches, Runs
from depute.core.workspace import CellChange
from depute.permissions.approvals import changes_between, details_of
from depute.runtime.revisions import diff
from depute.tui.approvals.question import Line
from depute.views.arguments import listed
from depute.views.revisions import PATCH_COLOURS
from depute.workspace.formats.notebook import Notebook

_NETWORK = Line("With a yes, it has the NETWORK and your credentials.", "bold yellow")
_MOST_NOTEBOOK_BYTES = 2**24


def describe(approval: Approval) -> list[Line]:
    """The whole call, with nothing left out. Blocks."""
    why = Line(f"Why: {approval.reason or 'a hook asks about it'}", "dim")
    match approval.access:
        case Runs(command, network):
            remarks = [Line("It runs in the background.")] * bool(approval.arguments.get("run_in_background"))
            return [*[_NETWORK] * network, why, *remarks, *_quoted(command, "bold")]
        case Applies(paths, child):
            return [why, Line(f"The work of {child}, in {', '.join(paths)}", "bold"), *_patch_of(child)]
        case Fetches(url):
            others = {name: value for name, value in approval.arguments.items() if value != url}
            return [why, *_quoted(url, "bold"), *_listed(others)]
    if approval.tool in ("Edit", "Write"):
        subject, changes = details_of(approval)
        return [why, Line(subject, "bold"), *_link(approval.path), *_coloured(changes)]
    if approval.tool == "NotebookEdit" and approval.path:
        return [why, *_link(approval.path), *_cell_change(approval.path, approval.arguments)]
    return [why, *_listed(approval.arguments)]


def _link(path: Path | None) -> list[Line]:
    if not path or (real := real_path(path)) == path:
        return []
    return [Line(f"The file that changes is {real}", "bold yellow")]


def _cell_change(path: Path, given: Mapping[str, Any]) -> list[Line]:
    source = given.get("new_source") or ""
    change = CellChange(
        given.get("edit_mode", "replace"), given.get("cell_id", ""), given.get("cell_type"), source
    )
    try:
        before = Notebook(read_user_file(path, limit=_MOST_NOTEBOOK_BYTES), path.name)
        after = Notebook(before.changed(change)[0], path.name)
    except DeputeError:
        return _listed(given)
    others = {name: value for name, value in given.items() if name != "new_source"}
    return [*_listed(others), *_coloured(changes_between(_cells_of(before), _cells_of(after)))]


def _cells_of(notebook: Notebook) -> str:
    cells = (each.value for each in notebook.cells)
    return "".join(
        f"[{cell.get('cell_type')} cell]\n{''.join(map(str, cell.get('source') or ''))}\n" for cell in cells
    )


def _quoted(text: str, style: str = "") -> list[Line]:
    return [Line(line, style, is_quoted=True) for line in text.split("\n")]


def _coloured(changes: Iterable[str]) -> list[Line]:
    return [Line(line, PATCH_COLOURS.get(line[:1], ""), is_quoted=True) for line in changes]


def _patch_of(child: str) -> list[Line]:
    try:
        return _coloured(diff(child).removesuffix("\n").split("\n"))
    except (DeputeError, OSError) as error:
        return [Line(f"Its changes cannot be shown: {error}", "bold yellow")]


def _listed(arguments: Mapping[str, Any]) -> list[Line]:
    return _quoted(listed(arguments)) if arguments else []
