"""The user's own settings for a project, with one more allow rule."""

from pathlib import Path

from depute.core.json_text import JsonFile
from depute.core.rules import Rule

LOCAL_SETTINGS = ".claude/settings.local.json"


def with_allow_rule(path: Path, rule: Rule) -> str:
    """Its new text, which keeps all else, and its indent and line ends. Blocks. Raises `UsageError`."""
    file = JsonFile.read_or_begin(path)
    if not isinstance(permissions := file.values.get("permissions") or {}, dict):
        raise file.error("permissions", "'permissions' must be an object.")
    if not isinstance(allowed := permissions.get("allow") or [], list):
        raise file.error("allow", "'allow' must be a list.")
    allowed = allowed if str(rule) in allowed else [*allowed, str(rule)]
    return file.rewritten({"permissions": permissions | {"allow": allowed}})
