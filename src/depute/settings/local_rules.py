"""The user's own settings for a project, with one more allow rule."""

import json
import os
import re
from pathlib import Path

from depute.core.json_text import JsonFile
from depute.core.rules import Rule

LOCAL_SETTINGS = ".claude/settings.local.json"


def with_allow_rule(path: Path, rule: Rule) -> str:
    """Its new text, which keeps all else, and its indent and line ends. Blocks. Raises `UsageError`."""
    exists = os.path.lexists(path)
    file = JsonFile.read(path) if exists else JsonFile.parse(str(path), "")
    if not isinstance(permissions := file.values.get("permissions") or {}, dict):
        raise file.error("permissions", "'permissions' must be an object.")
    if not isinstance(allowed := permissions.get("allow") or [], list):
        raise file.error("allow", "'allow' must be a list.")
    allowed = allowed if str(rule) in allowed else [*allowed, str(rule)]
    values = file.values | {"permissions": permissions | {"allow": allowed}}
    indent = re.search(r"\n([ \t]+)", file.text)
    text = json.dumps(values, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()
    return text.replace("\n", "\r\n") if exists and b"\r" in path.read_bytes() else text
