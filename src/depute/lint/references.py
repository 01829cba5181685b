"""What an agent names outside its own file: a model, skills, servers, hooks and other agents."""

import re
from collections.abc import Iterator
from itertools import chain

from depute.core.agent import Agent
from depute.core.errors import UsageError
from depute.definitions.definition import Severity
from depute.lint.finding import Finding
from depute.lint.known_agents import KnownAgents
from depute.lint.models import model_findings
from depute.lint.servers import server_findings, server_tool_findings
from depute.lint.subject import Subject
from depute.lint.surroundings import Surroundings
from depute.lint.targets import Folder

_MAX_PRELOADED = 32


def reference_findings(
    subject: Subject, folder: Folder, surroundings: Surroundings, known: KnownAgents
) -> Iterator[Finding]:
    if not (agent := subject.agent):
        return
    checks = {
        "model": model_findings(subject, agent, surroundings),
        "skills": _skills(subject, agent, folder, surroundings),
        "mcpServers": server_findings(subject, agent, surroundings),
        "tools": chain(
            server_tool_findings(subject, agent, folder, surroundings),
            _agents(subject, folder, known),
        ),
        "hooks": _hooks(subject, agent),
        "outputSchema": _schema(subject, agent),
    }
    for field, findings in checks.items():
        try:
            yield from findings
        except UsageError as error:
            yield subject.finding(
                "bad-settings", subject.line_of(field), f"`{field}` was not checked. {error}"
            )


def _skills(subject: Subject, agent: Agent, folder: Folder, surroundings: Surroundings) -> Iterator[Finding]:
    for index, name in enumerate(dict.fromkeys(agent.skills)):
        line = subject.line_of("skills", name)
        if index == _MAX_PRELOADED:
            yield subject.finding(
                "missing-skill", line, f"Only the first {_MAX_PRELOADED} skills are preloaded."
            )
            return
        if folder.scope == "flag" and (folder.path.parent / "skills" / name).is_dir():
            continue  # A collection keeps its skills beside its agents.
        shelf = surroundings.shelf(folder.plugin)
        try:
            own = folder.plugin and shelf.look_up(f"{folder.plugin.name}:{name}")
            if not (own or shelf.find(name)).for_models:
                raise UsageError(f"The skill {name} sets disable-model-invocation, so it is not preloaded.")
        except UsageError as error:
            yield subject.finding("missing-skill", line, str(error))


def _agents(subject: Subject, folder: Folder, known: KnownAgents) -> Iterator[Finding]:
    lists = (each.specifier for each in subject.allowed or () if each.tool == "Agent" and not each.is_step)
    for name in (each.strip() for listed in lists for each in re.findall(r"[^,;|\"']+", listed or "")):
        # In a collection, `plugin:name` may be a neighbour once it is installed.
        if name in ("", "fork") or (folder.scope == "flag" and ":" in name):
            continue
        if not known.has(name):
            message = f"There is no agent {name!r}.{known.hint(name)}"
            yield subject.finding("missing-agent", subject.line_of("tools", name), message)


def _hooks(subject: Subject, agent: Agent) -> Iterator[Finding]:
    if not agent.hooks:
        return
    from depute.hooks.reading import HookReader

    reader = HookReader(lambda event, *_: str(subject.line_of("hooks", event)), subject.file.parent)
    reading = reader.read(dict(agent.hooks))
    told = [(each.message, each.is_guard, each.is_mistake) for each in reading.skipped]
    for text, is_guard, is_mistake in (*told, *((each, False, True) for each in reading.doubts())):
        line, _, message = text.partition(": ")
        # Claude Code has events that depute does not run, but all are named like PreToolUse.
        if other := re.fullmatch(
            r"depute runs no (?![A-Z][a-z]+[A-Z]|Notification|Setup|Elicitation)(.*) hooks\.", message
        ):
            message, is_mistake = (
                f"`{other[1]}` is not a hook event such as PreToolUse, so this never runs.",
                True,
            )
        elif not message.startswith("depute"):
            message = message[0].upper() + message[1:]
        severity: Severity = "error" if is_guard else "warning" if is_mistake else "info"
        yield subject.finding("bad-hook", int(line), message, severity=severity)


def _schema(subject: Subject, agent: Agent) -> Iterator[Finding]:
    if agent.output_schema:
        from depute.reports.shape import Shape

        try:
            Shape(dict(agent.output_schema))
        except UsageError as error:
            yield subject.finding("bad-value", subject.line_of("outputSchema"), str(error), severity="error")
