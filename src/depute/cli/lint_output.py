"""Printing what `depute lint` found."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from depute.cli.terminal import say, say_json, warn
from depute.core.annotations import Level, annotation
from depute.core.text import counted, one_line, printable
from depute.lint import Finding, Outcome
from depute.lint.rules import command_to_explain
from depute.lint.sarif import sarif_log

_WIDTH = 2000
_LEVELS: dict[str, Level] = {"error": "error", "warning": "warning", "info": "notice"}


def show_outcome(outcome: Outcome, form: str = "text", *, quiet: bool = False) -> None:
    findings = [each for each in outcome.findings if not (quiet and each.severity == "info")]
    if form == "text":
        fixed = (_line(each, "fixed") for each in outcome.fixed)
        say(
            "\n".join(
                [*fixed, *(_line(each, each.severity) for each in findings), *_summary(outcome, findings)]
            )
        )
        return
    if form == "github":
        # As bytes, since on a runner no text is let through as a command.
        click.echo("".join(f"{printable(_annotation(each))}\n" for each in findings).encode(), nl=False)
        say("\n".join(_summary(outcome, findings)))
    else:
        say_json(sarif_log(findings) if form == "sarif" else [_as_json(each) for each in findings])
    if outcome.fixed:
        warn(f"Fixed {counted(len(outcome.fixed), 'finding')}.")


def _line(finding: Finding, label: str) -> str:
    path = finding.path.replace("\n", "\\n")
    return f"{path}:{finding.line}: {label}: {one_line(finding.message, _WIDTH)} [{finding.rule}]"


def _summary(outcome: Outcome, findings: Sequence[Finding]) -> Iterator[str]:
    counts = Counter(each.severity for each in outcome.findings)
    parts = [counted(counts["error"], "error"), counted(counts["warning"], "warning")]
    parts += [f"{counts['info']:,} info"] * bool(counts["info"])
    parts += [f"{len(outcome.fixed):,} fixed"] * bool(outcome.fixed)
    yield f"Checked {counted(outcome.files, 'file')}: {', '.join(parts)}."
    if findings:
        fixable = sum(each.edit is not None for each in findings)
        offer = f" --fix may mend {fixable:,}." if fixable else ""
        yield f"{command_to_explain('RULE')} explains a rule.{offer}"


def _as_json(finding: Finding) -> dict[str, object]:
    named = {name: getattr(finding, name) for name in ("rule", "severity", "path", "line", "message", "docs")}
    return named | {"fixable": finding.edit is not None}


def _annotation(finding: Finding) -> str:
    message = f"{one_line(finding.message, _WIDTH)} See {command_to_explain(finding.rule)}."
    level = _LEVELS[finding.severity]
    return annotation(level, message, file=finding.path, line=finding.line, title=finding.rule)
