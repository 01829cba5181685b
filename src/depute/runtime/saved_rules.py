"""Saving an allow rule for later runs."""

import stat
from pathlib import Path

from depute.core.errors import ToolError, UsageError
from depute.core.links import real_path
from depute.core.replacing import replace_file
from depute.core.rules import Rule
from depute.settings.local_rules import LOCAL_SETTINGS, with_allow_rule
from depute.workspace import storing
from depute.workspace.git_folders import git_dirs


def save_allow_rule(rule: Rule, root: Path) -> None:
    """Blocks. Raises `UsageError`, and then the settings are as they were."""
    _refuse_link(path := root / LOCAL_SETTINGS)
    try:
        path.parent.mkdir(exist_ok=True)
        # Written any other way while a command runs, the sandbox would take it for that command's doing.
        with storing.changing(path):
            if not path.exists():
                _keep_out_of_git(root)
            elif not path.stat().st_mode & stat.S_IWUSR:
                raise UsageError(f"{path} is read-only. Make it writable first.")
            storing.store(path, with_allow_rule(path, rule))
    except OSError as error:
        raise UsageError(f"{error.filename or path}: cannot be written: {error.strerror}.") from None
    except ToolError as error:
        raise UsageError(str(error)) from None


def _keep_out_of_git(root: Path) -> None:
    for folder in git_dirs(root)[-1:]:
        _refuse_link(exclude := folder / "info/exclude")
        lines = exclude.read_bytes().splitlines() if exclude.is_file() else []
        if (line := f"/{LOCAL_SETTINGS}".encode()) not in lines:
            replace_file(exclude, b"\n".join([*lines, line, b""]))


def _refuse_link(path: Path) -> None:
    if (real := real_path(path)) != path:
        raise UsageError(f"{path} leads through a link to {real}, so depute does not change it.")
