"""Dividing an agent file into frontmatter and body."""

import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct

from depute.core.settings import DEFAULT_LIMITS, Limits
from depute.core.text import byte_size, size_in_words
from depute.definitions.definition import Problem, RejectedError

_OPENING = re.compile(r"((?:\s|#[^\n]*|<!--.*?-->)*+)-{3,}[^\S\n]*\n", re.DOTALL)
_FILLED_LINES = re.compile(r"(?:\n[^\S\n]*+\S.*)*+")
# Blank lines, comments, items, indented lines and keys. "Example:" with nothing after it is prose.
_YAML_LINES = re.compile(r"(?:\n(?:[-# \t].*|(?![A-Z][a-z]*+:\s*?$)[\w-]++ *+[:=].*|$))*+", re.MULTILINE)
# "Tools: Read" is how a prompt would say it, and "tools:" or "DisallowedTools:" how frontmatter would.
_SPELT_AS_A_KEY = re.compile(r"[A-Z]?[a-z]++[A-Z_-]|[a-z]")
# What pasting from a web page or a word processor leaves behind. YAML would end a line at the last three.
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u00a0\u202f\u3000\x85\u2028\u2029", " ") | dict.fromkeys("\u200b\ufeff", "")
)


class Document(Struct, frozen=True):
    frontmatter: str
    first_line: int
    body: str
    problems: list[Problem]
    doubtful_lines: list[tuple[int, str]]
    """Lines of the body that the author may have meant for the frontmatter."""


@lru_cache(maxsize=1)  # The linter asks again for the file that has just been loaded.
def split_document(text: str, limits: Limits = DEFAULT_LIMITS) -> Document:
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
        closing = re.search(r"\n[^\S\n]*+(?:-{3,}+|\.{3})?[^\S\n]*+(?=\n|\Z)|\Z", rest)
        message = "The frontmatter has no closing `---`. Claude Code would drop this file."
        problems.append(Problem("unclosed-frontmatter", "warning", first_line - 1, message))
    assert closing
    frontmatter, body = rest[: closing.start()], rest[closing.end() :]
    if byte_size(frontmatter) > (most := limits.frontmatter_bytes):
        raise RejectedError("too-large", first_line, f"The frontmatter is larger than {size_in_words(most)}.")
    start = first_line + rest.count("\n", 0, closing.end())
    # Two fences with nothing between them may be one that was typed twice.
    is_fence = "---" in closing[0] and frontmatter.strip()
    doubtful = _near_fences(body, start, fence) if is_fence else list(enumerate(body.split("\n"), start))
    frontmatter = textwrap.dedent(
        frontmatter if frontmatter.isascii() else frontmatter.translate(_LOOKALIKES)
    )
    return Document(frontmatter, first_line, body.strip(), problems, doubtful)


def no_frontmatter() -> RejectedError:
    return RejectedError(
        "no-frontmatter",
        1,
        "There is no frontmatter. Begin the file with `name:` and `description:` between two `---` lines.",
    )


def _near_fences(body: str, start: int, fence: re.Pattern[str]) -> list[tuple[int, str]]:
    """The lines that touch the closing fence, keys ahead of any prose, and those up to a second fence."""
    found = dict(_opening_lines(_FILLED_LINES, body, start))
    found.update(each for each in _opening_lines(_YAML_LINES, body, start) if _SPELT_AS_A_KEY.match(each[1]))
    second = fence.search(body) if "---" in body else None
    if second and "```" not in (before := body[: second.start()].rstrip()):
        lines = list(enumerate(before.split("\n"), start))
        found.update(takewhile(lambda each: each[1].strip(), reversed(lines)))
    return sorted(found.items())


def _opening_lines(pattern: re.Pattern[str], body: str, start: int) -> Iterator[tuple[int, str]]:
    match = pattern.match(body)
    assert match
    return enumerate(textwrap.dedent(match[0]).split("\n"), start)
