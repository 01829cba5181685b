"""`depute plugin validate`."""

from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from depute.cli.terminal import say, say_json
from depute.core.text import counted, one_line, well_formed
from depute.definitions.plugin_agents import PluginAgents
from depute.definitions.roster import Roster
from depute.plugins.findings import Finding
from depute.plugins.validation import validate


def findings_in(path: Path) -> list[Finding]:
    """Those of the manifests and of the agents, by file and line."""
    validation = validate(path)
    findings = validation.findings
    for plugin in validation.plugins:
        for each in Roster([PluginAgents(plugin).load()]).definitions:
            # The plugin's own check has named each link that leads outside.
            problems = (problem for problem in each.problems if problem.rule != "outside-link")
            findings += (
                Finding(one.rule, one.severity, each.source, one.line, one.message) for one in problems
            )
            if each.shadowed_by:
                findings.append(
                    Finding("shadowed", "warning", each.source, 1, f"{each.shadowed_by} has this name too.")
                )
    return sorted(dict.fromkeys(findings), key=lambda each: (each.path, each.line))


def show_findings(path: str, *, strict: bool, as_json: bool) -> int:
    findings = [
        replace(
            each,
            path=well_formed(each.path).removeprefix(f"{Path.cwd()}/"),
            message=well_formed(each.message),
        )
        for each in findings_in(Path(path).expanduser())
    ]
    counts = Counter(each.severity for each in findings)
    if as_json:
        say_json(findings)
    else:
        for each in findings:
            say(one_line(f"{each.path}:{each.line}: {each.severity}: {each.message} [{each.rule}]", 2000))
        say(f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}.")
    return int(bool(counts["error"] or (strict and counts["warning"])))
