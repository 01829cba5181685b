"""Run Markdown subagents on any model, with limits that the runtime enforces."""

from depute.core.version import VERSION

TYPE_CHECKING = False  # Under `python -m`, the working folder could still supply a `typing` of its own.

__version__ = VERSION
__all__ = [
    "Agent",
    "Approval",
    "ChangeError",
    "Check",
    "ConflictError",
    "DeputeError",
    "Report",
    "Revision",
    "Runtime",
    "Task",
    "ToolError",
    "UsageError",
    "Work",
    "Worktree",
    "apply",
    "diff",
    "events",
    "read_journal",
    "run",
    "undo",
]

if TYPE_CHECKING:
    from depute import events
    from depute.core.agent import Agent
    from depute.core.check import Check
    from depute.core.errors import ChangeError, ConflictError, DeputeError, ToolError, UsageError
    from depute.core.receipt import Report
    from depute.core.revision import Revision
    from depute.core.tools import Approval
    from depute.core.work import Work
    from depute.journal.file import read_journal
    from depute.runtime.api import Runtime
    from depute.runtime.blocking import run
    from depute.runtime.revisions import apply, diff, undo
    from depute.runtime.task import Task
    from depute.runtime.worktree import Worktree
else:
    _HOMES = {
        "Agent": "core.agent:Agent",
        "Approval": "core.tools:Approval",
        "ChangeError": "core.errors:ChangeError",
        "Check": "core.check:Check",
        "ConflictError": "core.errors:ConflictError",
        "DeputeError": "core.errors:DeputeError",
        "Report": "core.receipt:Report",
        "Revision": "core.revision:Revision",
        "Runtime": "runtime.api:Runtime",
        "Task": "runtime.task:Task",
        "ToolError": "core.errors:ToolError",
        "UsageError": "core.errors:UsageError",
        "Work": "core.work:Work",
        "Worktree": "runtime.worktree:Worktree",
        "apply": "runtime.revisions:apply",
        "diff": "runtime.revisions:diff",
        "events": "events",
        "read_journal": "journal.file:read_journal",
        "run": "runtime.blocking:run",
        "testing": "testing",
        "undo": "runtime.revisions:undo",
    }

    def __getattr__(name: str) -> object:
        """Imports on first use, so that `depute --help` does not pay for the runtime."""
        if name not in _HOMES:
            raise AttributeError(f"module 'depute' has no attribute {name!r}")
        from pkgutil import resolve_name

        return resolve_name(f"depute.{_HOMES[name]}")
