"""One definition from one file, or several from `--agents`."""

import stat
import unicodedata
from pathlib import Path

from depute.core.errors import UsageError
from depute.core.json_text import load_argument
from depute.core.text import MAX_USER_FILE_BYTES, decode, undecodable_line, well_formed
from depute.definitions.definition import Definition, RejectedError, Scope
from depute.definitions.document import no_frontmatter, split_document
from depute.definitions.fields import AgentBuilder
from depute.definitions.frontmatter import Entry, read_entries
from depute.definitions.keys import field_for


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
        if status.st_size > MAX_USER_FILE_BYTES:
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
    if argument.lower().endswith(".md"):
        return [load_file(cwd / argument, "flag")]
    return [_from_json(name, fields) for name, fields in load_argument(argument, "--agents", cwd).items()]


def _from_json(name: str, fields: object) -> Definition:
    if not isinstance(fields, dict):
        raise UsageError('--agents: expected {"NAME": {"description": "...", "prompt": "..."}}.')
    given = {key: value for key, value in fields.items() if value is not None and key != "name"}
    prompt = next((given.pop(key) for key in fields if key in given and key.lower() == "prompt"), "")
    if not isinstance(prompt, str):
        raise UsageError(f"--agents, {name}: `prompt` must be text.")
    builder = AgentBuilder([Entry(key, 1, value) for key, value in {"name": name, **given}.items()], name)
    agent = builder.build(prompt.strip())
    return Definition(
        name=builder.name, agent=agent, scope="flag", path=None, problems=tuple(builder.problems)
    )
