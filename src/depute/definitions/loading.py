"""One definition from one file, or several from `--agents`."""

import json
import stat
import unicodedata
from pathlib import Path

from depute.core.errors import UsageError
from depute.core.text import decode, read_user_file, undecodable_line, well_formed
from depute.definitions.definition import Definition, RejectedError, Scope
from depute.definitions.document import no_frontmatter, split_document
from depute.definitions.fields import AgentBuilder
from depute.definitions.frontmatter import Entry, read_entries
from depute.definitions.keys import field_for

MAX_FILE_BYTES = 1024 * 1024


def load_file(path: Path, scope: Scope) -> Definition:
    """Never raises: a file that cannot be used comes back rejected, with the reason."""
    stem = unicodedata.normalize("NFC", well_formed(path.stem))
    try:
        document = split_document(_read(path))
        entries, problems = read_entries(document.frontmatter, document.first_line)
        if not any(field_for(entry.key) for entry in entries):
            raise no_frontmatter()
    except RejectedError as error:
        return Definition(name=stem, agent=None, scope=scope, path=path, problems=(error.problem,))
    builder = AgentBuilder(entries, stem)
    return Definition(
        name=builder.name,
        agent=builder.build(document.body),
        scope=scope,
        path=path,
        problems=(*document.problems, *problems, *builder.problems),
    )


def _read(path: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise RejectedError("unreadable", 1, "This is not a regular file.")
        if status.st_size > MAX_FILE_BYTES:
            raise RejectedError("too-large", 1, "The file is larger than 1 MB.")
        return decode(path.read_bytes())
    except UnicodeDecodeError as error:
        raise RejectedError(
            "encoding", undecodable_line(error), "Not UTF-8 text. Save it as UTF-8."
        ) from None
    except OSError as error:
        raise RejectedError("unreadable", 1, f"The file cannot be read: {error.strerror}.") from None


def load_flag(argument: str, cwd: Path) -> list[Definition]:
    """`--agents`: a JSON object of agents by name, a file that holds one, or an agent file."""
    inline = argument.lstrip().startswith(("{", "["))
    if not inline and argument.lower().endswith(".md"):
        return [load_file(cwd / argument, "flag")]
    source = "--agents" if inline else argument
    try:
        # Pairs, so that a repeated key meets the same check as in a file.
        agents = json.loads(argument if inline else read_user_file(cwd / argument), object_pairs_hook=_Object)
    except json.JSONDecodeError as error:
        raise UsageError(f"{source}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise UsageError(f"{source}: the JSON is nested too deeply.") from None
    if not isinstance(agents, _Object) or not all(isinstance(fields, _Object) for fields in agents.values()):
        raise UsageError(f'{source}: expected {{"NAME": {{"description": "...", "prompt": "..."}}}}.')
    return [_from_json(name, fields) for name, fields in agents.pairs]


class _Object(dict[str, object]):
    def __init__(self, pairs: "list[tuple[str, _Object]]") -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _from_json(name: str, fields: _Object) -> Definition:
    prompts = [value for key, value in fields.items() if key.lower() == "prompt"] or [""]
    if not isinstance(prompts[-1], str):
        raise UsageError(f"--agents, {name}: `prompt` must be text.")
    # In JSON, null means that a field is not set.
    given = [(key, value) for key, value in fields.pairs if value is not None]
    entries = [Entry(key, 1, value) for key, value in given if key.lower() not in ("prompt", "name")]
    builder = AgentBuilder([Entry("name", 1, name), *entries], name)
    agent = builder.build(prompts[-1].strip())
    return Definition(
        name=builder.name, agent=agent, scope="flag", path=None, problems=tuple(builder.problems)
    )
