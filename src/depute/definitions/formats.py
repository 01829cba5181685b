"""Which tool's format an agent file is in, going by its path."""

import re
from itertools import pairwise
from pathlib import Path

from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.definition import Format, RejectedError
from depute.definitions.document import split_document
from depute.definitions.files import as_text, read_bytes

OPENCODE_SETTINGS = ("opencode.json", "opencode.jsonc")

_BY_FOLDER: dict[tuple[str, str], Format] = {
    (".claude", "agents"): "claude",
    (".cursor", "agents"): "cursor",
    (".gemini", "agents"): "gemini",
    (".github", "agents"): "copilot",
    (".copilot", "agents"): "copilot",
    # Cursor reads the Markdown files that lie among Codex's.
    (".codex", "agents"): "cursor",
    **{(top, name): "opencode" for top in (".opencode", "opencode") for name in ("agents", "agent")},
}
_SIGNS: dict[Format, str] = {
    "opencode": r"(?m)^(permission:|mode: *[\"']?(subagent|primary|all)\b)"
    r"|^permissions:[\s\[{\"-]*(action|resource|effect)\b",
    "gemini": r"(?m)^(kind: *[\"']?(local|remote)|timeout_mins:)|^(tools:.*| *- )\b(read_file|grep_search)\b",
    "cursor": r"(?m)^is_background:",
}


def format_of(path: Path) -> Format:
    """The nearest folder of agents above it decides, and failing that its name."""
    return _by_path(path) or "claude"


def format_by_content(path: Path, limits: Limits = DEFAULT_LIMITS) -> Format:
    """For a file that the user names, which may lie anywhere: failing its path, its keys decide."""
    try:
        return _by_path(path) or _by_keys(_frontmatter_of(path, limits))
    except RejectedError:
        return "claude"


def _frontmatter_of(path: Path, limits: Limits) -> str:
    return split_document(as_text(read_bytes(path, limits), limits), limits).frontmatter


def _by_keys(frontmatter: str) -> Format:
    return next((format for format, sign in _SIGNS.items() if re.search(sign, frontmatter)), "claude")


def _by_path(path: Path) -> Format | None:
    name = path.name.lower()
    if name.endswith(".toml"):
        return "codex"
    if name in OPENCODE_SETTINGS:
        return "opencode"
    by_folder = (_BY_FOLDER.get(pair) for pair in reversed(list(pairwise(path.parent.parts))))
    return next(filter(None, by_folder), "copilot" if name.endswith(".agent.md") else None)
