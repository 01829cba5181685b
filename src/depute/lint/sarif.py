"""Findings as a SARIF log, for code scanning."""

from collections.abc import Sequence
from typing import Any

from depute.core import sarif
from depute.lint.finding import Finding
from depute.lint.rules import RULES, command_to_explain

_LEVELS: dict[str, sarif.Level] = {"error": "error", "warning": "warning", "info": "note"}


def sarif_log(findings: Sequence[Finding]) -> dict[str, Any]:
    return sarif.log(list(map(_result, findings)))


def _result(finding: Finding) -> sarif.Result:
    rule = RULES[finding.rule]
    about = f"{rule.summary} See {command_to_explain(rule.id)}."
    described = sarif.Rule(rule.id, rule.summary, about, _LEVELS[rule.severity])
    return sarif.Result(described, _LEVELS[finding.severity], finding.message, finding.path, finding.line)
