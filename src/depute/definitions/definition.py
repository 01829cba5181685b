"""What became of one agent file."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from depute.core.agent import Agent
from depute.core.settings import DEFAULT_LIMITS, Limits

Scope = Literal["managed", "flag", "project", "user", "plugin", "built-in"]
Format = Literal["claude", "codex", "gemini", "copilot", "cursor", "opencode"]
Severity = Literal["error", "warning", "info"]


class Problem(Struct, frozen=True):
    rule: str
    severity: Severity
    line: int
    message: str

    def outside_claude_code(self) -> "Problem":
        """For a file that Claude Code does not read, or asks less of."""
        return replace(self, message=re.sub(r" Claude Code would drop this \w+\.$", "", self.message))


class RejectedError(Exception):
    """The file cannot be used at all."""

    def __init__(self, rule: str, line: int, message: str) -> None:
        super().__init__(message)
        self.problem = Problem(rule, "error", line, message)


class Definition(Struct, frozen=True, kw_only=True):
    name: str
    agent: Agent | None
    """None when the file is rejected."""
    scope: Scope
    path: Path | None
    format: Format = "claude"
    problems: tuple[Problem, ...] = ()
    shadowed_by: str | None = None
    is_manual: bool = False
    """Only the user may start it."""
    limits: Limits = DEFAULT_LIMITS
    """Those under which its file was read, for whatever reads it again."""

    @property
    def state(self) -> Literal["active", "shadowed", "rejected"]:
        if self.agent is None:
            return "rejected"
        return "shadowed" if self.shadowed_by else "active"

    @property
    def is_plain_markdown(self) -> bool:
        return any(problem.rule == "no-frontmatter" for problem in self.problems)

    @property
    def is_readme(self) -> bool:
        return bool(self.path and self.path.stem.lower() == "readme" and self.is_plain_markdown)

    @property
    def source(self) -> str:
        if self.scope == "built-in":
            return f"the built-in {self.name}"
        return str(self.path) if self.path else "--agents"

    def describe(self, problem: Problem) -> str:
        place = f"{self.path}:{problem.line}" if self.path else f"--agents, {self.name}"
        return f"{place}: {problem.message}"
