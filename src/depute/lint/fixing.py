"""`--fix`. An edit is kept only if the file then means what it did."""

import codecs
import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from depute.core.rules import EDITING_TOOLS, READING_TOOLS, Rule
from depute.core.text import encoding_of
from depute.lint import claude_view
from depute.lint.finding import Edit, Finding
from depute.lint.subject import Subject

Check = Callable[[Subject], Iterable[Finding]]

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Each trial costs a parse, so a file of thousands of mistakes would take time by their square.
_MAX_TRIALS = 200
_MAX_CHARS_PARSED = 500_000


def fix(subject: Subject, check: Check) -> tuple[Subject, list[Finding]]:
    """The file as it would be, and the findings that this mends. Nothing is saved."""
    untried = _with_edits(subject, check) if subject.agent and subject.is_claudes else []
    if not (untried and subject.document):
        return subject, []
    mended: list[Finding] = []
    current = subject
    for _ in range(min(_MAX_TRIALS, _MAX_CHARS_PARSED // (len(subject.document.frontmatter) + 1))):
        finding, edit = untried.pop()
        after = Subject.of(subject.file, subject.definition.scope, edited(current.data, edit), subject.limits)
        if (
            after.data != current.data
            and _meaning(after) == _meaning(subject)
            and not _widens(subject, after)
        ):
            mended.append(finding)
            # Lines have moved, and one edit can make another safe.
            current, untried = after, _with_edits(after, check)
        if not untried:
            return current, mended
    return subject, []


def _with_edits(subject: Subject, check: Check) -> list[tuple[Finding, Edit]]:
    """By line. They are tried from the last, so that each keeps the line that it was reported on."""
    return [(each, each.edit) for each in sorted(check(subject), key=lambda each: each.line) if each.edit]


def edited(data: bytes, edit: Edit) -> bytes:
    """Every other line keeps its bytes, and new lines end as the ones in their place did."""
    encoding = encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # These codecs would write a mark, and an order, of their own.
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    text = data.decode(encoding)
    mark = "\ufeff" * text.startswith("\ufeff")
    if edit == Edit():
        return text.removeprefix(mark).encode()
    lines, start = _LINE.findall(text.removeprefix(mark)), edit.first - 1
    ends = [line[len(line.rstrip("\r\n")) :] for line in lines[start : start + max(1, edit.count)]]
    ends[:0] = [ends[0] or "\n"] * (len(edit.lines) - len(ends))
    new = (line + end for line, end in zip(edit.lines, ends, strict=False))
    lines[start : start + edit.count] = new
    return (mark + "".join(lines)).encode(encoding)


def _meaning(subject: Subject) -> object:
    """The agent, with its tools under their current names."""
    if not subject.agent:
        return None
    allowed = None if subject.allowed is None else set(subject.allowed)
    return replace(subject.agent, tools=None, disallowed_tools=()), allowed, set(subject.denied)


def _widens(before: Subject, after: Subject) -> bool:
    """Whether Claude Code would let the agent do what it did not before, or what depute does not."""
    if claude_view.early_end(before) or claude_view.early_end(after):
        return True  # It reads only a part of the frontmatter, so nothing is certain.
    had, has = claude_view.powers(before), claude_view.powers(after)
    if has is None:
        return had is not None
    if had is not None:
        gained = (each for each in has if not any(Rule(old).names(each) for old in had))
        return any(each not in READING_TOOLS or not _is_given_whole(after, each) for each in gained)
    # A file that it dropped may start to load, but only with all of its restrictions, and no looser mode.
    fields = {"hooks", "mcpServers", "skills", "memory"}
    has_lost_guard = after.agent and after.agent.hooks and "hooks" not in has
    is_loose = "permissionMode" in has or any(not _is_given_whole(after, each) for each in has - fields)
    return bool(has_lost_guard or is_loose or _has_unread_limit(after))


def _is_given_whole(subject: Subject, tool: str) -> bool:
    assert subject.agent
    if subject.agent.read_only and tool in EDITING_TOOLS:
        return False
    unlimited = subject.allowed is None or any(
        not each.specifier and each.names(tool) for each in subject.allowed
    )
    return unlimited and subject.has(tool)


def _has_unread_limit(subject: Subject) -> bool:
    assert subject.agent
    agent = subject.agent
    limits = {
        "permissionMode": agent.permission_mode,
        "isolation": agent.isolation,
        "maxTurns": agent.max_turns,
    }
    entries = ((claude_view.entry_for(subject, field), value) for field, value in limits.items() if value)
    return any(not entry or entry.value != str(value) for entry, value in entries)
