"""opencode's `{file:PATH}` in a prompt."""

import os
import re
from pathlib import Path

from depute.core.links import real_path
from depute.definitions.definition import RejectedError
from depute.definitions.files import as_text
from depute.definitions.foreign.draft import Draft
from depute.definitions.foreign.reader import Reader

_REFERENCE = re.compile(r"\{file:([^{}\0]+)\}")
_PROSE = (".md", ".markdown", ".txt", ".prompt")
_MAX_INCLUDED = 16 * 1024 * 1024
_UNTRUSTED = (
    "This project is not trusted, so a prompt can take in only its own text files. See `depute trust`."
)


def with_files(prompt: str, draft: Draft, reader: Reader) -> str:
    """`{env:NAME}` stays as it is, so that no secret reaches a model that way."""
    line, within = draft.line("prompt"), draft.source.within
    if "{env:" in prompt:
        draft.report("not-applied", "warning", line, "`{env:...}` is not filled in, and stays in the prompt.")

    def content(match: re.Match[str]) -> str:
        path = draft.source.path.parent / os.path.expanduser(match[1].strip())
        try:
            if within and not _is_own_text(real_path(path), within):
                reader.stamps[path] = None
                raise RejectedError("outside-link", line, _UNTRUSTED)
            if reader.included > _MAX_INCLUDED:
                raise RejectedError("too-large", line, "The files that prompts take in pass 16 MB.")
            text = as_text(reader.data(path), reader.limits)
        except RejectedError as error:
            raise RejectedError(error.problem.rule, line, f"{match[0]}: {error}") from None
        reader.included += len(text)
        return text.strip()

    try:
        return _REFERENCE.sub(content, prompt)
    except RejectedError as error:
        draft.problems.append(error.problem)
        return prompt


def _is_own_text(path: Path, project: Path) -> bool:
    """The user's `.env` and git's configuration lie in the project too."""
    return path.is_relative_to(project) and path.suffix.lower() in _PROSE
