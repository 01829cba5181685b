"""One definition from one file, or several from `--agents`."""

from collections.abc import Sequence
from pathlib import Path

from depute.core.errors import UsageError
from depute.core.json_text import load_argument
from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.definitions.buried import buried_restrictions
from depute.definitions.copilot_tools import without_copilot_names
from depute.definitions.definition import Definition, Format, Problem, RejectedError, Scope
from depute.definitions.document import no_frontmatter
from depute.definitions.fields import AgentBuilder
from depute.definitions.files import as_name, as_text, document_in, name_in, read_bytes
from depute.definitions.formats import OPENCODE_SETTINGS, format_by_content, format_of
from depute.definitions.frontmatter import Entry, read_entries
from depute.definitions.keys import field_for
from depute.definitions.sources import Kind, Source


def load_file(
    path: Path, scope: Scope, format: Format | None = None, limits: Limits = DEFAULT_LIMITS
) -> Definition:
    """Never raises: a file that cannot be used comes back rejected, with the reason.

    The format is by default the one that the path suggests. A plugin's agents are always Claude's.
    Of the agents in an `opencode.json` this is the first, and `load_all` has them all.
    """
    if found := load_all(path, scope, format, limits=limits):
        return found[0]
    is_settings = path.name.lower() in OPENCODE_SETTINGS
    problem = (
        Problem("not-run", "info", 1, "It defines no agent.") if is_settings else no_frontmatter().problem
    )
    name, format = as_name(path.stem), format or format_of(path)
    return Definition(name=name, agent=None, scope=scope, path=path, format=format, problems=(problem,))


def load_all(
    path: Path,
    scope: Scope,
    format: Format | None = None,
    around: Sequence[Source] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> list[Definition]:
    """`around` may hold settings and policies that restrict another tool's agents."""
    format = format or ("claude" if scope == "plugin" else format_of(path))
    if format == "claude":
        return [load_claude(path, scope, limits=limits)]
    from depute.definitions.foreign.loading import load_sources
    from depute.definitions.foreign.reader import Reader

    kind: Kind = "settings" if path.name.lower() in OPENCODE_SETTINGS else "agents"
    return load_sources([Source(path, format, scope, kind)], around, Reader(limits))


def load_claude(
    path: Path, scope: Scope, data: bytes | None = None, limits: Limits = DEFAULT_LIMITS
) -> Definition:
    """With `data`, what the file would mean if it held that."""
    stem = as_name(path.stem)
    may_be_plain = scope == "plugin" and stem.lower() != "readme"  # There, a prompt alone is an agent.
    try:
        data = read_bytes(path, limits) if data is None else data
        document = document_in(as_text(data, limits), limits, may_be_plain=may_be_plain)
        entries, problems = read_entries(document.frontmatter, document.first_line, limits)
        if not any(field_for(entry.key) for entry in entries) and not may_be_plain:
            raise no_frontmatter()
    except RejectedError as error:
        name = stem if error.problem.rule == "no-frontmatter" else name_in(data or b"") or stem
        return Definition(name=name, agent=None, scope=scope, path=path, problems=(error.problem,))
    builder = _builder(
        entries, stem, [*document.problems, *problems, *buried_restrictions(document, entries)]
    )
    if scope == "plugin":
        builder.keep_to_plugin_fields()
    agent = builder.build(document.body)
    return Definition(
        name=builder.name,
        agent=agent,
        scope=scope,
        path=path,
        problems=tuple(builder.problems),
        limits=limits,
    )


def _builder(entries: list[Entry], default_name: str, problems: Sequence[Problem] = ()) -> AgentBuilder:
    resolved = [without_copilot_names(entry) for entry in entries]
    warnings = [problem for _, found in resolved for problem in found]
    return AgentBuilder([entry for entry, _ in resolved], default_name, [*problems, *warnings])


def load_flag(
    argument: str, cwd: Path, around: Sequence[Source] = (), limits: Limits = DEFAULT_LIMITS
) -> list[Definition]:
    """`--agents`: a JSON object of agents by name, a file that holds one, or an agent file of any tool's."""
    if argument.lower().endswith((".md", ".toml")) or argument.rpartition("/")[2] in OPENCODE_SETTINGS:
        path = cwd / argument
        found = load_all(path, "flag", format_by_content(path, limits), around, limits)
        return found or [load_file(path, "flag", limits=limits)]
    return [_from_json(name, fields) for name, fields in load_argument(argument, "--agents", cwd).items()]


def _from_json(name: str, fields: object) -> Definition:
    if not isinstance(fields, dict):
        raise UsageError('--agents: expected {"NAME": {"description": "...", "prompt": "..."}}.')
    given = {key: value for key, value in fields.items() if value is not None and key != "name"}
    prompt = next((given.pop(key) for key in fields if key in given and key.lower() == "prompt"), "")
    if not isinstance(prompt, str):
        raise UsageError(f"--agents, {name}: `prompt` must be text.")
    builder = _builder([Entry(key, 1, value) for key, value in {"name": name, **given}.items()], name)
    agent = builder.build(prompt.strip())
    return Definition(
        name=builder.name, agent=agent, scope="flag", path=None, problems=tuple(builder.problems)
    )
