"""Dividing an agent file into frontmatter and body."""

import re
import textwrap

from msgspec import Struct

from depute.core.text import byte_size
from depute.definitions.definition import Problem, RejectedError
from depute.definitions.keys import field_for

MAX_FRONTMATTER_BYTES = 64 * 1024

_OPENING = re.compile(r"((?:\s|#[^\n]*|<!--.*?-->)*+)-{3,}[^\S\n]*\n", re.DOTALL)
_KEY = re.compile(r"^[^\S\n]*[\"']?([A-Za-z][\w -]{0,30}?)[\"']?[^\S\n]*[:=\uff1a]", re.MULTILINE)
_TOOL_FIELDS = ("tools", "disallowedTools", "readOnly")
# What pasting from a web page or a word processor leaves behind.
_LOOKALIKES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u3000": " ", "\u200b": None, "\ufeff": None})


class Document(Struct, frozen=True):
    frontmatter: str
    first_line: int
    body: str
    problems: list[Problem]


def split_document(text: str) -> Document:
    opening = _OPENING.match(text := text.lstrip("\ufeff\u200b"))
    if not opening:
        raise no_frontmatter()
    problems = []
    first_line = opening[0].count("\n") + 1
    if opening[1]:
        message = "Something comes before `---`. Claude Code would drop this file."
        problems.append(Problem("late-frontmatter", "warning", 1, message))

    rest = text[opening.end() :]
    indent = len(opening[1].rpartition("\n")[2])
    fence = re.compile(rf"^[^\S\n]{{0,{indent}}}-{{3,}}[^\S\n]*$", re.MULTILINE)
    closing = fence.search(rest)
    if not closing:
        closing = re.search(r"\n[^\S\n]*(?:-{3,}|\.{3})?[^\S\n]*(?:\n|\Z)|\Z", rest)
        message = "The frontmatter has no closing `---`. Claude Code would drop this file."
        problems.append(Problem("unclosed-frontmatter", "warning", first_line - 1, message))
    assert closing
    frontmatter, body = rest[: closing.start()], rest[closing.end() :]
    if byte_size(frontmatter) > MAX_FRONTMATTER_BYTES:
        raise RejectedError("too-large", first_line, "The frontmatter is larger than 64 KB.")
    _check_for_stranded_restriction(body, text.count("\n") - body.count("\n") + 1, fence, closing[0])
    return Document(textwrap.dedent(frontmatter.translate(_LOOKALIKES)), first_line, body.strip(), problems)


def no_frontmatter() -> RejectedError:
    return RejectedError(
        "no-frontmatter",
        1,
        "There is no frontmatter. Begin the file with `name:` and `description:` between two `---` lines.",
    )


def _check_for_stranded_restriction(body: str, body_line: int, fence: re.Pattern[str], closing: str) -> None:
    """A frontmatter that seems to end too soon can leave `tools:` in the prompt, where it binds nothing."""
    if "---" not in closing:
        start, end = 0, len(body)
    elif next_fence := fence.search(body):
        # Fields that run right up to a second fence, which is then the real end.
        end = len(body[: next_fence.start()].rstrip())
        start = body.rfind("\n\n", 0, end) + 1
        if "```" in body[:end]:
            return
    else:
        return
    for key in _KEY.finditer(body, start, end):
        if key[1][0].islower() and field_for(key[1]) in _TOOL_FIELDS:
            line = body_line + body.count("\n", 0, key.start())
            message = f"`{key[1]}` lies past the end of the frontmatter. Check the `---` lines."
            raise RejectedError("stranded-restriction", line, message)
