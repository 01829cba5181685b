"""What a person is shown of a call that waits for them, and what a yes for the whole run grants."""

import difflib
import os
import re
from pathlib import Path
from typing import NamedTuple

from depute.core.errors import UsageError
from depute.core.links import real_path
from depute.core.rules import EDITING_TOOLS, READING_TOOLS
from depute.core.text import counted, read_user_file
from depute.core.tools import Applies, Approval
from depute.permissions.by_path import ORDINARY_CHANGE
from depute.permissions.hosts import site_of

_NAMED_BY = {
    "Bash": ("command", "command"),
    "Agent": ("agent", "subagent_type"),
    "Skill": ("skill", "skill"),
    "ListMcpResourcesTool": ("server", "server"),
    "ReadMcpResourceTool": ("server", "server"),
}


class Scope(NamedTuple):
    """The calls that one yes for the whole run covers."""

    words: str
    key: tuple[str, str, str]


class Grants:
    """What the user has allowed for the rest of a run."""

    def __init__(self) -> None:
        self._keys: set[tuple[str, str, str]] = set()

    def add(self, scope: Scope) -> None:
        self._keys.add(scope.key)

    def cover(self, scope: Scope) -> bool:
        return scope.key in self._keys


def scope_of(approval: Approval) -> Scope:
    """It takes in only calls of this tool that need approval for this reason. Blocks."""
    words, subject = _subject_of(approval)
    return Scope(words, (approval.tool, approval.reason, subject))


def _subject_of(approval: Approval) -> tuple[str, str]:
    tool, given = approval.tool, approval.arguments
    if tool in EDITING_TOOLS and approval.reason.startswith(ORDINARY_CHANGE):
        return f"any ordinary {tool} in the project", ""
    if tool in EDITING_TOOLS + READING_TOOLS:
        path = str(given.get("file_path") or given.get("notebook_path") or given.get("path") or ".")
        # Glob's pattern can begin with a folder.
        pattern = f"\0{given.get('pattern')}" if tool == "Glob" else ""
        return "this path", f"{real_path(approval.path or os.path.expanduser(path))}{pattern}"
    if isinstance(applied := approval.access, Applies):  # Its argument may name other work later.
        return "any work of this agent in these files", repr(applied)
    if tool == "WebFetch" and (site := site_of(str(given.get("url")))):
        return "this host", repr(site)
    if tool.startswith("mcp__") or tool == "WebSearch":
        return "this tool, with any arguments", ""
    if tool in _NAMED_BY:
        noun, parameter = _NAMED_BY[tool]
        return f"this {noun}", str(given.get(parameter))
    return "this very call", repr(sorted(given.items()))


def details_of(approval: Approval) -> tuple[str, list[str]]:
    """What the call is about, and the lines of its change or its long command. Blocks."""
    given = {name: str(value) for name, value in approval.arguments.items()}
    if approval.tool == "Edit":
        where = ", wherever this occurs" if approval.arguments.get("replace_all") else ""
        return given["file_path"] + where, changes_between(given["old_string"], given["new_string"])
    if approval.tool == "Write":
        path = Path(os.path.expanduser(given["file_path"]))
        if not os.path.isfile(real := approval.path or path):
            return f"{path}, a new file", changes_between("", given["content"])
        try:
            before = read_user_file(real)
        except UsageError:
            before = ""
        return f"{path}, replacing it", changes_between(before, given["content"])
    if approval.tool == "Bash":
        lines = given["command"].split("\n")
        is_short = len(lines) == 1 and len(lines[0]) <= 200
        return (lines[0], []) if is_short else (f"({counted(len(lines), 'line')}, above) {lines[0]}", lines)
    return ", ".join(f"{name}={value}" for name, value in given.items()), []


def changes_between(old: str, new: str) -> list[str]:
    """Only `\\n` ends a line, so that a change from one kind of line end to another shows."""
    before, after = (re.findall(r".*\n|.+", text.replace("\r\n", "\n")) for text in (old, new))
    # Where neither ends its last line, that is no change.
    remark = " [no line end]" if old and old.endswith("\n") != new.endswith("\n") else ""
    lines = list(difflib.unified_diff(before, after))[3:]
    return [line[:-1] if line.endswith("\n") else line + remark for line in lines]
