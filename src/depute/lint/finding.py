"""What the linter says of one line."""

from msgspec import Struct

from depute.definitions.definition import Severity
from depute.lint.rules import PAGE


class Edit(Struct, frozen=True):
    """`lines` take the place of `count` lines from `first`. With neither, the file is saved as UTF-8."""

    first: int = 1
    count: int = 0
    lines: tuple[str, ...] = ()


class Finding(Struct, frozen=True):
    path: str
    line: int
    rule: str
    severity: Severity
    message: str
    edit: Edit | None = None
    """What `--fix` would try."""

    @property
    def docs(self) -> str:
        return f"{PAGE}#{self.rule}"


class Outcome(Struct, frozen=True):
    findings: list[Finding]
    """By file and line."""
    files: int
    """How many agent files and manifests were checked."""
    fixed: list[Finding] = []

    def fails(self, *, strict: bool = False) -> bool:
        failing = ("error", "warning") if strict else ("error",)
        return any(each.severity in failing for each in self.findings)
